"""A macro's tests: running them, and how they ended."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project, require
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint
from macroportal.web.errors import translated
from macroportal.web.schema import errors
from runs.api.serializers import RunSerializer
from runs.engine.testing.outcomes import Outcome
from runs.services import control, macro_tests
from runs.services.tests_from_runs import save_as_test
from workflows.api.etags import document_response
from workflows.definition.document import Document
from workflows.definition.fields import Model, Name, field
from workflows.definition.validation import validate
from workflows.models import Verdict
from workflows.services.finding import get_workflow


def _row() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(allow_null=True), allow_null=True)


class DifferingRowSerializer(serializers.Serializer[Any]):
    expected = _row()
    given = _row()


class DifferingRowsSerializer(serializers.Serializer[Any]):
    port = serializers.CharField()
    columns = serializers.ListField(child=serializers.CharField())
    missing = serializers.IntegerField(help_text="The expected rows that it lacks.")
    unexpected = serializers.IntegerField(help_text="The other rows that it has.")
    first = DifferingRowSerializer(many=True, help_text="Similar rows are side by side.")


class TestOutcomeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    passed = serializers.BooleanField()
    problems = serializers.SerializerMethodField()
    tables = DifferingRowsSerializer(many=True)

    def get_problems(self, outcome: Outcome) -> list[str]:
        return list(map(translated, outcome.problems))


class TestResultSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField()
    verdict = serializers.ChoiceField(Verdict.values)
    tests = TestOutcomeSerializer(many=True, source="outcomes", help_text="Empty while they wait.")


@extend_schema(tags=["runs"])
class Tests(Endpoint):
    @extend_schema(
        operation_id="get_test_result", responses={200: TestResultSerializer, **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """How the tests of the latest revision ended. They run after each save."""
        macro = get_workflow(get_project(request.user, slug), name)
        return Response(TestResultSerializer(macro_tests.result_of(macro)).data)

    @extend_schema(
        operation_id="run_tests",
        request=None,
        responses={202: RunSerializer, **errors(403, 404, 409)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Start a run that has a step for each test, and succeeds if every test does."""
        macro = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        return Response(RunSerializer(macro_tests.start(request.user, macro)).data, 202)


class NewTestRequest(Model):
    name: Name = field("Name")


@extend_schema(tags=["runs"])
class SaveAsTest(Endpoint):
    @extend_schema(
        operation_id="save_as_test",
        request=NewTestRequest,
        responses={201: Document, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Add a test to the macro, with the inputs and the outputs of this test run."""
        run = control.get_run(request.user, id)
        require(request.user, run.project, Role.EDITOR)
        name = validate(NewTestRequest, request.data).name
        return document_response(save_as_test(request.user, run, name), 201)

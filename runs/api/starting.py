"""The endpoints that start a run."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.files.options import ImportOptions
from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.api.tables import TableList
from macroportal.projects.models import Role
from macroportal.warehouse.sql.names import checked_name
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.parsers import parse_json
from macroportal.web.schema import errors
from runs.api.serializers import RunSerializer
from runs.services import starting
from workflows.definition.bindings import InputBinding
from workflows.definition.fields import Key, Model, Name, field
from workflows.definition.validation import validate
from workflows.services.finding import get_workflow
from workflows.steps.import_file import ImportMode

MAX_KEY_LENGTH = 200
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": MAX_KEY_LENGTH},
    location=OpenApiParameter.HEADER,
    description="A request that repeats one for this workflow gets the first run again.",
)
STARTED = {202: RunSerializer, **errors(403, 404, 409, 415)}


class RunRequest(starting.Variables):
    only: list[Name] | None = field("Steps", "All of them if left out.", default=None, min_length=1)
    changed_only: bool = field(
        "Run what changed", "Pass over the steps and calls that are up to date.", default=False
    )


class TestRunRequest(starting.TestVariables):
    inputs: dict[Key, InputBinding] = field("Input Bindings", default={})


class UploadOptions(Model):
    options: ImportOptions = field("How to read it")


@extend_schema_field(
    {
        "type": "string",
        "contentMediaType": "application/json",
        "contentSchema": {"$ref": "#/components/schemas/ImportOptions"},
    }
)
class OptionsField(serializers.CharField):
    pass


class KeysField(serializers.ListField):
    def to_internal_value(self, data: Any) -> list[Any]:
        is_json = len(data) == 1 and str(data[0]).startswith(('["', "[]"))
        return super().to_internal_value(parse_json(data[0]) if is_json else data)


class UploadSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(
        trim_whitespace=False, help_text="The table, made if it is missing."
    )
    file = serializers.FileField(allow_empty_file=True)
    options = OptionsField(default="{}", help_text="`ImportOptions`, as JSON.")
    mode = serializers.ChoiceField([mode.value for mode in ImportMode], default="replace")
    keys = KeysField(
        child=serializers.CharField(trim_whitespace=False),
        default=list,
        help_text="With `append`, the columns by which rows are updated. Repeat it, or give JSON.",
    )
    accept_changes = serializers.BooleanField(
        default=False, help_text="Only warn if the file differs from the table's earlier one."
    )
    fresh = serializers.BooleanField(
        default=False, help_text="Use nothing that the table remembers of its earlier file."
    )


@extend_schema(tags=["runs"])
class StartRun(Endpoint):
    @extend_schema(
        operation_id="start_run",
        request=RunRequest,
        parameters=[IDEMPOTENCY_KEY],
        responses=STARTED,
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        asked = validate(RunRequest, request.data or {})
        key = request.headers.get("Idempotency-Key", "")
        if len(key) > MAX_KEY_LENGTH or not key.isprintable():
            raise Problem("An Idempotency-Key has at most 200 printable characters.")
        run = starting.start(
            request.user,
            workflow,
            asked.variables,
            only=asked.only,
            changed_only=asked.changed_only,
            idempotency_key=key,
        )
        return Response(RunSerializer(run).data, 202)


@extend_schema(tags=["runs"])
class StartTestRun(Endpoint):
    @extend_schema(operation_id="start_test_run", request=TestRunRequest, responses=STARTED)
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Call a macro alone. Nothing is published; the call keeps its tables' first rows."""
        macro = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        asked = validate(TestRunRequest, request.data or {})
        run = starting.start_test(request.user, macro, asked.inputs, asked.variables)
        return Response(RunSerializer(run).data, 202)


@extend_schema(tags=["tables"])
class Tables(TableList):
    parser_classes = [MultiPartParser]

    @extend_schema(operation_id="upload_table", request=UploadSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Start the run that imports a file: delimited text or a workbook."""
        project = get_project(request.user, slug, Role.EDITOR)
        given = validated(UploadSerializer, request.data)
        with at_field("name"):
            checked_name(given["name"])
        options = validate(UploadOptions, {"options": parse_json(given["options"])}).options
        with at_field("file"):
            token = starting.hold_upload(request.user, project, given["file"])
        run = starting.start_upload(
            request.user,
            project,
            given["name"],
            token,
            given["file"].name,
            options,
            fresh=given["fresh"],
            accept_changes=given["accept_changes"],
            mode=given["mode"],
            keys=given["keys"],
        )
        return Response(RunSerializer(run).data, 202)

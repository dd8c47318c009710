"""Moving definitions: export and import, revisions, and copies."""

from collections.abc import Mapping
from functools import partial
from typing import IO, Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.responses import as_attachment
from macroportal.web.schema import errors
from workflows.api.breaking import (
    COUNT,
    ConsequenceSerializer,
    OnBreakSerializer,
    check_consent,
    saved_response,
)
from workflows.api.etags import ETAG, IF_MATCH, based_on, document_response
from workflows.definition.document import Document
from workflows.definition.fields import Model, Name, field
from workflows.definition.validation import validate
from workflows.models import Revision
from workflows.services import saving, transfer
from workflows.services.finding import get_workflow

YAML = "application/yaml"
# The schema of a YAML body would describe one document, and an export is a stream of them.
FILE = "application/octet-stream"


class FileParser(BaseParser):
    """The body as it came, whatever the client calls it."""

    media_type = "*/*"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        return stream.read(transfer.MAX_FILE_BYTES + 1)


class ImportQuerySerializer(OnBreakSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Only say what would change.")


class ImportedSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="document.name")
    outcome = serializers.ChoiceField([outcome.value for outcome in transfer.Outcome])


class ImportReportSerializer(serializers.Serializer[Any]):
    workflows = ImportedSerializer(many=True)
    consequences = ConsequenceSerializer(many=True)


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    user = serializers.CharField(source="user.username", allow_null=True)

    class Meta:
        model = Revision
        fields = ["number", "user", "created_at"]


class DuplicateRequest(Model):
    name: Name = field("Name")


@extend_schema(tags=["workflows"])
class Export(Endpoint):
    @extend_schema(
        operation_id="export_workflows",
        parameters=[OpenApiParameter("name", many=True, description="All of them if left out.")],
        responses={(200, FILE): OpenApiTypes.BINARY, **errors(404)},
    )
    def get(self, request: Request, slug: str) -> HttpResponse:
        """A file in UTF-8, with one YAML document for each workflow and each that they call."""
        project = get_project(request.user, slug)
        text = transfer.export(project, request.query_params.getlist("name"))
        return as_attachment(HttpResponse(text, content_type=FILE), f"{slug}.yaml")


@extend_schema(tags=["workflows"])
class Import(Endpoint):
    parser_classes = [FileParser]

    @extend_schema(
        operation_id="import_workflows",
        parameters=[ImportQuerySerializer],
        request={YAML: OpenApiTypes.BINARY},
        responses={200: ImportReportSerializer, **errors(403, 404, 409)},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Create or replace every workflow of a YAML file, or none.

        An error's path starts with its workflow's place in the file, from 0.
        """
        project = get_project(request.user, slug, Role.EDITOR)
        dry_run = validated(ImportQuerySerializer, request.query_params.dict())["dry_run"]
        content: Any = request.data or b""

        def accept(report: transfer.Report) -> bool:
            if not dry_run:
                check_consent(request, report.consequences)
            return not dry_run

        report = transfer.import_file(request.user, project, content, accept)
        return Response(ImportReportSerializer(report).data)


@extend_schema(tags=["workflows"])
class RevisionList(Endpoint):
    @extend_schema(
        operation_id="list_revisions", responses={200: RevisionSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """Newest first."""
        revisions = get_workflow(get_project(request.user, slug), name).revisions
        return self.page_of(revisions.select_related("user").defer("content"), RevisionSerializer)


@extend_schema(tags=["workflows"])
class RevisionDetail(Endpoint):
    @extend_schema(operation_id="get_revision", responses={200: Document, **errors(404)})
    def get(self, request: Request, slug: str, name: str, number: int) -> Response:
        """The document as it was then."""
        workflow = get_workflow(get_project(request.user, slug), name)
        return Response(get_object_or_404(workflow.revisions, number=number).document.to_json())


@extend_schema(tags=["workflows"])
class RestoreRevision(Endpoint):
    @extend_schema(
        operation_id="restore_revision",
        request=None,
        parameters=[IF_MATCH, ETAG, OnBreakSerializer, COUNT],
        responses={200: Document, **errors(403, 404, 409)},
    )
    def post(self, request: Request, slug: str, name: str, number: int) -> Response:
        """Save it again as the latest revision, with today's names for it and what it calls."""
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        revision = get_object_or_404(workflow.revisions, number=number)
        restore = partial(saving.restore, request.user, revision, based_on(request))
        return saved_response(request, workflow.project, name, restore, converts=False)


@extend_schema(tags=["workflows"])
class Duplicate(Endpoint):
    @extend_schema(
        operation_id="duplicate_workflow",
        request=DuplicateRequest,
        parameters=[ETAG],
        responses={201: Document, **errors(403, 404, 415)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """The copy has no earlier revisions, and no schedules."""
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        asked = validate(DuplicateRequest, request.data)
        return document_response(saving.duplicate(request.user, workflow, asked.name), 201)

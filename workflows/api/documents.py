from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Message
from macroportal.projects import downloads, services
from macroportal.projects.access import get_project
from macroportal.projects.documents import Documents
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.schema import errors
from workflows.api.breaking import OnBreakSerializer, check_consent
from workflows.services.consequences import Consequence
from workflows.services.document_uses import uses_of


class DocumentMoveSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(trim_whitespace=False, help_text="A document or a folder.")
    to = serializers.CharField(help_text="Its new path, which must be free.")


class DocumentUseSerializer(serializers.Serializer[Any]):
    workflow = serializers.CharField()
    step = serializers.CharField()
    path = serializers.CharField(help_text="As the step has it.")


class MovedDocumentSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    steps = DocumentUseSerializer(many=True, help_text="Those that still name the old path.")


class MoveDocument(Endpoint):
    @extend_schema(
        operation_id="move_document",
        request=DocumentMoveSerializer,
        parameters=[OnBreakSerializer],
        responses={200: MovedDocumentSerializer, **errors(403, 404, 409)},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Rename or move a document, or a folder with all that it holds.

        While steps name the old path, it needs `on_break=allow`.
        """
        project = get_project(request.user, slug, Role.EDITOR)
        given = validated(DocumentMoveSerializer, request.data)
        with at_field("to"):
            target = Documents.checked_path(given["to"])
        with at_field("path"):
            source = Documents.checked_path(given["path"])
        if not Documents(project).is_folder(source):
            downloads.check_document(project, source)
        uses = uses_of(project, source)
        said = Message("It names “%(path)s”, and would keep that path.", path=source)
        check_consent(
            request, [Consequence(use.workflow, use.step, said, needs_consent=True) for use in uses]
        )
        services.rename_document(request.user, project, source, target)
        return Response(MovedDocumentSerializer({"path": target, "steps": uses}).data)

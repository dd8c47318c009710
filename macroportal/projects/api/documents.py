import shutil
from typing import IO, Any, cast

from django.core.files.uploadedfile import TemporaryUploadedFile
from django.http import FileResponse, Http404
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import downloads, services
from macroportal.projects.access import get_project
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Role
from macroportal.projects.services.documents import MAX_DOCUMENT_MB, check_size
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.schema import errors


class DocumentSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    name = serializers.CharField()
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField(allow_null=True, help_text="In bytes.")
    modified_at = serializers.DateTimeField(allow_null=True)
    version = serializers.CharField(allow_null=True, help_text="Changes with every write.")


class FolderSerializer(serializers.Serializer[Any]):
    folder = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)


class ContentSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(allow_empty_file=True, help_text=f"Up to {MAX_DOCUMENT_MB} MB.")


class DocumentUploadSerializer(ContentSerializer):
    path = serializers.CharField(required=False, help_text="By default, the file's own name.")


SAVED = {200: DocumentSerializer, 201: DocumentSerializer}


class DocumentList(Endpoint):
    parser_classes = [MultiPartParser]

    @extend_schema(
        operation_id="list_documents",
        parameters=[FolderSerializer],
        responses={200: DocumentSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        """The folders and documents directly inside `folder`."""
        documents = Documents(get_project(request.user, slug))
        folder = validated(FolderSerializer, request.query_params)["folder"].removesuffix("/")
        with at_field("folder"):
            if not documents.is_folder(folder):
                raise Http404(_("The project has no folder “%(path)s”.") % {"path": folder})
        page = self.paginate_queryset(documents.listing(folder))
        entries = list(documents.detailed(list(page or [])))
        return self.get_paginated_response(DocumentSerializer(entries, many=True).data)

    @extend_schema(
        operation_id="upload_document",
        request=DocumentUploadSerializer,
        responses={**SAVED, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Create or replace a document. Missing folders are made."""
        project = get_project(request.user, slug, Role.EDITOR)
        _announced_size(request, project)
        given = validated(DocumentUploadSerializer, request.data)
        return _save(request, project, given.get("path") or given["file"].name, given["file"])


class DocumentDetail(Endpoint):
    parser_classes = [MultiPartParser]

    @extend_schema(
        operation_id="download_document",
        responses={(200, downloads.BYTES): OpenApiTypes.BINARY, **errors(404)},
    )
    def get(self, request: Request, slug: str, path: str) -> FileResponse:
        return downloads.document_file(get_project(request.user, slug), path)

    @extend_schema(
        operation_id="put_document",
        request={downloads.BYTES: OpenApiTypes.BINARY, "multipart/form-data": ContentSerializer},
        responses={**SAVED, **errors(403, 404, 409)},
    )
    def put(self, request: Request, slug: str, path: str) -> Response:
        """Create or replace a document with the request's body."""
        project = get_project(request.user, slug, Role.EDITOR)
        size = _announced_size(request, project)
        if request.content_type.startswith("multipart/form-data"):
            return _save(request, project, path, validated(ContentSerializer, request.data)["file"])
        with TemporaryUploadedFile("body", None, size, None) as file:
            if request.stream:
                shutil.copyfileobj(request.stream, file)
            if file.tell() != size:
                raise ParseError(_("The upload was cut short. Send it again."))
            return _save(request, project, path, cast(IO[bytes], file))

    @extend_schema(operation_id="delete_document", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str, path: str) -> Response:
        """Delete a document or an empty folder."""
        project = get_project(request.user, slug, Role.EDITOR)
        if not Documents(project).is_folder(path):
            downloads.check_document(project, path)
        services.delete_document(request.user, project, path)
        return Response(status=204)


def _announced_size(request: Request, project: Project) -> int:
    """Refuse what is too large before reading it."""
    if "Transfer-Encoding" in request.headers:
        # Django reads a chunked body as empty, and the document would be emptied in silence.
        raise ParseError(_("Send the file with a Content-Length header, not in chunks."))
    size = int(request.headers.get("Content-Length") or 0)
    check_size(size)
    Documents(project).check_room(size)
    return size


def _save(request: Request, project: Project, path: str, file: IO[bytes]) -> Response:
    with at_field("path"):
        Documents.checked_path(path)
    created = services.save_document(request.user, project, path, file)
    entry = Documents(project).entry(path)
    return Response(DocumentSerializer(entry).data, 201 if created else 200)

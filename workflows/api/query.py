"""Running one query that only reads."""

from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.files.options import ExportOptions
from macroportal.projects import downloads
from macroportal.projects.access import get_project
from macroportal.projects.api.tables import (
    ColumnSerializer,
    DownloadSerializer,
    RowSerializer,
    as_json,
)
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.pagination import DEFAULT_LIMIT, MAX_LIMIT
from macroportal.web.schema import errors
from workflows.definition.fields import field
from workflows.definition.validation import validate
from workflows.services import querying
from workflows.services.querying import TypedQuery


class LimitedQuery(TypedQuery):
    limit: int = field("Rows", default=DEFAULT_LIMIT, ge=1, le=MAX_LIMIT)


class AnswerSerializer(serializers.Serializer[Any]):
    columns = ColumnSerializer(many=True)
    results = RowSerializer(many=True)
    has_more = serializers.BooleanField(help_text="Whether `limit` left rows out.")


class RunQuery(Endpoint):
    @extend_schema(
        operation_id="run_query",
        request=LimitedQuery,
        responses={200: AnswerSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str) -> Response:
        """The first rows of one SELECT, with values as in a table's rows. It changes nothing."""
        project = get_project(request.user, slug, Role.EDITOR)
        asked = validate(LimitedQuery, request.data)
        answer = querying.first_rows(request.user, project, asked, asked.limit)
        names = [column.name for column in answer.columns]
        return Response(
            {
                "columns": ColumnSerializer(answer.columns, many=True).data,
                "results": [dict(zip(names, map(as_json, r), strict=True)) for r in answer.rows],
                "has_more": answer.has_more,
            }
        )


class DownloadQuery(Endpoint):
    @extend_schema(
        operation_id="download_query",
        request=TypedQuery,
        parameters=[DownloadSerializer],
        responses={
            (200, downloads.CSV, downloads.XLSX): OpenApiTypes.BINARY,
            **errors(403, 404, 409, 415),
        },
    )
    def post(self, request: Request, slug: str) -> StreamingHttpResponse:
        """All the rows of one SELECT, in its order."""
        project = get_project(request.user, slug, Role.EDITOR)
        options = validated(DownloadSerializer, request.query_params)
        typed, kind = validate(TypedQuery, request.data), options.pop("as")
        return querying.download(request.user, project, typed, kind, ExportOptions(**options))

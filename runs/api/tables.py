"""One table, with what only runs can say of it: whether it is out of date."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.api import tables
from macroportal.projects.tables import reading_table
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.tables import catalog
from macroportal.web import converters  # noqa: F401
from macroportal.web.errors import translated
from macroportal.web.schema import errors
from runs.services.marks.results import Marks


class TableSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    columns = tables.ColumnSerializer(many=True)
    row_count = serializers.IntegerField()
    version = serializers.IntegerField(
        help_text="Rises with every write. A view's rises with those of the tables that it reads."
    )
    out_of_date = serializers.BooleanField(
        help_text="Whether its sources or its definition have changed since it was written."
    )
    out_of_date_reasons = serializers.ListField(child=serializers.CharField())


@extend_schema(tags=["tables"])
class TableDetail(tables.TableDeletion):
    @extend_schema(operation_id="get_table", responses={200: TableSerializer, **errors(404, 409)})
    def get(self, request: Request, slug: str, name: str) -> Response:
        project, item = get_project(request.user, slug), Item.table(name)
        with reading_table(project, name) as (session, table):
            marks = Marks(project, session, [item])
            under = catalog.under_views([name], catalog.views(session, with_queries=False))
            # Before the count, so that the rows are never older than the version.
            found = versions.current(session, list(map(Item.table, under)))
            total = grid.count(session, table)
        reasons = list(map(translated, marks.reasons(item)))
        described = {
            "name": name,
            "columns": table.columns,
            "row_count": total,
            "version": max(version.number for version in found.values()),
            "out_of_date": bool(reasons),
            "out_of_date_reasons": reasons,
        }
        return Response(TableSerializer(described).data)


# A name may hold a slash, so this comes after every address below a table.
urlpatterns = [
    path("projects/<slug:slug>/tables/<text:name>/", TableDetail.as_view(), name="api_table")
]

import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, cast

from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.urls import resolve, reverse
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.files.options import ExportOptions
from macroportal.files.writing.rows import Rows
from macroportal.messages import Conflict
from macroportal.projects import downloads, services
from macroportal.projects.access import get_project
from macroportal.projects.api.variables import SCALAR
from macroportal.projects.authentication import BearerToken, TokenAsPassword
from macroportal.projects.feeds import Feed
from macroportal.projects.models import Role
from macroportal.projects.selections import refuse_unknown, rows_to_download, selection_of
from macroportal.projects.services import workbooks
from macroportal.projects.tables import get_table, reading_table
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.browsing.cells import Cell
from macroportal.warehouse.browsing.grid import GridQuery, Table
from macroportal.warehouse.browsing.totals import totals
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables import catalog
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors


class TableEntrySerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    is_view = serializers.BooleanField()
    column_count = serializers.IntegerField()
    estimated_rows = serializers.IntegerField(
        allow_null=True, help_text="Rough, and often null. The table's own `row_count` is exact."
    )


class ColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField(help_text="PostgreSQL's name for it, such as `numeric`.")


class OrderSerializer(serializers.Serializer[Any]):
    sort = serializers.CharField(required=False, trim_whitespace=False, help_text="A column.")
    descending = serializers.BooleanField(default=False, help_text="Goes with `sort`.")


FILTERS = OpenApiParameter(
    "filters",
    {"type": "object", "additionalProperties": {"type": "string"}},
    style="form",
    explode=True,
    description="A parameter `f.COLUMN` for each column to filter, such as `f.amount=>100`. It "
    "takes `text` (contains, or equals for a number, date or boolean), `~text` (contains), "
    "`=text`, `<>text`, `<`, `<=`, `>`, `>=`, `10..20`, and `=` or `<>` alone for empty cells.",
)


class DownloadSerializer(serializers.Serializer[Any]):
    conventions = serializers.ChoiceField(
        ["standard", "french"],
        default="standard",
        help_text="For CSV. French has semicolons, decimal commas and day-first dates.",
    )
    raw = serializers.BooleanField(
        default=False, help_text="For CSV: do not protect text that looks like a formula."
    )

    def get_fields(self) -> dict[str, Any]:
        kind = serializers.ChoiceField(["csv", "xlsx"], default="csv")
        return {"as": kind, **super().get_fields()}


class TableDownloadSerializer(DownloadSerializer):
    layout = serializers.CharField(
        default="", help_text="From the Connect page. A table whose columns have changed gives 409."
    )


class RowSerializer(serializers.Serializer[Any]):
    """An object with one property for each column."""


class TotalsSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    totals = serializers.DictField(
        child=serializers.CharField(allow_null=True), help_text="For each column of numbers."
    )


class RowSchema(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = RowSerializer

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": SCALAR}


class TableList(Endpoint):
    @extend_schema(
        operation_id="list_tables", responses={200: TableEntrySerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str) -> Response:
        with sessions.reading(get_project(request.user, slug).database) as session:
            return self.page_of(catalog.list_tables(session), TableEntrySerializer)


# `runs.api.tables` adds the GET, which says whether the table is out of date.
class TableDeletion(Endpoint):
    @extend_schema(operation_id="delete_table", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str, name: str) -> Response:
        services.delete_table(request.user, get_project(request.user, slug, Role.EDITOR), name)
        return Response(status=204)


def as_table(request: HttpRequest, slug: str, name: str) -> HttpResponseBase:
    """The answer of the table's own endpoint, for a name that looked like a longer address."""
    view = resolve(reverse("api_table", args=[slug, "any"])).func
    return cast(HttpResponseBase, view(request, slug=slug, name=name))


class TablePart(Endpoint):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """`a%2Frows/` is the table `a/rows`, not the rows of `a`. Only the raw URL shows which."""
        part = request.path.split("/")[-2]
        raw_path = request.META.get("RAW_URI", "").partition("?")[0]
        if raw_path.lower().endswith(f"%2f{part}/"):
            return as_table(request, kwargs["slug"], f"{kwargs['name']}/{part}")
        return super().dispatch(request, *args, **kwargs)


class TableRows(TablePart):
    @extend_schema(
        operation_id="list_rows",
        parameters=[OrderSerializer, FILTERS],
        responses={200: RowSerializer(many=True), **errors(404, 409)},
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """Rows by column name, in a stable order.

        Integers, booleans and finite floats are JSON's own. Decimals are strings, dates and times
        are in ISO form, and any other type is PostgreSQL's text for it.
        """
        project = get_project(request.user, slug)
        refuse_unknown(request.query_params, ["limit", "offset", "format"])
        with reading_table(project, name) as (session, table):
            rows: Any = _Rows(session, table, selection_of(request.query_params, table))
            return self.get_paginated_response(self.paginate_queryset(rows))


class TableTotals(TablePart):
    @extend_schema(
        operation_id="total_rows",
        parameters=[FILTERS],
        responses={200: TotalsSerializer, **errors(404, 409)},
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """The number of the rows that pass the filters, and their exact sums."""
        project = get_project(request.user, slug)
        refuse_unknown(request.query_params, ["format"])
        with reading_table(project, name) as (session, table):
            found = totals(session, table, selection_of(request.query_params, table))
        if found.why_no_sums:
            raise Conflict.of(found.why_no_sums)
        sums = {column: as_json(total) for column, total in found.sums.items()}
        return Response({"count": found.rows, "totals": sums})


class TableDownload(TablePart):
    # A 401 asks for the first, which is the one that a program may wait to be asked for.
    authentication_classes = [TokenAsPassword, BearerToken]

    @extend_schema(
        operation_id="download_table",
        parameters=[TableDownloadSerializer, OrderSerializer, FILTERS],
        responses={
            (200, downloads.CSV, downloads.XLSX): OpenApiTypes.BINARY,
            **errors(404, 409),
        },
    )
    def get(self, request: Request, slug: str, name: str) -> StreamingHttpResponse:
        project = get_project(request.user, slug)
        asked = request.query_params
        refuse_unknown(asked, list(TableDownloadSerializer().fields))
        options = validated(TableDownloadSerializer, asked)
        kind, layout = options.pop("as"), options.pop("layout")
        selection = partial(selection_of, asked)
        if kind == "xlsx" and (
            workbook := workbooks.order_if_large(request.user, project, name, selection)
        ):
            return workbooks.awaited_file(workbook)

        def rows(session: Session) -> Rows:
            if layout:
                Feed.of(session, get_table(session, name)).check_layout(layout)
            return downloads.table_rows(name, lambda t: rows_to_download(t, selection(t)), session)

        return downloads.rows_file(project, name, kind, ExportOptions(**options), rows)


@dataclass(frozen=True)
class _Rows:
    """A table's rows, with the queryset methods that pagination calls."""

    session: Session
    table: Table
    selection: GridQuery

    def count(self) -> int:
        return grid.count(self.session, self.table, self.selection)

    def __getitem__(self, span: slice) -> list[dict[str, Cell]]:
        limit = span.stop - span.start
        rows = grid.rows(self.session, self.table, self.selection, limit, span.start)
        names = [column.name for column in self.table.columns]
        return [dict(zip(names, map(as_json, row), strict=True)) for row in rows]


def as_json(cell: Cell) -> Cell:
    if isinstance(cell, float) and not math.isfinite(cell):
        cell = Decimal(cell)
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return cell.isoformat() if isinstance(cell, date) else cell

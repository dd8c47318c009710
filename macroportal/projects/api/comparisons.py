from dataclasses import asdict, replace
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.api.snapshots import OfSnapshot, texts
from macroportal.projects.api.tables import RowSerializer, as_json
from macroportal.projects.comparisons import comparing
from macroportal.projects.models import Project
from macroportal.projects.snapshots import get_snapshot
from macroportal.warehouse.browsing.cells import Cell
from macroportal.warehouse.browsing.comparison import Change, tolerance_of
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.pagination import DEFAULT_LIMIT, MAX_LIMIT, MAX_OFFSET
from macroportal.web.schema import errors


class CompareSerializer(serializers.Serializer[Any]):
    key = texts(default=list, help_text="The columns that match rows. Without any, all do.")
    column = texts(default=list, help_text="The columns to compare. Without any, all are.")
    tolerance = serializers.CharField(
        default="0", help_text="By how much two numbers of rows with the same key may differ."
    )
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT)
    offset = serializers.IntegerField(min_value=0, max_value=MAX_OFFSET, default=0)


class CompareTablesSerializer(CompareSerializer):
    left = serializers.CharField(trim_whitespace=False, help_text="A table, or `table@snapshot`.")
    right = serializers.CharField(trim_whitespace=False, help_text="The same.")


class TotalSerializer(serializers.Serializer[Any]):
    column = serializers.CharField(allow_null=True, help_text="Null for the number of rows.")
    before = serializers.CharField()
    after = serializers.CharField()
    difference = serializers.CharField()


class RetypedSerializer(serializers.Serializer[Any]):
    column = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class DifferenceSerializer(serializers.Serializer[Any]):
    change = serializers.ChoiceField(list(Change))
    times = serializers.IntegerField()
    before = RowSerializer(allow_null=True)
    after = RowSerializer(allow_null=True)
    changed_columns = texts()


class ComparisonSerializer(serializers.Serializer[Any]):
    removed_columns = texts()
    added_columns = texts()
    retyped_columns = RetypedSerializer(many=True)
    totals = TotalSerializer(many=True)
    removed = serializers.IntegerField()
    added = serializers.IntegerField()
    changed = serializers.IntegerField()
    count = serializers.IntegerField(help_text="Of the differences, which `results` pages.")
    results = DifferenceSerializer(many=True)


@extend_schema(tags=["tables"])
class CompareTables(Endpoint):
    @extend_schema(
        operation_id="compare_tables",
        parameters=[CompareTablesSerializer],
        responses={200: ComparisonSerializer, **errors(404, 409)},
    )
    def get(self, request: Request, slug: str) -> Response:
        """`before` is the left table, and `after` the right one."""
        project = get_project(request.user, slug)
        asked = _asked(CompareTablesSerializer, request)
        return _answer(project, (asked["left"], asked["right"]), asked)


@extend_schema(tags=["snapshots"])
class CompareSnapshot(OfSnapshot):
    @extend_schema(
        operation_id="compare_snapshot",
        parameters=[CompareSerializer],
        responses={200: ComparisonSerializer, **errors(404, 409)},
    )
    def get(self, request: Request, slug: str, name: str, snapshot: str) -> Response:
        """`before` is the snapshot, and `after` today's table."""
        project = get_project(request.user, slug)
        asked = _asked(CompareSerializer, request)
        with sessions.reading(project.database) as session:
            found = get_snapshot(session, name, snapshot)
        return _answer(project, (found.reference, found.table), asked)


def _asked(kind: type[CompareSerializer], request: Request) -> dict[str, Any]:
    known = kind().fields
    for unknown in request.query_params.keys() - {*known, "format"}:
        with at_field(unknown):
            raise Problem("The parameters are: %(names)s.", names=", ".join(known))
    return validated(kind, request.query_params)


def _answer(project: Project, names: tuple[str, str], asked: dict[str, Any]) -> Response:
    with at_field("tolerance"):
        tolerance = tolerance_of(Value.parse(ScalarType.DECIMAL, asked["tolerance"]))
    with comparing(project, names, asked["key"], asked["column"]) as exact:
        comparison = replace(exact, tolerance=tolerance)
        with at_field("column"):
            totals = comparison.totals()
        with at_field("key"):
            counts, listed = comparison.counts()
        rows = comparison.differences(asked["limit"], asked["offset"])
    return Response(
        {
            "removed_columns": comparison.removed_columns,
            "added_columns": comparison.added_columns,
            "retyped_columns": [
                {"column": old.name, "before": old.type, "after": new.type}
                for old, new in comparison.retyped_columns
            ],
            "totals": [_cells(asdict(total)) for total in totals],
            **counts,
            "count": listed,
            "results": [
                asdict(row) | {"before": _cells(row.before), "after": _cells(row.after)}
                for row in rows
            ],
        }
    )


def _cells(row: dict[str, Cell] | None) -> dict[str, Cell] | None:
    return row and {name: as_json(cell) for name, cell in row.items()}

"""The differences between two tables or snapshots."""

from dataclasses import replace
from typing import Any

from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse
from django.utils import translation

from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.comparisons import comparing
from macroportal.projects.models import Project
from macroportal.projects.selections import notation_of
from macroportal.projects.snapshots import get_snapshot
from macroportal.warehouse.browsing.comparison import Comparison, Difference, tolerance_of
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.sql.values import ScalarType
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.web.listing import page_of
from macroportal.web.notation import shown_text, typed_value
from macroportal.web.responses import render_page


def table_compare(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    left, right = request.GET.get("left", ""), request.GET.get("right", "")
    with sessions.reading(project.database) as session:
        tables = [table.name for table in catalog.list_tables(session)]
        snapshots = sorted(snapshot.reference for snapshot in records.listed(session))
    context = {"project": project, "tables": tables, "snapshots": snapshots}
    context |= _compared(request, project, left, right) if left and right else {"left": left}
    return render_page(request, "projects/table_compare.html", context, "listing")


def snapshot_compare(request: HttpRequest, slug: str, name: str, snapshot: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with sessions.reading(project.database) as session:
        found = get_snapshot(session, name, snapshot)
    context = {"project": project, "snapshot": found, "table": {"name": found.reference}}
    context |= {"table_tab": "compare", **_compared(request, project, found.reference, found.table)}
    return render_page(request, "projects/snapshot_compare.html", context, "listing")


def _compared(request: HttpRequest, project: Project, left: str, right: str) -> dict[str, Any]:
    keys, columns = request.GET.getlist("key"), request.GET.getlist("column")
    typed = request.GET.get("tolerance", "").strip()
    context: dict[str, Any] = {"left": left, "right": right, "keys": keys, "columns": columns}
    context["tolerance"] = typed
    try:
        with comparing(project, (left, right), keys, columns) as comparison:
            context["shared"] = comparison.shared_columns
            with translation.override(notation_of(request)):
                tolerance = tolerance_of(typed_value(ScalarType.DECIMAL, typed))
            context["tolerance"] = typed and shown_text(ScalarType.DECIMAL, f"{tolerance:f}")
            comparison = replace(comparison, tolerance=tolerance)
            context |= {"comparison": comparison, "totals": comparison.totals()}
            counts, listed = comparison.counts()
            page: Page[Any] = page_of(request, range(listed))
            rows = comparison.differences(len(page), page[0]) if listed else []
            context |= {"counts": counts, "page": page}
            context["rows"] = [(row, _cells(comparison, row)) for row in rows]
    except Problem as problem:
        context["refusal"] = problem.message
    return context


def _cells(comparison: Comparison, row: Difference) -> list[dict[str, Any]]:
    return [
        {
            "name": column.name,
            "is_number": column.base_type in NUMBERS,
            "is_changed": column.name in row.changed_columns,
            "before": (row.before or {}).get(column.name),
            "value": (row.after or row.before or {})[column.name],
        }
        for column in comparison.columns
    ]

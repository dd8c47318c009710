"""Where an allocated amount comes from."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import urlencode

from macroportal.messages import Conflict, Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Project
from macroportal.projects.selections import selection_of, standard_selection
from macroportal.projects.tables import reading_table
from macroportal.projects.views.tables import row_cells
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.browsing.cells import Cell
from macroportal.warehouse.browsing.grid import FILTER_PREFIX
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.web.notation import NOTATION
from macroportal.web.templatetags.web import number
from runs.services.allocations import Input, Made, made_by_allocation, trace

# Enough to find a row, and few enough for an address.
FILTERED_COLUMNS = 12
FILTERED_CHARACTERS = 100


def table_allocation(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """The row is named as the grid shows it: by its filters, its order and its number."""
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, table):
        context: dict[str, Any] = {"project": project, "table": table}
        try:
            made = made_by_allocation(project, session, table)
            if not made or request.GET.get("version") != str(made.version):
                raise Conflict(
                    "“%(name)s” has changed since this link was made. Open its rows, and choose "
                    "the amount again.",
                    name=name,
                )
            context |= _traced(session, project, made, _row(request, session, made))
        except Problem as problem:
            context["problem"] = problem.message
    return render(request, "runs/allocation.html", context)


def _row(request: HttpRequest, session: Session, made: Made) -> dict[str, Cell]:
    table, typed = made.table, request.GET.get("row", "")
    selection = standard_selection(request, table, selection_of(request.GET, table))
    is_number = typed.isdecimal() and len(typed) < 15 and int(typed) > 0
    for cells in grid.rows(session, table, selection, 1, int(typed) - 1) if is_number else []:
        return {column.name: cell for column, cell in zip(table.columns, cells, strict=True)}
    raise Problem("The table has no such row. Open its rows, and choose the amount again.")


def _traced(session: Session, project: Project, made: Made, row: dict[str, Cell]) -> dict[str, Any]:
    step, found = made.allocation.step, trace(session, made, row)
    own = [row[column.name] for column in found.part_columns]
    parts = found.parts.rows if found.parts else []
    return {
        "made": made,
        "trace": found,
        "amount": row[step.amount],
        "percentage": _percentage(Decimal(str(row[step.share_to]))),
        "allocated": row[step.allocated_to],
        "weight": found.driver_row.get(step.weight),
        "source_url": _address(project, found.source, found.source_row),
        "driver_url": _address(project, found.drivers, found.driver_row),
        "source_cells": list(found.source_row.items()),
        "driver_cells": list(found.driver_row.items()),
        "headings": [(c.name, c.base_type in NUMBERS) for c in found.part_columns],
        "parts": [(row_cells(found.part_columns, cells), cells == own) for cells in parts],
        # The shares of one source row add up to 1.
        "copies": found.parts and round(found.parts.share),
    }


def _percentage(share: Decimal) -> str:
    return f"{number(Decimal(f'{share * 100:.6g}').normalize() + 0)}\u00a0%"


def _address(project: Project, table: Input | None, row: Mapping[str, Cell]) -> str:
    """Of the grid, filtered on this row's values."""
    if not table or not table.columns:
        return ""
    texts = {name: "" if cell is None else str(cell) for name, cell in row.items()}
    filters = [
        (FILTER_PREFIX + name, f"={text}")
        for name, text in texts.items()
        if name in table.columns and len(text) <= FILTERED_CHARACTERS and text == text.strip()
    ]
    query = urlencode([*filters[:FILTERED_COLUMNS], (NOTATION, "en")])
    return f"{reverse('table_rows', args=[project.slug, table.name])}?{query}"

from dataclasses import dataclass
from html import escape
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.totals.candidates import REPORT_ROWS
from macroportal.files.totals.in_tables import total_row_label
from macroportal.messages import Invalid
from macroportal.projects import downloads, services
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.projects.selections import (
    notation_of,
    refuse_unknown,
    rows_to_download,
    selection_of,
    standard_selection,
)
from macroportal.projects.services import workbooks
from macroportal.projects.tables import check_exists, reading_table
from macroportal.projects.views.workbooks import workbook_page
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.browsing.cells import Cell
from macroportal.warehouse.browsing.fetching import fetch
from macroportal.warehouse.browsing.grid import FILTER_PREFIX, Count, GridQuery, Table
from macroportal.warehouse.browsing.summaries import summaries
from macroportal.warehouse.browsing.totals import Totals, totals
from macroportal.warehouse.browsing.typed_filters import Filter
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS, TEXTS
from macroportal.warehouse.tables.total_rows import labels_in
from macroportal.web.dialogs import ask, deletion
from macroportal.web.listing import page_of, search_text
from macroportal.web.notation import NOTATION, shown_text
from macroportal.web.responses import finish, is_htmx, render_page
from macroportal.web.templatetags.web import local
from macroportal.web.templatetags.web import number as grouped

GRID_ROWS = 50
CELL_CHARACTERS = 500


@dataclass(frozen=True)
class Heading:
    column: Column
    is_number: bool
    filter: str
    # "ascending", "descending" or "", as aria-sort has it.
    order: str
    sort_query: str


def table_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    wanted = search_text(request).casefold()
    with sessions.reading(project.database) as session:
        tables = catalog.list_tables(session)
        page = page_of(request, [table for table in tables if wanted in table.name.casefold()])
        counts = grid.listed_counts(session, list(page))
        rows = [(table, counts.get(table.name)) for table in page]
        context = {"project": project, "session": session, "page": page, "rows": rows}
        return render_page(request, "projects/table_list.html", context, "listing")


def table_rows(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, table):
        context: dict[str, Any] = {"project": project, "table": table, **frame(session, name)}
        # What the fields show: as it was typed, unless that was in another language.
        shown = GridQuery(
            filters={c.name: request.GET.get(FILTER_PREFIX + c.name, "") for c in table.columns}
        )
        try:
            shown = selection_of(request.GET, table)
            selection = standard_selection(request, table, shown)
            if notation_of(request) != request.LANGUAGE_CODE:
                shown = selection.rewritten(table, shown_text)
            context |= _grid(request, session, table, selection)
        except Invalid as invalid:
            context["problem"] = invalid.message
        context |= {
            "table_tab": "rows",
            "selection": shown,
            "headings": [_heading(request, column, shown) for column in table.columns],
            "shown_query": _shown_query(shown, request.LANGUAGE_CODE),
            "is_partial": is_htmx(request),
        }
        return render_page(request, "projects/table_rows.html", context, "listing")


def table_columns(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, table):
        sampled = table.is_large and "exact" not in request.GET
        found = summaries(session, table, sampled=sampled)
        context = {"project": project, "table": table, "summaries": found.columns}
        context |= {"left_out": found.left_out, "why_no_sums": found.why_no_sums}
        context |= {"table_tab": "columns", "sampled": sampled, **frame(session, name)}
        return render(request, "projects/table_columns.html", context)


def table_download(request: HttpRequest, slug: str, name: str) -> HttpResponseBase:
    project = get_project(request.user, slug)
    if "workbook" in request.GET:
        return workbook_page(request, project)
    options = ExportOptions(
        conventions="french" if request.GET.get("conventions") == "french" else "standard",
        raw=request.GET.get("raw") == "true",
    )
    refuse_unknown(request.GET, ["as", "conventions", "raw", NOTATION])

    def selection(table: Table) -> GridQuery:
        return standard_selection(request, table, selection_of(request.GET, table))

    kind = request.GET.get("as", "csv")
    if kind == "xlsx" and (big := workbooks.order_if_large(request.user, project, name, selection)):
        return redirect(reverse("table_download", args=[slug, name], query={"workbook": big.pk}))
    return downloads.table_file(
        project, name, kind, options, lambda table: rows_to_download(table, selection(table))
    )


def table_delete(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    check_exists(project, name)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        services.delete_table(request.user, project, name)
        return finish(request, reverse("table_list", args=[slug]), _("The table was deleted."))

    warning = _("Its rows are lost for good. Steps that read it will fail until it is made again.")
    question = deletion(name, warning, _("Delete table"))
    return ask(request, question, delete, project=project)


def frame(session: Session, name: str) -> dict[str, Any]:
    """A snapshot's rows and columns stand under its own heading and tabs."""
    snapshot = records.by_reference(session, name)
    base = "projects/snapshot_base.html" if snapshot else "projects/table_base.html"
    return {"session": session, "snapshot": snapshot, "base": base}


def _shown_query(shown: GridQuery, language: str) -> str:
    """What to add to a download's address for these rows in this order."""
    asked = {FILTER_PREFIX + name: text for name, text in shown.filters.items() if text}
    asked |= {NOTATION: language} if asked else {}
    asked |= {"sort": shown.sort} if shown.sort else {}
    asked |= {"descending": "1"} if shown.descending else {}
    return f"&{urlencode(asked)}" if asked else ""


def _heading(request: HttpRequest, column: Column, selection: GridQuery) -> Heading:
    order = ""
    if selection.sort == column.name:
        order = "descending" if selection.descending else "ascending"
    # A click goes from no order to ascending, to descending, and back to none.
    query = {
        k: request.GET.getlist(k) for k in request.GET if k not in ("sort", "descending", "page")
    }
    if order != "descending":
        query["sort"] = [column.name]
    if order == "ascending":
        query["descending"] = ["1"]
    is_number = column.base_type in NUMBERS
    text = selection.filters.get(column.name, "")
    return Heading(column, is_number, text, order, urlencode(query, doseq=True))


def _grid(
    request: HttpRequest, session: Session, table: Table, selection: GridQuery
) -> dict[str, Any]:
    typed = request.GET.get("page", "")
    number = max(int(typed), 1) if typed.isdecimal() and len(typed) < 12 else 1
    offset = (number - 1) * GRID_ROWS
    rows = grid.rows(session, table, selection, GRID_ROWS + 1, offset)
    has_next, rows = len(rows) > GRID_ROWS, rows[:GRID_ROWS]
    is_counted = table.is_quick_to_count or "exact" in request.GET
    summed = totals(session, table, selection) if is_counted else None
    count: Count | None
    if not has_next and (rows or not offset):
        count = Count(offset + len(rows), exact=True)
    elif summed:
        count = Count(summed.rows, exact=True)
    else:
        count = grid.estimated_count(table, selection)
    if count and not count.exact and (count.rows <= offset + len(rows) or not rows):
        count = None
    filters = (Filter.parse(table.column(name), text) for name, text in selection.filters.items())
    return {
        "alphabetical": [f.column.name for f in filters if f.compares_digits_as_text],
        "rows": [row_cells(table.columns, row) for row in rows],
        "count": count,
        "totals": _sums(table, summed) if summed and summed.sums else None,
        "total_row": summed and _total_row(session, table, selection, summed),
        "left_out": summed and summed.leaves_out_totals and labels_in(table.columns),
        "why_no_sums": summed and summed.why_no_sums,
        "can_total": not summed and any(c.base_type in NUMBERS for c in table.columns),
        "first": offset + 1,
        "last": offset + len(rows),
        "previous": number - 1,
        "next": has_next and number + 1,
    }


def _total_row(session: Session, table: Table, selection: GridQuery, summed: Totals) -> str | None:
    """For a table that came with its total row, as from a file."""
    if summed.rows > REPORT_ROWS or summed.leaves_out_totals:
        return None
    texts = [sql.Identifier("t", c.name) for c in table.columns if c.base_type in TEXTS]
    source = sql.SQL("{} where ({}) and ").format(table.whole, selection.condition(table))
    return total_row_label(
        ((sql.Identifier("t", name), total) for name, total in summed.sums.items()),
        lambda test: fetch(session, texts, source + test),
    )


def _sums(table: Table, summed: Totals) -> list[str]:
    return [grouped(summed.sums.get(column.name)) for column in table.columns]


def row_cells(columns: list[Column], row: list[Cell]) -> SafeString:
    """Built here, since a template takes too long over the thousands of cells of a wide table."""
    cells = []
    for column, value in zip(columns, row, strict=True):
        align = ' class="num"' if column.base_type in NUMBERS else ""
        text = local(value)
        text = escape(text if len(text) <= CELL_CHARACTERS else f"{text[:CELL_CHARACTERS]}…")
        title = f' title="{text}"' if len(text) > 50 else ""
        shown = '<span class="null">NULL</span>' if value is None else text
        cells.append(f"<td{align}{title}>{shown}</td>")
    return mark_safe("".join(cells))

"""Editing a table's rows in a grid, and the history of such edits."""

from functools import cache
from typing import Any
from uuid import UUID, uuid4

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from pydantic import TypeAdapter

from macroportal.messages import Conflict, Invalid, Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Project, Role
from macroportal.projects.selections import selection_of, standard_selection
from macroportal.projects.services.editing import edit_table
from macroportal.projects.tables import check_exists, reading_table
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.editing.changes import Change, Outdated
from macroportal.warehouse.editing.history import History
from macroportal.warehouse.editing.stored_rows import StoredRows, check_editable
from macroportal.warehouse.editing.values import is_editable
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.tables.column_types import NUMBERS, read_as
from macroportal.web.errors import translated
from macroportal.web.listing import page_of
from macroportal.web.notation import shown_text, typed_text
from macroportal.web.responses import finish, render_page

MAX_CHANGES_BYTES = 20 * 2**20

_CHANGES = TypeAdapter(list[Change])


def table_edit(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """The page holds every selected row, so that a long paste needs no further request."""
    project = get_project(request.user, slug, Role.EDITOR)
    check_exists(project, name)
    back = reverse("table_rows", args=[slug, name], query=request.GET)
    if request.method == "POST":
        return _save(request, project, name, back)
    context: dict[str, Any] = {"project": project, "name": name, "back": back, "save": uuid4()}
    try:
        with reading_table(project, name) as (session, table):
            check_editable(session, name)
            selection = standard_selection(request, table, selection_of(request.GET, table))
            stored = StoredRows(session, table, selection)
            writer = origins.last_workflow(session, Item.table(name))
    except Conflict as refusal:
        context["problem"] = refusal.message
    else:
        context |= {"sheet": _sheet(stored), "is_filtered": bool(selection.filters)}
        context["writer"] = writer and project.workflows.filter(pk=writer).first()
    return render(request, "projects/table_edit.html", context)


def table_history(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, table):
        page = page_of(request, History(session, name))
        context = {"project": project, "session": session, "table": table, "page": page}
        context["table_tab"] = "history"
        return render_page(request, "projects/table_history.html", context, "listing")


def _sheet(stored: StoredRows) -> dict[str, Any]:
    columns, shown = stored.table.columns, cache(shown_text)
    kinds = [read_as(column.base_type) for column in columns]
    return {
        "columns": [
            {
                "name": column.name,
                "type": column.type,
                "isNumber": column.base_type in NUMBERS,
                "isEditable": is_editable(column),
            }
            for column in columns
        ],
        "rows": [
            [row.id, *map(shown, kinds, (text or "" for text in row.texts))]
            for row in stored.rows
            if row.is_selected
        ],
    }


def _save(request: HttpRequest, project: Project, name: str, back: str) -> HttpResponse:
    try:
        changes = _CHANGES.validate_json(request.FILES["changes"].read(MAX_CHANGES_BYTES))  # type: ignore[union-attr]
        save = UUID(request.POST.get("save", ""))
    except (KeyError, ValueError):
        raise Problem("These changes are too large to save at once, or malformed.") from None
    try:
        done = edit_table(request.user, project, name, changes, read=typed_text, save=save)
    except Invalid as invalid:
        marks = [
            {"change": path[1], "column": path[-1], "text": translated(message)}
            for path, message in invalid.errors
        ]
        context: dict[str, Any] = {"marks": marks}
    except Outdated as outdated:
        marks = [{"change": index} for index in outdated.changes]
        context = {"marks": marks, "refusal": outdated.message}
    except Problem as problem:
        context = {"marks": [], "refusal": problem.message}
    else:
        for warning in done.warnings:
            messages.warning(request, translated(warning))
        said = _("Rows changed: %(changed)s. Added: %(added)s. Deleted: %(deleted)s.")
        return finish(request, back, said % vars(done))
    return render(request, "projects/table_edit.html#refusal", context | {"back": back})

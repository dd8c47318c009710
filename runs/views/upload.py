"""Making a table from a file: choose the file, set the options, import it."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, cast

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.files.importing import Import, Outcome, PreviewColumn
from macroportal.messages import Message, Problem
from macroportal.projects.access import get_project
from macroportal.projects.documents import Documents
from macroportal.projects.forms import SCALAR_TYPES
from macroportal.projects.models import Project, Role
from macroportal.projects.snapshots import keeping
from macroportal.warehouse.browsing.cells import read_cell
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.snapshots.records import Cause
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, PROJECT_SCHEMA, checked_name
from macroportal.warehouse.tables import catalog
from macroportal.web.errors import at_field, problems_on, translated
from macroportal.web.responses import finish, render_page
from runs.forms.upload import TYPE_PREFIX, FileForm, ImportForm
from runs.models import Run
from runs.services import starting
from runs.services.earlier_files import earlier_file

PREVIEW_SECONDS = 20


@dataclass(frozen=True)
class Source:
    """An upload that is being held, or else one of the project's documents."""

    project: Project
    path: str
    token: str

    def open(self) -> IO[bytes]:
        if self.token:
            return starting.open_upload(self.project, self.token)
        return Documents(self.project).open(self.path)

    def first_answers(self, sheet: str) -> dict[str, str]:
        """The table is named after the sheet where one is asked for, and else after the file."""
        name = (sheet or PurePosixPath(self.path).stem).encode()[:MAX_NAME_BYTES]
        return {"name": name.decode(errors="ignore").strip(), "sheet": sheet}


def table_upload(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    path = request.GET.get("file", "")
    if not path:
        return _choose(request, project)
    source = Source(project, path, request.GET.get("token", ""))
    try:
        file = source.open()
    except Problem as problem:
        context = {"project": project, "form": FileForm(), "problem": problem.message}
        return render(request, "runs/upload.html", context)
    with file:
        return _settle(request, source, file)


def _choose(request: HttpRequest, project: Project) -> HttpResponse:
    form = FileForm(request.POST, request.FILES) if request.method == "POST" else FileForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        with problems_on(form), at_field("file"):
            query = {"file": file.name, "token": starting.hold_upload(request.user, project, file)}
            return finish(request, reverse("table_upload", args=[project.slug], query=query))
    return render(request, "runs/upload.html", {"project": project, "form": form})


def _settle(request: HttpRequest, source: Source, file: IO[bytes]) -> HttpResponse:
    project, data = source.project, QueryDict(mutable=True)
    first = source.first_answers(request.GET.get("sheet", ""))
    data.update(request.POST if request.method == "POST" else first)
    data.setdefault("mode", "replace")
    form = ImportForm(data)
    form.full_clean()
    name = form.cleaned_data.get("name", "")
    with sessions.reading(project.database) as session:
        columns = catalog.columns(session, PROJECT_SCHEMA, name)
        replaced = "" if columns is None else name
        tables = [table.name for table in catalog.list_tables(session) if not table.is_view]
        unkept = replaced and keeping(Cause.UPLOAD, "").obstacle(session, name)
    form.offer_keys([column.name for column in columns or ()])
    context: dict[str, Any] = {"project": project, "source": source, "form": form}
    context |= {"replaced": replaced, "tables": tables, "unkept": unkept}
    if request.headers.get("HX-Target") != "replacing":
        with problems_on(form), at_field("name"):
            checked_name(name)
        with problems_on(form):
            context |= _grid(_preview(source, file, form), form)
        # Replace a table only if the user was warned about that same name.
        if "import" in data and form.is_valid() and replaced in ("", data.get("replaced")):
            with problems_on(form):
                asked = form.memory | form.writing(bool(replaced))
                return _start(request, source, file, form, context["preview"], asked)
    return render_page(request, "runs/import.html", context, "importing", "replacing")


def _start(
    request: HttpRequest,
    source: Source,
    file: IO[bytes],
    form: ImportForm,
    seen: Outcome,
    asked: dict[str, Any],
) -> HttpResponse:
    project, token, name = source.project, source.token, form.cleaned_data["name"]
    # A run discards its file, so it gets a copy where other sheets may be wanted.
    if not token or len(seen.sheets) > 1:
        token = starting.hold_upload(request.user, project, file)
    options = form.options()
    run = starting.start_upload(request.user, project, name, token, source.path, options, **asked)
    goes_on = form.data["import"] == "more" and len(seen.sheets) > 1
    query = _next_sheet(source, seen) if goes_on else {}
    # Stay on the run's page if it may have warnings that the preview has not shown.
    if seen.columns and form.data.get("warned", "0") == str(len(seen.warnings)):
        query["then"] = "sheet" if goes_on else "table"
    return finish(request, reverse("run_detail", args=[project.slug, run.id], query=query))


def _next_sheet(source: Source, seen: Outcome) -> dict[str, str]:
    """The query that opens this page again on the following sheet."""
    sheets, done = list(seen.sheets), seen.settings.sheet
    following = sheets.index(done) + 1 if done in sheets else 1
    return {"file": source.path, "token": source.token, "sheet": sheets[following % len(sheets)]}


def after_upload(request: HttpRequest, run: Run) -> HttpResponse:
    """Go on from the page of an upload that has succeeded."""
    for warning in run.steps.get().detail.get("warnings", []):
        messages.warning(request, translated(Message.from_json(warning)))
    slug = run.project.slug
    if request.GET["then"] != "sheet":
        url = reverse("table_rows", args=[slug, run.name])
        return finish(request, url, _("The file was imported."))
    query = {key: request.GET.get(key, "") for key in ("file", "token", "sheet")}
    said = _("The sheet was imported as “%(name)s”.") % {"name": run.name}
    return finish(request, reverse("table_upload", args=[slug], query=query), said)


def _preview(source: Source, file: IO[bytes], form: ImportForm) -> Outcome:
    options, stop = form.options(), StopSignal(seconds=PREVIEW_SECONDS)
    earlier = earlier_file(source.project, form.cleaned_data.get("name", ""), **form.memory)
    reading = Import(cast(BinaryIO, file), source.path, options, *earlier, stop.check)
    try:
        found = reading.preview()
    except Interrupted:
        note = Message(
            "The file is too long to be previewed in %(seconds)s s. You can still import it: the "
            "import checks every row, and loads nothing if one is in doubt.",
            seconds=PREVIEW_SECONDS,
        )
        return Outcome(options, notes=[note])
    # Another sheet or header row gives other columns, so the earlier types no longer apply.
    names = {column.name for column in found.columns}
    if names and form.types.keys() - names:
        form.types = {name: kind for name, kind in form.types.items() if name in names}
        return _preview(source, file, form)
    form.show(found)
    return found


def _type_hint(column: PreviewColumn, preview: Outcome) -> str:
    if not column.type:
        return ""
    shown = {"value": SCALAR_TYPES[column.type]}
    if preview.recalled.columns.get(column.name) == column.sql_type:
        return _("Remembered: %(value)s") % shown
    return _("Detected: %(value)s") % shown


def _grid(preview: Outcome, form: ImportForm) -> dict[str, Any]:
    kinds = [column.sql_type for column in preview.columns]
    return {
        "preview": preview,
        "type_prefix": TYPE_PREFIX,
        "types": SCALAR_TYPES,
        "columns": [
            (column, _type_hint(column, preview), form.types.get(column.name))
            for column in preview.columns
        ],
        "rows": [list(map(read_cell, kinds, row)) for row in preview.rows],
    }

"""Making a table from a file: choose it, settle how it is read, import it."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, cast

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from macroportal.files import importing
from macroportal.files.importing import Preview
from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Role
from macroportal.warehouse import catalog, sessions
from macroportal.warehouse.names import MAX_NAME_BYTES, PROJECT_SCHEMA, checked_name
from macroportal.web.errors import at_field, problems_on
from macroportal.web.responses import finish, render_page
from runs.forms.upload import COLUMN_TYPES, TYPE_PREFIX, FileForm, ImportForm
from runs.services import starting


@dataclass(frozen=True)
class Source:
    """An upload that is being held, or else one of the project's documents."""

    project: Project
    path: str
    token: str

    def open(self) -> IO[bytes]:
        if not self.token:
            return Documents(self.project).open(self.path)
        # Exports that are not yet published are held too, and must stay out of sight.
        if not self.token.startswith(f"{starting.UPLOADS}-"):
            raise Problem("The uploaded file is no longer there. Upload it again.")
        return Documents(self.project).open_held(self.token)

    @property
    def proposed_name(self) -> str:
        stem = PurePosixPath(self.path).stem
        return stem.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip()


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
    data.update(request.POST if request.method == "POST" else {"name": source.proposed_name})
    form = ImportForm(data)
    form.full_clean()
    name = form.cleaned_data.get("name", "")
    with sessions.reading(project.database) as session:
        replaced = name if catalog.columns(session, PROJECT_SCHEMA, name) is not None else ""
    context = {"project": project, "source": source, "form": form, "replaced": replaced}
    if request.headers.get("HX-Target") != "replacing":
        with problems_on(form), at_field("name"):
            checked_name(name)
        with problems_on(form):
            context |= _grid(_preview(source, file, form), form)
        # A table is replaced only by someone who has had the warning for that very name.
        if "import" in data and form.is_valid() and replaced in ("", data.get("replaced")):
            with problems_on(form):
                token = source.token or starting.hold_upload(request.user, project, file)
                run = starting.start_upload(
                    request.user, project, name, token, source.path, form.options()
                )
                return finish(request, f"{run.get_absolute_url()}?then=table")
    return render_page(request, "runs/import.html", context, "importing", "replacing")


def _preview(source: Source, file: IO[bytes], form: ImportForm) -> Preview:
    with sessions.connected(source.project.database) as session:
        found = importing.preview(session.cursor, cast(BinaryIO, file), source.path, form.options())
    # Another sheet or header row brings other columns, and the types set before are then void.
    names = {column.name for column in found.columns}
    if names and form.types.keys() - names:
        form.types = {name: kind for name, kind in form.types.items() if name in names}
        return _preview(source, file, form)
    form.show(found)
    return found


def _grid(preview: Preview, form: ImportForm) -> dict[str, Any]:
    kinds = [column.sql_type for column in preview.columns]
    return {
        "preview": preview,
        "type_prefix": TYPE_PREFIX,
        "types": COLUMN_TYPES,
        "columns": [
            (column, COLUMN_TYPES.get(column.type or ""), form.types.get(column.name))
            for column in preview.columns
        ],
        "rows": [list(map(_typed, row, kinds)) for row in preview.rows],
    }


def _typed(text: str | None, sql_type: str) -> object:
    """So that the preview shows a value as the table will."""
    if text is None or sql_type not in ("numeric", "bigint", "integer", "date"):
        return text
    if sql_type == "date":
        return date.fromisoformat(text)
    return Decimal(text) if sql_type == "numeric" else int(text)

"""The pages of snapshots. Their rows are shown and downloaded by the pages of tables."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from macroportal.projects.access import get_project
from macroportal.projects.models import Project, Role
from macroportal.projects.services import snapshots as services
from macroportal.projects.snapshots import get_snapshot, keeping, snapshots_of
from macroportal.projects.tables import check_exists, has_table
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.snapshots.records import MAX_NAME_LENGTH, Cause, Snapshot
from macroportal.web.dialogs import Question, ask, deletion
from macroportal.web.errors import translated
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page


class SnapshotForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=MAX_NAME_LENGTH,
        help_text=gettext_lazy("Such as “January, as signed off”."),
    )


class WholeRunForm(forms.Form):
    whole_run = forms.BooleanField(
        label=gettext_lazy("Do the same for the other tables of this run’s snapshot"),
        required=False,
    )


def snapshot_list(request: HttpRequest, slug: str) -> HttpResponse:
    project, wanted = get_project(request.user, slug), search_text(request).casefold()
    with sessions.reading(project.database) as session:
        found = records.listed(session)
    matching = [one for one in found if wanted in f"{one.table}@{one.name}".casefold()]
    context = _listing(request, project, matching)
    return render_page(request, "projects/snapshot_list.html", context, "listing")


def table_snapshots(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with sessions.reading(project.database) as session:
        found, exists = snapshots_of(session, name), has_table(session, name)
        if snapshot := records.by_reference(session, name):
            return redirect("table_snapshots", slug, snapshot.table)
        if not exists:
            return redirect(reverse("snapshot_list", args=[slug], query={"q": name}))
        context = _listing(request, project, found) | {
            "session": session,
            "table": {"name": name},
            "table_tab": "snapshots",
        }
        return render_page(request, "projects/table_snapshots.html", context, "listing")


def snapshot_take(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    check_exists(project, name)

    def take(answer: dict[str, Any]) -> HttpResponse:
        services.take_snapshot(request.user, project, name, answer["name"])
        url = reverse("table_snapshots", args=[slug, name])
        return finish(request, url, _("The snapshot was taken."))

    question = Question(
        _("Take a snapshot of “%(name)s”") % {"name": name},
        _("Take snapshot"),
        _("It keeps the rows as they are now. Steps can read it, and nothing can change it."),
    )
    return ask(request, question, take, SnapshotForm, project=project)


def snapshot_restore(request: HttpRequest, slug: str, name: str, snapshot: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    with sessions.reading(project.database) as session:
        found = get_snapshot(session, name, snapshot)
        together = records.taken_with(session, found)
        limit = keeping(Cause.RESTORE, request.user.get_username())
        unkept = [said for one in together if (said := limit.obstacle(session, one.table))]

    def restore(answer: dict[str, Any]) -> HttpResponse:
        _restored, warnings = services.restore_snapshot(
            request.user, project, name, snapshot, **answer
        )
        for warning in warnings:
            messages.warning(request, translated(warning))
        url = reverse("table_rows", args=[slug, name])
        return finish(request, url, _("The snapshot was restored."))

    if not found.table_exists:
        text = _("The table “%(table)s” is made again, with the snapshot’s rows.")
    elif unkept:
        text = _("The snapshot replaces all the rows and columns of “%(table)s”.")
    else:
        text = _(
            "The snapshot replaces all the rows and columns of “%(table)s”. Today’s are kept as an "
            "automatic snapshot."
        )
    question = Question(
        _("Restore “%(name)s”?") % {"name": found.name},
        _("Restore"),
        text % {"table": name},
        danger=bool(unkept),
    )
    return _ask(request, project, question, restore, found, together, warnings=unkept)


def snapshot_delete(request: HttpRequest, slug: str, name: str, snapshot: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    with sessions.reading(project.database) as session:
        found = get_snapshot(session, name, snapshot)
        together = records.taken_with(session, found)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        services.delete_snapshot(request.user, project, name, snapshot, **answer)
        url = reverse("table_snapshots", args=[slug, name])
        if not found.table_exists:
            url = reverse("snapshot_list", args=[slug])
        return finish(request, url, _("The snapshot was deleted."))

    warning = _("Its rows are lost for good, and steps that read it will fail. The table stays.")
    question = deletion(found.reference, warning, _("Delete snapshot"))
    return _ask(request, project, question, delete, found, together)


def _ask(
    request: HttpRequest,
    project: Project,
    question: Question,
    act: Callable[[dict[str, Any]], HttpResponse],
    snapshot: Snapshot,
    together: list[Snapshot],
    **context: Any,
) -> HttpResponse:
    others = [one.table for one in together if one.id != snapshot.id]
    form, template = WholeRunForm if others else forms.Form, "projects/snapshot_question.html"
    context |= {"project": project, "others": others}
    return ask(request, question, act, form, template=template, **context)


def _listing(request: HttpRequest, project: Project, found: list[Snapshot]) -> dict[str, Any]:
    return {
        "project": project,
        "page": page_of(request, found),
        "total_size": sum(one.size for one in found),
        "most_megabytes": settings.AUTOMATIC_SNAPSHOT_MB,
    }

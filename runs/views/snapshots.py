"""Keeping a run's tables under a name."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from macroportal.projects.models import Role
from macroportal.projects.views.snapshots import SnapshotForm
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.snapshots.taking import run_tables
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish
from runs.services.snapshots import take_run_snapshot
from runs.views.live import get_run


class PartialForm(SnapshotForm):
    skip_changed = forms.BooleanField(
        label=gettext_lazy("Leave out the tables that have changed"), required=False
    )


def run_snapshot(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    run = get_run(request, slug, id, Role.EDITOR)
    with sessions.reading(run.project.database) as session:
        tables = run_tables(session, run.results)

    def take(answer: dict[str, Any]) -> HttpResponse:
        taken, found = take_run_snapshot(request.user, run, **answer)
        if left_out := [*found.changed, *found.views]:
            messages.warning(request, _("Left out: %(names)s") % {"names": ", ".join(left_out)})
        url = reverse("snapshot_list", args=[slug], query={"q": f"@{taken[0].name}"})
        return finish(request, url, _("The snapshot was taken."))

    question = Question(
        _("Take a snapshot of this run"),
        _("Take snapshot"),
        _("Each table that the run wrote is kept under this name. Documents are not."),
    )
    form = PartialForm if tables.changed else SnapshotForm
    template = "runs/snapshot.html"
    return ask(request, question, take, form, template=template, project=run.project, tables=tables)

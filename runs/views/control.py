"""Stop and Retry."""

from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from macroportal.messages import Problem
from macroportal.projects.models import Role
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish, is_htmx, render_page, with_toast
from runs.models import Run
from runs.services import control, retrying
from runs.views.live import get_run


class RetryForm(forms.Form):
    revisions = forms.ChoiceField(
        label=gettext_lazy("Revisions"),
        widget=forms.RadioSelect,
        initial="original",
        required=False,
        choices=[
            ("original", gettext_lazy("The original ones, as this run used them")),
            ("latest", gettext_lazy("The latest, if the workflow or a macro has been mended")),
        ],
    )
    keep_finished = forms.BooleanField(
        label=gettext_lazy("Keep what finished"),
        required=False,
        help_text=gettext_lazy(
            "Only what did not finish is done. The results may then mix old and new figures, and "
            "the run ends with a warning that lists what it kept."
        ),
    )


@require_POST
def run_stop(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    run = get_run(request, slug, id, Role.EDITOR)
    control.stop(request.user, run)
    if is_htmx(request):
        return with_toast(HttpResponse(status=204), _("The run was told to stop."))
    return finish(request, run.get_absolute_url())


def run_retry(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    """The dialog opens at once, and then asks for its plan, which can take seconds."""
    run = get_run(request, slug, id, Role.EDITOR)
    context = {"project": run.project, "run": run}
    if is_htmx(request) and request.headers.get("HX-Target") == "plan":
        return render_page(request, "runs/retry.html", context | _plan(request, run), "plan")

    def retry(answer: dict[str, Any]) -> HttpResponse:
        latest, keep_finished = answer["revisions"] == "latest", answer["keep_finished"]
        again = retrying.retry(request.user, run, latest=latest, keep_finished=keep_finished)
        return finish(request, again.get_absolute_url())

    question = Question(
        _("Retry “%(name)s”") % {"name": run.name},
        _("Retry"),
        _(
            "A retry leaves what one clean run would leave, with the same values and today’s "
            "sources. It keeps the finished work that is still up to date."
        ),
    )
    return ask(request, question, retry, RetryForm, None, "runs/retry.html", **context)


def _plan(request: HttpRequest, run: Run) -> dict[str, Any]:
    form = RetryForm(request.GET, auto_id="dialog_%s")
    plan = partial(retrying.plan, request.user, run, latest=form["revisions"].value() == "latest")
    try:
        # The reasons for a refusal stay in view beside the plan that gets past them.
        shown = plain = plan()
        if plain and plain.obstacles and not plain.superseded and form["keep_finished"].value():
            shown = plan(keep_finished=True)
    except Problem as problem:
        return {"is_planned": True, "is_refused": True, "problem": problem}
    is_refused = bool(shown and shown.refusal)
    return {
        "is_planned": True,
        "is_refused": is_refused,
        "form": form,
        "plan": shown if is_refused else plain,
        "steps": shown.steps if shown and not shown.superseded else [],
    }

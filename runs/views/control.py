"""Stop and Retry."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from macroportal.projects.models import Role
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish, is_htmx, with_toast
from runs.services import control, retrying
from runs.views.live import get_run


class RetryForm(forms.Form):
    revisions = forms.ChoiceField(
        label=gettext_lazy("Revisions"),
        widget=forms.RadioSelect,
        initial="original",
        choices=[
            ("original", gettext_lazy("The original ones, as this run used them")),
            ("latest", gettext_lazy("The latest, if the workflow or a macro has been mended")),
        ],
    )


@require_POST
def run_stop(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    run = get_run(request, slug, id, Role.EDITOR)
    control.stop(request.user, run)
    if is_htmx(request):
        return with_toast(HttpResponse(status=204), _("The run was told to stop."))
    return finish(request, run.get_absolute_url())


def run_retry(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    run = get_run(request, slug, id, Role.EDITOR)

    def retry(answer: dict[str, Any]) -> HttpResponse:
        again = retrying.retry(request.user, run, latest=answer.get("revisions") == "latest")
        return finish(request, again.get_absolute_url())

    question = Question(
        _("Retry “%(name)s”") % {"name": run.name},
        _("Retry"),
        _(
            "What has succeeded is kept. The rest runs with the same values, on the source tables "
            "as they are now."
        ),
    )
    form = RetryForm if run.workflow else forms.Form
    return ask(request, question, retry, form, project=run.project)

"""What the views that save a revision share: the revision that was shown, and a stale save."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import urlencode

from macroportal.messages import Message, Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.dialogs import Question
from macroportal.web.errors import problems_on
from macroportal.web.responses import finish
from workflows.models import Workflow
from workflows.services.finding import get_workflow
from workflows.services.saving import Stale


@dataclass(frozen=True)
class StaleSave:
    """A save refused because someone else saved first, for `workflows/stale.html`."""

    message: Message
    based_on: int


def find_workflow(request: HttpRequest, slug: str, name: str, role: Role = Role.VIEWER) -> Workflow:
    return get_workflow(get_project(request.user, slug, role), name)


def shown_revision(request: HttpRequest) -> int:
    try:
        return int(request.POST["revision"])
    except (KeyError, ValueError):
        raise Problem("The page did not say which revision it shows. Reload it.") from None


def details_url(workflow: Workflow) -> str:
    listing = reverse("workflow_list", args=[workflow.project.slug])
    return f"{listing}?{urlencode({'selected': workflow.name})}"


def ask_and_save(
    request: HttpRequest,
    workflow: Workflow,
    question: Question,
    save: Callable[[dict[str, Any], int], Workflow],
    success: str,
    form_class: type[forms.Form] = forms.Form,
    initial: dict[str, Any] | None = None,
    template: str = "workflows/question.html",
    **context: Any,
) -> HttpResponse:
    """A dialog that ends in `save(answer, revision shown)`, and goes on to the workflow's details.

    After a stale save it comes back as it was typed, now based on the latest revision.
    """
    posted = request.method == "POST"
    form = form_class(request.POST if posted else None, initial=initial, auto_id="dialog_%s")
    revision, stale = shown_revision(request) if posted else workflow.revision, None
    if form.is_valid():
        with problems_on(form):
            try:
                return finish(request, details_url(save(form.cleaned_data, revision)), success)
            except Stale as problem:
                revision, stale = workflow.revision, StaleSave(problem.message, revision)
    context |= {"project": workflow.project, "workflow": workflow, "form": form}
    return render(
        request, template, {**context, **vars(question), "revision": revision, "stale": stale}
    )

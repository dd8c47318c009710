"""What the views that save a revision share: the revision that was shown, and two dialogs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.http import urlencode

from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.dialogs import Question
from macroportal.web.errors import problems_on
from macroportal.web.responses import finish
from workflows.definition.document import Document
from workflows.definition.merging import Clashing
from workflows.forms.clashes import (
    StaleSave,
    choices_in,
    opened_revision,
    shown_revision,
    stopped_by,
)
from workflows.forms.consent import Unseen, accepted_in, if_accepted
from workflows.models import Workflow
from workflows.services import merged_saving
from workflows.services.finding import get_workflow
from workflows.services.merged_saving import Edit
from workflows.services.saving import Stale


def find_workflow(request: HttpRequest, slug: str, name: str, role: Role = Role.VIEWER) -> Workflow:
    """An open page still reaches its own workflow after that is renamed."""
    project = get_project(request.user, slug, role)
    key = request.POST.get("workflow_id", "")
    if key.isdecimal() and len(key) < 19:
        return get_object_or_404(project.workflows, pk=key)
    return get_workflow(project, name, or_former=True)


def revision_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


def details_url(workflow: Workflow) -> str:
    listing = reverse("workflow_list", args=[workflow.project.slug])
    return f"{listing}?{urlencode({'selected': workflow.name})}"


def ask_and_merge(
    request: HttpRequest,
    workflow: Workflow,
    question: Question,
    change: Callable[[Document, dict[str, Any]], Document],
    success: str,
    form_class: type[forms.Form] = forms.Form,
    initial: dict[str, Any] | None = None,
) -> HttpResponse:
    """A dialog that saves `change(document opened, answer)`, with what others saved meanwhile."""
    data = request.POST if request.method == "POST" else None
    form = form_class(data, initial=initial, auto_id="dialog_%s")
    opened, stale = opened_revision(request, workflow), None
    context = {"project": workflow.project, "workflow": workflow, "form": form, **vars(question)}
    if form.is_valid():
        with problems_on(form):
            document = change(opened.document, form.cleaned_data)
            try:
                edit = Edit(opened, document, choices=choices_in(request))
                save = partial(merged_saving.save, request.user, workflow, edit)
                saved = if_accepted(request.user, workflow, save, accepted_in(request))
                return finish(request, details_url(saved), success)
            except Clashing as clashing:
                stale = stopped_by(clashing, request, workflow, opened.number)
            except Unseen as unseen:
                context |= unseen.context
    context |= {"revision": opened.number, "stale": stale}
    return render(request, "workflows/question.html", context)


def ask_and_save(
    request: HttpRequest,
    workflow: Workflow,
    question: Question,
    save: Callable[[int], Workflow],
    success: str,
    template: str = "workflows/question.html",
    *,
    whole: bool = False,
    **context: Any,
) -> HttpResponse:
    """A dialog that ends in `save(revision shown)`, and goes on to the workflow's details.

    It is for what cannot be merged. After someone else's save it says so and asks again, now about
    the latest revision. Its button posts `opens`, which tries the change to show what it breaks.
    """
    posted, opens = request.method == "POST", "opens" in request.POST
    form = forms.Form(request.POST if posted else None)
    revision = shown_revision(request) if posted and not opens else workflow.revision
    stale = None
    if form.is_valid():
        with suppress(Problem) if opens else problems_on(form), transaction.atomic():
            try:
                change, accepted = partial(save, revision), accepted_in(request)
                saved = if_accepted(request.user, workflow, change, accepted, whole=whole)
                if not opens:
                    return finish(request, details_url(saved), success)
                transaction.set_rollback(True)
            except Stale as problem:
                revision, stale = workflow.revision, StaleSave(problem.message, revision)
            except Unseen as unseen:
                context |= unseen.context
    context |= {"project": workflow.project, "workflow": workflow, "form": form}
    return render(
        request, template, {**context, **vars(question), "revision": revision, "stale": stale}
    )

"""Starting a run, at once or from a dialog that asks for its variables."""

import hashlib
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from macroportal.messages import Problem
from macroportal.projects.models import Role
from macroportal.warehouse.sql.placeholders import Variables
from macroportal.web.errors import add_problem
from macroportal.web.responses import finish, is_htmx
from runs.forms.variables import VariablesForm
from runs.services import starting
from workflows.definition.graph import from_here
from workflows.models import Workflow
from workflows.views.revising import find_workflow

DOUBLE_CLICK = timedelta(seconds=2)


def run_start(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    project = workflow.project
    only = _chosen_steps(request, workflow)
    data = request.POST if request.method == "POST" else None
    form = VariablesForm(workflow, data, _earlier_values(request, workflow))
    changed_only = bool(request.POST.get("changed_only"))
    context = {"project": project, "workflow": workflow, "form": form, "only": only}

    def start() -> HttpResponse:
        run = starting.start(
            request.user,
            workflow,
            form.changes,
            only=only,
            changed_only=changed_only,
            idempotency_key=_idempotency_key(
                workflow, request.user.pk, form.changes, only, changed_only
            ),
        )
        return finish(request, run.get_absolute_url())

    if form.is_valid():
        # A Run button has no dialog for errors, so a `Problem` becomes a toast.
        if is_htmx(request) and request.headers.get("HX-Target") != "dialog":
            return start()
        try:
            return start()
        except starting.Unordered as refusal:
            return render(request, "runs/unordered.html", {**context, "problem": refusal})
        except Problem as problem:
            add_problem(form, problem)
    return render(request, "runs/start.html", {**context, "changed_only": changed_only})


def _earlier_values(request: HttpRequest, workflow: Workflow) -> Variables:
    """Those that the run named by `?like=` was given."""
    if "like" not in request.GET:
        return {}
    try:
        return get_object_or_404(workflow.runs, id=request.GET["like"]).scope.given
    except ValidationError:
        raise Http404 from None


def _chosen_steps(request: HttpRequest, workflow: Workflow) -> list[str] | None:
    if start := request.POST.get("from") or request.GET.get("from"):
        # An unknown name is passed on, so that starting the run reports it.
        return from_here(workflow.document.graph, start) or [start]
    return [n for n in request.POST.getlist("only") or request.GET.getlist("only") if n] or None


def _idempotency_key(workflow: Workflow, *asked: object) -> str:
    """A key that both clicks of a double click share, and that changes soon after the run starts.

    A key rendered in the page would be restored by the Back button, and then start no run.
    """
    settled = workflow.runs.filter(created_at__lt=timezone.now() - DOUBLE_CLICK)
    before = settled.values_list("id", flat=True).first()
    return hashlib.sha256(repr((before, workflow.revision, asked)).encode()).hexdigest()

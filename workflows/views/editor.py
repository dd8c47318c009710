"""The editor: a workflow's steps as a list or on a canvas, with the selected one beside them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from macroportal.messages import Problem
from macroportal.projects.models import Role
from macroportal.web.errors import translated
from macroportal.web.responses import render_page, with_toast
from workflows.definition.document import Document, WorkflowType
from workflows.definition.graph import ancestors
from workflows.definition.order import StepOrder
from workflows.definition.step import Group, Step
from workflows.forms.clashes import opened_revision
from workflows.forms.consent import Unseen, if_accepted
from workflows.models import Workflow
from workflows.services import finding, history, merged_saving
from workflows.services.merged_saving import step_names
from workflows.services.sharing import pinning
from workflows.views.edits import Outcome, for_latest, make_edit
from workflows.views.graph import SYMBOLS, StepState, graph_data
from workflows.views.revising import find_workflow, revision_number

PARTIAL_RUNS = 20


@dataclass(frozen=True)
class Section:
    """A group of the palette."""

    label: str
    symbol: str
    # Each step type's name, label and help.
    types: list[tuple[str, str, str]]


# Back must not show an old revision.
@never_cache
def workflow_editor(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """`?step=` selects a step, and `?view=list` shows a graph as a list.

    An open page sends the `?revision=` in which the step has that name. It looks out for runs by
    sending the one that it shows as `?shown_run=`.
    """
    workflow = find_workflow(request, slug, name)
    if "shown_run" in request.GET and request.GET["shown_run"] == _state_of(_last_run(workflow)):
        return HttpResponse(status=204)
    selected = request.GET.get("step", "")
    if (number := revision_number(request.GET.get("revision", ""))) is not None:
        selected = step_names(workflow, merged_saving.opened(workflow, number)).get(selected, "")
    context = _context(request, workflow, selected)
    return render_page(request, "workflows/editor.html", context, "inspector", "editor")


def workflow_edit(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """Make one `edit`, and draw the editor again. The query string is that of the editor."""
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    if request.method != "POST":
        return redirect(workflow)
    opened = opened_revision(request, workflow)
    edit, accepted = request.POST.get("edit", ""), ""
    if edit.startswith("accept/"):
        accepted, _slash, edit = edit.removeprefix("accept/").partition("/")
    asked: dict[str, Any] = {}
    try:
        make = partial(make_edit, request, workflow, opened, edit)
        is_layout = edit.partition("/")[0] in ("move", "tidy")
        outcome = make() if is_layout else if_accepted(request.user, workflow, make, accepted)
    except Unseen as unseen:
        outcome, asked = Outcome(workflow), unseen.context
        asked["unseen_edit"] = for_latest(edit, workflow, opened)
    except Problem as problem:
        outcome = Outcome(workflow, error=problem.message)
    workflow, selected = outcome.workflow, request.GET.get("step", "")
    selected = outcome.added or step_names(workflow, opened).get(selected, selected)
    context = _context(request, workflow, selected)
    context |= {"stale": outcome.stale, "refused_edit": outcome.refused_edit, **asked}
    response = render(request, "workflows/editor.html#editor", context)
    if said := outcome.error or outcome.note:
        return with_toast(response, translated(said), "error" if outcome.error else "success")
    return response


def _context(request: HttpRequest, workflow: Workflow, selected: str) -> dict[str, Any]:
    document = workflow.document
    is_graph = document.type is not WorkflowType.STANDARD
    view = {"view": "list"} if is_graph and request.GET.get("view") == "list" else {}
    warnings: dict[str, list[str]] = {name: [] for name in document.steps_by_name}
    for found in finding.warnings(workflow):
        warnings[found.step].append(translated(found.message))
    unordered = _unordered(workflow) if any(warnings.values()) else {}
    last_run = _last_run(workflow)
    results = _results(workflow, last_run) if last_run else {}
    states = {
        name: StepState(
            *results.get(name, ("", None)),
            f"?{urlencode(view | {'step': name})}",
            own,
            sorted(unordered.get(name, ())),
        )
        for name, own in warnings.items()
    }
    graph = graph_data(document, states)
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "document": document,
        "editable": workflow.project.can_edit,
        "is_graph": is_graph,
        "on_canvas": is_graph and not view,
        "graph": graph,
        "warned": [node for node in graph if node.shown.warnings],
        "upgrades": pinning.upgrades(workflow),
        "last_run": last_run,
        "last_run_state": _state_of(last_run),
        "undo": history.next_change(request.user, workflow, redo=False),
        "redo": history.next_change(request.user, workflow, redo=True),
        "palette": _palette(document),
        "selected": next((node for node in graph if node.step.name == selected), None),
    }
    return context | (_neighbours(document, selected) if is_graph and context["selected"] else {})


def _runs(workflow: Workflow) -> Any:
    """Not those of a macro's tests, nor those from when it was of the other type."""
    return workflow.runs.filter(kind="test" if workflow.is_macro else "workflow")


def _last_run(workflow: Workflow) -> Any:
    return _runs(workflow).only("workflow", "state", "created_at").first()


def _state_of(run: Any) -> str:
    return f"{run.id} {run.state}" if run else ""


def _unordered(workflow: Workflow) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for race in StepOrder(
        workflow.document, finding.library_of(workflow.project, workflow)
    ).races():
        found.setdefault(race.step, set()).add(race.writer)
    return found


def _results(workflow: Workflow, run: Any) -> dict[str, tuple[str, int | None]]:
    """Each step's state and rows. Those of a macro are kept in the call that its test run made."""
    if workflow.is_macro:
        steps = run.calls.filter(parent=None).values_list("detail__steps", flat=True).first()
    else:
        steps = [step for one in reversed(_since_full_run(workflow)) for step in _steps_of(one)]
    return {step["name"]: (step["state"], step["rows"]) for step in steps or []}


def _since_full_run(workflow: Workflow) -> list[Any]:
    """Newest first. A run of some steps leaves the results of the others as they were."""
    runs = []
    for run in _runs(workflow).only("workflow", "only")[:PARTIAL_RUNS]:
        runs.append(run)
        if run.only is None:
            break
    return runs


def _steps_of(run: Any) -> Any:
    chosen = {} if run.only is None else {"name__in": run.only}
    return run.steps.filter(depth=0, **chosen).values("name", "state", "rows")


def _neighbours(document: Document, name: str) -> dict[str, list[str]]:
    """The steps that wait for this one, and those that it could wait for without a cycle."""
    graph, before = document.graph, ancestors(document.graph)
    return {
        "followers": [other for other in graph if name in graph[other]],
        "candidates": [n for n in graph if n not in (name, *graph[name]) and name not in before[n]],
    }


def _palette(document: Document) -> list[Section]:
    allowed = {n: kind for n, kind in Step.types.items() if not (document.is_macro and kind.effect)}
    return [
        Section(_(group.value), SYMBOLS[group], sorted(types, key=lambda entry: entry[1]))
        for group in Group
        if (types := [(n, _(k.label), _(k.help)) for n, k in allowed.items() if k.group is group])
    ]

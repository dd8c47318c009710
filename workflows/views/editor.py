"""The editor: a workflow's steps as a list or on a canvas, with the selected one beside them."""

from dataclasses import dataclass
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
from workflows.definition.order import Order
from workflows.definition.step import Group, Step
from workflows.models import Workflow
from workflows.services import editing, finding, saving
from workflows.views.graph import SYMBOLS, StepState, graph_data
from workflows.views.revising import StaleSave, find_workflow, shown_revision


@dataclass(frozen=True)
class Section:
    """A group of the palette."""

    label: str
    symbol: str
    # Each step type's name, label and help.
    types: list[tuple[str, str, str]]


# Back must not show an old revision, on which every edit would be refused.
@never_cache
def workflow_editor(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """`?step=` selects a step, and `?view=list` shows a graph as a list."""
    context = _context(request, find_workflow(request, slug, name), request.GET.get("step", ""))
    return render_page(request, "workflows/editor.html", context, "inspector", "editor")


def workflow_edit(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """Make one `edit`, and draw the editor again. The query string is that of the editor."""
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    if request.method != "POST":
        return redirect(workflow)
    edit, shown = request.POST.get("edit", ""), shown_revision(request)
    selected, error = request.GET.get("step", ""), None
    outcome: dict[str, Any] = {}
    try:
        old, new = workflow.document, _edited(workflow, edit)
        workflow = saving.update(request.user, workflow, new, shown)
    except saving.Stale as problem:
        outcome = {"stale": StaleSave(problem.message, shown), "refused_edit": edit}
    except Problem as problem:
        error = translated(problem.message)
    else:
        outcome = {"undo": shown} if workflow.revision != shown else {}
        selected = min(new.steps_by_name.keys() - old.steps_by_name.keys(), default=selected)
    context = _context(request, workflow, selected) | outcome
    response = render(request, "workflows/editor.html#editor", context)
    return with_toast(response, error, "error") if error else response


def _edited(workflow: Workflow, edit: str) -> Document:
    """An edit is written `verb/argument/…`. Step names never contain a slash."""
    document = workflow.document
    try:
        match edit.split("/"):
            case ["connect", before, name]:
                return editing.connect(document, before, name)
            case ["disconnect", before, name]:
                return editing.disconnect(document, before, name)
            case ["disable" | "enable" as verb, name]:
                return editing.set_disabled(document, name, verb == "disable")
            case ["duplicate", name]:
                return editing.duplicate(document, name)
            case ["delete", name]:
                return editing.delete(document, name)
            case ["up" | "down" as verb, name]:
                return editing.shift(document, name, -1 if verb == "up" else 1)
            case ["reorder", name, index]:
                return editing.reorder(document, name, int(index))
            case ["move", name, x, y]:
                return editing.move(document, name, int(x), int(y))
            case ["tidy"]:
                return editing.tidy(document)
            case ["restore", number]:
                if revision := workflow.revisions.filter(number=int(number)).first():
                    return revision.document.changed(name=workflow.name)
    except ValueError:
        pass
    raise Problem("The editor does not know that change. Reload the page.")


def _context(request: HttpRequest, workflow: Workflow, selected: str) -> dict[str, Any]:
    document = workflow.document
    is_graph = document.type is not WorkflowType.STANDARD
    view = {"view": "list"} if is_graph and request.GET.get("view") == "list" else {}
    warnings: dict[str, list[str]] = {name: [] for name in document.steps_by_name}
    for found in finding.warnings(workflow):
        warnings[found.step].append(translated(found.message))
    unordered = _unordered(workflow) if any(warnings.values()) else {}
    last_run = workflow.runs.only("workflow", "state", "created_at").first()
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
        "last_run": last_run,
        "palette": _palette(document),
        "selected": next((node for node in graph if node.step.name == selected), None),
    }
    return context | (_neighbours(document, selected) if is_graph and context["selected"] else {})


def _unordered(workflow: Workflow) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for race in Order(workflow.document, finding.library_of(workflow.project, workflow)).races():
        found.setdefault(race.step, set()).add(race.writer)
    return found


def _results(workflow: Workflow, run: Any) -> dict[str, tuple[str, int | None]]:
    """Each step's state and rows. Those of a macro are kept in the call that its test run made."""
    if workflow.is_macro:
        steps = run.calls.filter(parent=None).values_list("detail__steps", flat=True).first()
    else:
        steps = run.steps.filter(depth=0).values("name", "state", "rows")
    return {step["name"]: (step["state"], step["rows"]) for step in steps or []}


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

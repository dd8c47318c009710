"""The page of one run."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.web.listing import page_of, search_text
from macroportal.web.templatetags.web import message
from runs import health
from runs.models import NOTEWORTHY, Run, State, StepRun
from runs.views import fan_outs, steps
from runs.views.live import get_run, render_live
from runs.views.timeline import timeline
from runs.views.upload import after_upload
from workflows.definition.calling import FanOut
from workflows.definition.step import Step
from workflows.views.graph import Node, StepState, graph_data

CALLS_PER_PAGE = 25
MAX_WARNED = 20
MAX_FAN_OUTS = 12
# Most runs are short, so the page polls more often during a run's first seconds.
FAST_POLLING = timedelta(seconds=5)


@dataclass(frozen=True)
class Setting:
    name: str
    value: Cell
    source: str


def run_detail(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    run = get_run(request, slug, id)
    if run.kind == Run.Kind.UPLOAD and run.state == State.SUCCEEDED and "then" in request.GET:
        return after_upload(request, run)
    own = {step.name: step for step in run.steps.filter(depth=0)}
    records = [own[step.name] for step in run.document.ordered_steps]
    calls = steps.single_calls(run, records)
    # A step's failure is a warning where the run went on regardless.
    noteworthy = Q(detail__has_key="warnings") if run.error else NOTEWORTHY
    warned = list(run.steps.filter(noteworthy).order_by("depth", "started_at")[: MAX_WARNED + 1])
    tries = Run.objects.filter(lineage=run.lineage).defer(*Run.LARGE_FIELDS)
    context = {
        "steps": [steps.of_run(step, calls) for step in records],
        "graph": _graph(run, records),
        "warned": warned[:MAX_WARNED],
        "more_warned": len(warned) > MAX_WARNED,
        "tables": sorted({name for s in records for name in s.detail.get("tables", ())}),
        "documents": sorted({path for s in records for path in s.detail.get("documents", ())}),
        "variables": _variables(run),
        "tries": list(tries)[::-1],
        "eager": timezone.now() - run.created_at < FAST_POLLING,
        **_fan_outs(request, run),
        **(_waiting(run) if run.state == State.QUEUED else {}),
    }
    if run.kind == Run.Kind.TEST and calls:
        context |= {"call": calls[-1], "steps": steps.of_call(calls[-1])}
    return render_live(request, run, "runs/detail.html", context)


def _graph(run: Run, records: list[StepRun]) -> list[Node]:
    states = {
        step.name: StepState(
            step.state,
            step.rows,
            f"#step-{step.id.hex}",
            [message(warning) for warning in step.detail.get("warnings", ())],
            is_kept=step.detail.get("reused", False),
        )
        for step in records
    }
    return graph_data(run.document, states) if len(records) > 1 and not run.is_test else []


def _variables(run: Run) -> list[Setting]:
    if run.kind == Run.Kind.UPLOAD:
        return []
    scope, sources = (
        run.scope,
        {"given": _("this run"), "stored": _("workflow"), "project": _("project")},
    )
    return [
        Setting(name, read_cell(value.type, value.text), label)
        for source, label in sources.items()
        for name, value in scope.items()
        if scope.source(name) == source
    ]


def _fan_outs(request: HttpRequest, run: Run) -> dict[str, Any]:
    """One fan-out is shown in full: the requested one, or else the most urgent."""
    asked = Q(path=request.GET.get("step", "").replace("\0", ""))
    urgency = [asked, Q(state=State.RUNNING), Q(state=State.FAILED)]
    order = [ExpressionWrapper(test, BooleanField()).desc() for test in urgency]
    kinds = [name for name, kind in Step.types.items() if issubclass(kind, FanOut)]
    found = run.steps.filter(type__in=kinds, detail__calls_total__gt=0)
    # A loop has a fan-out in each of its turns.
    begun = list(found.order_by(*order, "depth", "started_at")[:MAX_FAN_OUTS])
    if not begun:
        return {}
    step = begun[0]
    progress = fan_outs.progress(step)
    calls = fan_outs.chosen_calls(step, request.GET.get("state", ""), search_text(request))
    return {
        "fan_outs": sorted(begun, key=lambda other: other.started_at or run.created_at),
        "progress": progress,
        "timeline": timeline(progress.spans),
        "page": page_of(request, calls, CALLS_PER_PAGE),
    }


def _waiting(run: Run) -> dict[str, Any]:
    ahead = run.project.runs.filter(
        Q(state=State.RUNNING) | Q(state=State.QUEUED, created_at__lt=run.created_at),
        occupies__overlap=run.occupies,
    )
    return {"ahead": ahead.exclude(id=run.id).first(), "health": health.summary()}

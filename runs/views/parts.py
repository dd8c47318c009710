"""The pages of one call, and of the steps under a sub-workflow or a loop."""

from uuid import UUID

from django.db.models import Func, IntegerField, QuerySet
from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from macroportal.web.listing import page_of
from runs.models import NOTEWORTHY, Run, StepRun
from runs.views import steps
from runs.views.live import get_run, render_live
from workflows.definition.calling import Loop
from workflows.definition.step import Step


def run_call(request: HttpRequest, slug: str, id: UUID, call_id: UUID) -> HttpResponse:
    run = get_run(request, slug, id)
    call = get_object_or_404(run.calls, id=call_id)
    # A shared macro may have the name of one of the project's own.
    is_shared = any(callee["name"].endswith(f"/{call.macro}") for callee in run.callees)
    context = {
        "call": call,
        "steps": steps.of_call(call),
        "macro": None if is_shared else run.project.workflows.filter(name=call.macro).first(),
    }
    return render_live(request, run, "runs/call.html", context)


def run_step(request: HttpRequest, slug: str, id: UUID, step_id: UUID) -> HttpResponse:
    run = get_run(request, slug, id)
    step = get_object_or_404(run.steps, id=step_id)
    inner = _steps_under(run, step)
    page = page_of(request, inner.filter(NOTEWORTHY) if "troubled" in request.GET else inner)
    calls = steps.single_calls(run, [step, *page])
    context = {
        "step": step,
        "own": [steps.of_run(step, calls)],
        "page": page,
        "steps": [steps.of_run(record, calls) for record in page],
    }
    return render_live(request, run, "runs/step.html", context)


def _steps_under(run: Run, step: StepRun) -> QuerySet[StepRun]:
    prefix = f"{step.path}/"
    inner = run.steps.filter(depth=step.depth + 1, path__startswith=prefix)
    if not issubclass(Step.types.get(step.type, Step), Loop):
        return inner
    turn = Func(
        Substr("path", len(prefix) + 1),
        template="split_part(%(expressions)s, '/', 1)::integer",
        output_field=IntegerField(),
    )
    return inner.annotate(turn=turn).order_by("turn", "position")

"""The rows under the step that is selected in the editor."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from macroportal.messages import Problem
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.sql.placeholders import could_be
from macroportal.web.responses import is_htmx
from runs.models import StepRun
from runs.services import step_results
from runs.services.previews import latest_test_run
from runs.templatetags.runs import typed_rows
from workflows.definition.step import Step
from workflows.models import Workflow
from workflows.views.revising import find_workflow

ROWS_SHOWN = 20


@never_cache
def step_rows(request: HttpRequest, slug: str, name: str, step: str) -> HttpResponse:
    """`?table=` chooses among the step's tables."""
    workflow = find_workflow(request, slug, name)
    if not (selected := workflow.document.steps_by_name.get(step)):
        raise Http404
    if not is_htmx(request):
        return redirect(reverse("workflow_editor", args=[slug, name], query={"step": step}))
    context = {"project": workflow.project, "workflow": workflow, "step": selected}
    find = _in_test_run if workflow.is_macro else _in_project
    return render(request, "runs/step_rows.html", context | find(request, workflow, selected))


def _in_project(request: HttpRequest, workflow: Workflow, step: Step) -> dict[str, Any]:
    record = step_results.last_record(workflow, step)
    tables = step_results.tables_of(step, record)
    if not tables:
        return _found_by(record)
    name = _chosen(request, tables)
    shown: dict[str, Any] = {"tables": tables, "name": name}
    try:
        with sessions.reading(workflow.project.database) as session:
            if (table := grid.open_table(session, name)) is None:
                return shown | {"is_gone": record and name in record.detail.get("tables", ())}
            rows = grid.rows(session, table, grid.GridQuery(), ROWS_SHOWN, 0)
            if len(rows) < ROWS_SHOWN or table.is_quick_to_count:
                count: grid.Count | None = grid.Count(grid.count(session, table), exact=True)
            else:
                count = grid.estimated_count(table, grid.GridQuery())
            return shown | {
                "columns": [column.name for column in table.columns],
                "rows": rows,
                "count": count,
                "standing": step_results.standing(workflow, step, name, session),
                "record": record,
            }
    except Problem as problem:
        return shown | {"problem": problem.message}


def _found_by(record: StepRun | None) -> dict[str, Any]:
    """The rows that a step with no table, such as a check, last found."""
    if not (record and (sample := record.detail.get("sample"))):
        return {}
    rows = typed_rows(sample, record.detail.get("sample_types"))
    return {"columns": sample["columns"], "rows": rows, "record": record}


def _in_test_run(request: HttpRequest, macro: Workflow, step: Step) -> dict[str, Any]:
    run = latest_test_run(macro)
    call = run.calls.filter(parent=None).first() if run else None
    samples = {s["name"]: s for s in call.detail.get("samples", [])} if call else {}
    tables = [name for name in samples if any(could_be(own, name) for own in step.writes)]
    if not (call and tables):
        return {}
    name = _chosen(request, tables)
    sample = samples[name]
    return {
        "tables": tables,
        "name": name,
        "columns": sample["columns"],
        "rows": typed_rows(sample, sample.get("types")),
        "count": grid.Count(sample["row_count"], exact=True),
        "standing": step_results.standing_in_test(macro, step, name, call),
        "test_run": run,
    }


def _chosen(request: HttpRequest, tables: list[str]) -> str:
    return asked if (asked := request.GET.get("table", "")) in tables else tables[0]

"""Correcting the records after a crash, and clearing what runs leave behind."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now

from macroportal.messages import Message
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.sessions import connected
from runs.engine.reuse.work import CALL, STEP, Work
from runs.engine.run.environment import ledger_of
from runs.engine.run.exports import release
from runs.engine.run.records import NAMES_KEPT
from runs.models import Call, Run, State, StepRun

SILENCE = timedelta(seconds=30)
SILENCE_IF_DISCONNECTED = timedelta(seconds=3)
WORKER_DIED = Message(
    "The worker that was running this stopped answering: it was killed, or lost its machine or "
    "its database. What had finished is kept. Retry the run to go on from there."
)


def silent() -> Q:
    connections = RawSQL("select pid from pg_stat_activity", [])
    gone = Q(heartbeat_at__lt=Now() - SILENCE_IF_DISCONNECTED) & ~Q(backend_pid__in=connections)
    return Q(state=State.RUNNING) & (gone | Q(heartbeat_at__lt=Now() - SILENCE))


def reconcile(run: Run) -> None:
    """Let the ledger correct the records of a run that ended badly, and drop its staged copies."""
    ledger = ledger_of(run)
    with connected(run.project.database) as session:
        ledger.end_sessions(session)
        works = [w for w in map(Work.from_json, ledger.records(session)) if w.run == run.id.hex]
        ledger.drop_stages(session)
    for work in works if not run.is_test else ():
        release(Documents(run.project), work.result.get("files", {}))
    _correct_steps(run, {work.path: work.result for work in works if work.unit == STEP})
    correct_calls(run, [work for work in works if work.unit.startswith(CALL)])
    _list_written(run, works)
    Run.objects.filter(id=run.id).update(needs_reconciling=False)


def _correct_steps(run: Run, results: dict[str, Mapping[str, Any]]) -> None:
    for step in run.steps.exclude(state=State.SUCCEEDED):
        if done := results.get(step.path):
            step.state, step.rows, step.error = done["state"], done["rows"], None
            step.save()
            own = run.calls.filter(id__in=done["calls"])
            own.update(state=State.SUCCEEDED, rows=step.rows, error=None)


def _list_written(run: Run, works: list[Work]) -> None:
    """What the run's own steps wrote before they were cut short."""
    steps = list(run.steps.filter(depth=0))
    for step in steps:
        own = [work for work in works if work.path.partition("/")[0] == step.path]
        for kind, key in (("table", "tables"), ("document", "documents")):
            if names := {name for work in own for name in work.names_written(kind)}:
                step.detail[key] = sorted(names.union(step.detail.get(key, ())))[:NAMES_KEPT]
    StepRun.objects.bulk_update(steps, ["detail"])


def correct_calls(run: Run, works: list[Work]) -> None:
    """These calls are committed, though their worker may have died before it said so."""
    recorded = set(run.calls.filter(state=State.SUCCEEDED).values_list("id", flat=True))
    Call.objects.bulk_create(
        (
            Call(id=work.id, run=run, path=work.path, state=State.SUCCEEDED, **work.result["call"])
            for work in works
            if UUID(work.id) not in recorded
        ),
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["state", "error", "rows"],
    )


def clear_leftovers(run: Run) -> None:
    """Drop what was kept for a retry of this run and of those before it."""
    retryable = Run.objects.filter(workflow=run.workflow_id, has_leftovers=True).order_by()
    did_all = run.state == State.SUCCEEDED and not run.changed_only and run.only is None
    with connected(run.project.database) as session:
        lineages = set(retryable.values_list("lineage", flat=True)) if run.workflow_id else set()
        ledger_of(run).close(session, lineages, did_all=did_all)
    documents = Documents(run.project)
    documents.discard_group(run.lineage.hex)
    for token in run.uploads.values():
        documents.discard(token)
    Run.objects.filter(lineage=run.lineage).update(has_leftovers=False)

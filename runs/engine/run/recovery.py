"""Correcting the records after a crash, and clearing what runs leave behind."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now

from macroportal.messages import Message
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.sessions import connected
from macroportal.warehouse.ledger.entries import CALL, STEP, Ledger
from runs.models import Call, Run, State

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
    ledger = Ledger(run.lineage, run.id)
    recorded = set(run.calls.filter(state=State.SUCCEEDED).values_list("id", flat=True))
    with connected(run.project.database) as session:
        ledger.end_sessions(session)
        for step in run.steps.exclude(state=State.SUCCEEDED):
            done = ledger.read(session, step.path, STEP).get("done")
            if done and done["run"] == run.id.hex:
                _release(run, done)
                step.state, step.rows, step.error = done["state"], done["rows"], None
                step.save()
                own = run.calls.filter(id__in=done["calls"])
                own.update(state=State.SUCCEEDED, rows=step.rows, error=None)
            calls = []
            for index, mark in ledger.read(session, step.path, CALL).items():
                call = Call(path=step.path, index=index, state=State.SUCCEEDED, **mark["call"])
                if (
                    mark["call"]["run_id"] == run.id.hex
                    and UUID(mark["call"]["id"]) not in recorded
                ):
                    _release(run, mark)
                    calls.append(call)
            Call.objects.bulk_create(
                calls,
                update_conflicts=True,
                unique_fields=["id"],
                update_fields=["state", "error", "rows"],
            )
        ledger.drop_stages(session)
    Run.objects.filter(id=run.id).update(needs_reconciling=False)


def _release(run: Run, mark: dict[str, Any]) -> None:
    for path, token in mark["files"].items() if run.kind != Run.Kind.TEST else ():
        Documents(run.project).release(token, path)


def clear_leftovers(run: Run) -> None:
    """Drop what was kept for a retry of this run and of those before it."""
    with connected(run.project.database) as session:
        Ledger(run.lineage, run.id).forget(session)
    documents = Documents(run.project)
    documents.discard_group(run.lineage.hex)
    for token in run.uploads.values():
        documents.discard(token)
    Run.objects.filter(lineage=run.lineage).update(has_leftovers=False)

"""A run's changes of state. Each is a conditional UPDATE, so none can happen twice."""

from uuid import UUID

from django.db import connection, transaction
from django.db.models import Exists, Func, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from macroportal.messages import Message
from runs import queue
from runs.engine.run.records import CALL_LOST, this_worker
from runs.models import Run, State
from runs.models.run import ACTIVE

EXECUTE_TASK = "runs.engine.tasks.execute"
# Tells waiting requests that a run has ended; the payload is its id.
ENDED_CHANNEL = "macroportal_run_ended"


def send(run: UUID) -> None:
    queue.enqueue(EXECUTE_TASK, str(run), key=str(run))


def startable() -> QuerySet[Run]:
    """Queued runs that share no ordinary workflow with a running one, or one queued earlier."""
    ahead = Run.objects.filter(
        Q(state=State.RUNNING) | Q(state=State.QUEUED, created_at__lt=OuterRef("created_at")),
        project=OuterRef("project"),
        occupies__overlap=OuterRef("occupies"),
    )
    return Run.objects.filter(~Exists(ahead), state=State.QUEUED)


def claim(run_id: UUID) -> Run | None:
    """None where it must wait for another run, or another worker has claimed it."""
    run = Run.objects.select_related("project__server").filter(id=run_id).first()
    if run is None:
        return None
    with transaction.atomic():
        _lock_runs(run)
        claimed = (
            startable()
            .filter(id=run_id)
            .update(
                state=State.RUNNING,
                started_at=timezone.now(),
                **_alive(),
                worker=this_worker(),
            )
        )
    return run if claimed else None


def beat(run: Run) -> bool:
    """Show that its worker is alive. Says whether the run is to go on."""
    running = Run.objects.filter(id=run.id, state=State.RUNNING)
    return bool(running.update(**_alive())) and is_wanted(run)


def _alive() -> dict[str, Func]:
    return {"heartbeat_at": Now(), "backend_pid": Func(function="pg_backend_pid")}


def is_wanted(run: Run) -> bool:
    return Run.objects.filter(id=run.id, state=State.RUNNING, stop_requested_at=None).exists()


def end(
    run: Run, state: State, error: Message | None, condition: Q, *, reconciled: bool = False
) -> bool:
    """End a run if it meets the condition, with whatever it left open, and start the next."""
    ending = {"state": state.value, "ended_at": timezone.now(), "error": error and error.to_json()}
    with transaction.atomic():
        _lock_runs(run)
        if not Run.objects.filter(condition, id=run.id).update(
            **ending, needs_reconciling=not reconciled, results=run.results, warnings=run.warnings
        ):
            return False
        if state is State.SUCCEEDED:
            # The run may have gone past a fan-out that lost one of its other workers.
            lost = ending | {"state": State.FAILED.value, "error": CALL_LOST.to_json()}
            run.calls.filter(state__in=ACTIVE).update(**lost)
        else:
            run.steps.filter(state=State.QUEUED).update(state=State.SKIPPED)
            run.steps.filter(state=State.RUNNING).update(**ending)
            run.calls.filter(state__in=ACTIVE).update(**ending)
        with connection.cursor() as cursor:
            cursor.execute(
                "select pg_notify(%s, %s), "
                "exists (select from runs_run where project_id = %s and state = 'queued')",
                [ENDED_CHANNEL, str(run.id), run.project_id],
            )
            _, has_queue = cursor.fetchone()
        if has_queue:
            waiting = startable().filter(project=run.project_id, occupies__overlap=run.occupies)
            for follower in waiting.values_list("id", flat=True):
                send(follower)
        run.state = state
    return True


def _lock_runs(run: Run) -> None:
    """Starts and ends in one project happen one at a time, so each sees the others' result."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtext('runs'), %s)", [run.project_id])

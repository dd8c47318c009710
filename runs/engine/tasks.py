"""What the django-q2 workers are asked to do."""

from contextlib import suppress
from functools import partial
from uuid import UUID

from django.db.models import Q

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.stopping import Interrupted
from runs.engine.fan_out.joining import join_fan_out
from runs.engine.passes import run_passes
from runs.engine.run import lifecycle, recovery
from runs.engine.run.environment import Environment
from runs.engine.run.heartbeat import persistently, supervise
from runs.engine.step import message_of
from runs.engine.testing.verdicts import AskedTests
from runs.models import Run, State


def execute(run_id: str) -> None:
    run = lifecycle.claim(UUID(run_id))
    if run is None:
        return
    environment = Environment(run)
    tests = AskedTests(environment)
    work = tests.run if run.kind == Run.Kind.TESTS else partial(run_passes, environment)
    exception = supervise(environment, work, lambda: lifecycle.beat(run), guards_disk=True)

    def finish() -> None:
        environment.record_writer.write_last()
        tests.keep_verdict()
        state, error = _ending(run, exception)
        if environment.shared_calls:
            recovery.correct_calls(run, environment.shared_calls)
        reconciled = state is State.SUCCEEDED
        if not reconciled:
            # Where the project's database is down, housekeeping does it later.
            with suppress(Problem):
                recovery.reconcile(run)
                reconciled = True
        lifecycle.end(run, state, error, Q(state=State.RUNNING), reconciled=reconciled)

    persistently(finish)
    if run.state == State.SUCCEEDED or run.is_test:
        # Should this fail, housekeeping does it later.
        with suppress(Problem):
            recovery.clear_leftovers(run)


def join(run_id: str, key: str, invitation: str) -> None:
    """Help with a fan-out. Its leader reports whatever goes wrong with the calls."""
    run = (
        Run.objects.select_related("project__server").filter(id=run_id, state=State.RUNNING).first()
    )
    if run is None:
        return
    environment = Environment(run)
    exception = supervise(
        environment,
        lambda: join_fan_out(environment, key, invitation),
        lambda: lifecycle.is_wanted(run),
    )
    persistently(environment.record_writer.flush)
    if exception and not isinstance(exception, Problem | Interrupted):
        raise exception


def _ending(run: Run, exception: BaseException | None) -> tuple[State, Message | None]:
    if exception is None:
        return State.SUCCEEDED, None
    if isinstance(exception, Exception) and not isinstance(exception, Interrupted):
        return State.FAILED, message_of(exception)
    if Run.objects.filter(id=run.id, stop_requested_at=None).exists():
        return State.FAILED, Message("The worker lost touch with the database. Retry the run.")
    return State.STOPPED, None

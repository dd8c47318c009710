"""A running step says which table it waits for, and which run is using it."""

import json
import time
from concurrent.futures import Executor, Future
from contextlib import suppress

from django.db.models.expressions import RawSQL

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.sessions import connected
from macroportal.warehouse.connection.waits import waits
from runs.engine.run.environment import Environment, ledger_of
from runs.models import Run, State

LOOK_EVERY_SECONDS = 1.0
TABLES_NAMED = 3


class WaitReporter:
    """It looks from another thread, so a database that does not answer delays no heartbeat."""

    def __init__(self, environment: Environment, threads: Executor) -> None:
        self._environment = environment
        self._threads = threads
        self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
        self._look: Future[Message | None] | None = None
        self._has_said = False

    def report(self) -> None:
        if self._look and self._look.done():
            reason, self._look = self._look.result(), None
            if reason or self._has_said:
                self._say(reason)
        elif not self._look and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
            running = Run.objects.filter(project=self._environment.run.project_id)
            runs = running.filter(state=State.RUNNING).only("name", "lineage", "workflow", "kind")
            self._look = self._threads.submit(self._reason, list(runs))

    def _reason(self, runs: list[Run]) -> Message | None:
        environment = self._environment
        with suppress(Problem), connected(environment.database) as session:
            for wait in waits(session, environment.sessions):
                users = [run for run in runs if ledger_of(run).pids(session) & set(wait.pids)]
                others = [run.name for run in users if run != environment.run]
                # A run's calls wait for each other in the ordinary way.
                if others or not users:
                    return _worded(wait.tables, others)
        return None

    def _say(self, reason: Message | None) -> None:
        added = json.dumps({"waiting_for": reason.to_json()} if reason else {})
        detail = RawSQL("(detail - 'waiting_for') || %s::jsonb", [added])
        self._environment.run.steps.filter(state=State.RUNNING).update(detail=detail)
        self._has_said = bool(reason)


def _worded(tables: list[str], runs: list[str]) -> Message:
    user = (
        Message("the run “%(name)s”", name=runs[0])
        if runs
        else Message("a page, a download or a backup")
    )
    if not tables:
        return Message("It waits for %(user)s to end.", user=user)
    name = "”, “".join(tables[:TABLES_NAMED])
    return Message("It waits for “%(name)s”, which %(user)s is using.", name=name, user=user)

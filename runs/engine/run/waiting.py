"""A running step says which table it waits for, and which run is using it."""

import json
import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from uuid import UUID

from django.db.models.expressions import RawSQL

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.sessions import connected
from macroportal.warehouse.connection.waits import Wait, waits
from runs.engine.run.environment import Environment, ledger_of
from runs.models import Run, State, StepRun

LOOK_EVERY_SECONDS = 1.0
TABLES_NAMED = 3


class WaitReporter:
    """It looks from another thread, so a database that does not answer delays no heartbeat."""

    def __init__(self, environment: Environment, threads: Executor) -> None:
        self._environment = environment
        self._threads = threads
        self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
        self._look: Future[dict[UUID, Message]] | None = None
        self._waiting: set[UUID] = set()

    def report(self) -> None:
        if self._look and self._look.done():
            reasons, self._look = self._look.result(), None
            for step in self._waiting | reasons.keys():
                self._say(step, reasons.get(step))
            self._waiting = set(reasons)
        elif not self._look and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
            running = Run.objects.filter(project=self._environment.run.project_id)
            runs = running.filter(state=State.RUNNING).only("name", "lineage", "workflow", "kind")
            self._look = self._threads.submit(self._reasons, list(runs))

    def _reasons(self, runs: list[Run]) -> dict[UUID, Message]:
        """By the id of the step's record."""
        reasons: dict[UUID, Message] = {}
        with suppress(Problem), connected(self._environment.database) as session:
            found = waits(session, self._environment.sessions)
            pids = {run: ledger_of(run).pids(session) for run in runs if found}
            for wait in found:
                if user := self._user(wait, [run for run in runs if pids[run] & set(wait.pids)]):
                    reasons |= dict.fromkeys(wait.session.stop.steps, _worded(wait.tables, user))
        return reasons

    def _user(self, wait: Wait, runs: list[Run]) -> Message | None:
        """None where one call of a step waits for another, which is no news."""
        if not runs:
            return Message("a page, a download or a backup")
        for run in runs:
            if run != self._environment.run:
                return Message("the run “%(name)s”", name=run.name)
        for session in self._environment.sessions:
            if session.pid in wait.pids and not session.stop.steps & wait.session.stop.steps:
                return Message("another step of this run")
        return None

    def _say(self, step: UUID, reason: Message | None) -> None:
        added = json.dumps({"waiting_for": reason.to_json()} if reason else {})
        detail = RawSQL("(detail - 'waiting_for') || %s::jsonb", [added])
        StepRun.objects.filter(id=step, state=State.RUNNING).update(detail=detail)


def _worded(tables: list[str], user: Message) -> Message:
    if not tables:
        return Message("It waits for %(user)s to end.", user=user)
    name = "”, “".join(tables[:TABLES_NAMED])
    return Message("It waits for “%(name)s”, which %(user)s is using.", name=name, user=user)

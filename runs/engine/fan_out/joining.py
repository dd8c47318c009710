"""Idle workers, on any host, join a running fan-out."""

import math
import time
from dataclasses import asdict

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.waiting import WaitingArea
from runs import queue
from runs.engine.fan_out.calls import CallThread, PendingCalls
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.staging.stage import Stage
from runs.engine.fan_out.worker import FanOutWorker, Status
from runs.engine.run.environment import Environment
from runs.engine.run.records import packed, unpacked
from workflows.definition.calling import FanOut
from workflows.definition.library import reference

JOIN_TASK = "runs.engine.tasks.join"
INVITE_EVERY_SECONDS = 1.0
# A worker that has joined leaves only between two calls. Where calls are longer than this, the
# last idle worker stays free, so that a short run never waits for a long call.
SHORT_CALL_SECONDS = 2.0
INVITATION = "work:"


class WorkerInviter:
    def __init__(self, environment: Environment, session: Session, work: PendingCalls) -> None:
        self._environment = environment
        self._session = session
        self._work = work
        self._began = time.monotonic()
        self._next_look = self._began + INVITE_EVERY_SECONDS
        self._announced = False

    def consider(self, status: Status) -> None:
        now, concurrency = time.monotonic(), self._work.plan.step.concurrency
        if now < self._next_look or status.workers >= concurrency or not status.calls_left:
            return
        self._next_look = now + INVITE_EVERY_SECONDS
        ended = len(self._work.pending) - status.calls_left - status.places_taken
        call_seconds = (now - self._began) * status.places_taken / ended if ended > 0 else math.inf
        spare = 0 if call_seconds < SHORT_CALL_SECONDS else 1
        if not queue.tasks_are_waiting() and queue.idle_workers() > spare:
            self._invite()

    def _invite(self) -> None:
        work, ledger = self._work, self._environment.ledger
        if not self._announced:
            record = {
                "step": work.plan.step.model_dump(mode="json", exclude_none=True),
                "scope": packed(work.plan.scope),
                "stage": asdict(work.stage),
                "pending": work.pending,
                "shared": list(work.shared),
            }
            unit = INVITATION + work.stage.schema
            self._session.execute(ledger.entry(work.path, unit, record))
            self._announced = True
        queue.enqueue(JOIN_TASK, str(ledger.run), work.path, work.stage.schema)


def join_fan_out(environment: Environment, path: str, stage_schema: str) -> None:
    ledger = environment.ledger
    with environment.session(environment.stop) as session:
        record = ledger.read(session, path, INVITATION).get(stage_schema)
        driver = WaitingArea(session, ledger.waiting_schema(path)).driver()
        if record is None or driver is None:
            return
        step = FanOut.of_type(record["step"])
        assert isinstance(step, FanOut)
        macro = environment.library(reference(step))
        assert macro
        work = PendingCalls(
            path,
            Plan(step, macro.document, unpacked(record["scope"]), driver),
            macro.revision,
            Stage.from_json(record["stage"]),
            record["pending"],
            frozenset(record["shared"]),
        )
        FanOutWorker(
            environment,
            session,
            work.call_queue,
            len(work.pending),
            step.concurrency,
            lambda own_session: CallThread(environment, work, own_session).make_call,
        ).join(lambda: not queue.tasks_are_waiting())

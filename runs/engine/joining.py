"""Idle workers, on any host, join a running fan-out."""

import math
import time
from dataclasses import asdict

from macroportal.warehouse.sessions import Session
from macroportal.warehouse.waiting import WaitingArea
from runs import queue
from runs.engine.crew import Crew, Roll
from runs.engine.environment import Environment
from runs.engine.lane import Assignment, Lane
from runs.engine.plan import Plan
from runs.engine.records import packed, unpacked
from runs.engine.stage import Stage
from workflows.definition.calling import FanOut
from workflows.definition.library import reference

JOIN_TASK = "runs.engine.tasks.join"
INVITE_EVERY_SECONDS = 1.0
# A worker that has joined leaves only between two calls. Where calls are longer than this, the
# last idle worker stays free, so that a short run never waits for a long call.
SHORT_CALL_SECONDS = 2.0
ASSIGNMENT = "assignment:"


class Recruiter:
    def __init__(self, environment: Environment, session: Session, assignment: Assignment) -> None:
        self._environment = environment
        self._session = session
        self._assignment = assignment
        self._began = time.monotonic()
        self._next_look = self._began + INVITE_EVERY_SECONDS
        self._announced = False

    def consider(self, roll: Roll) -> None:
        now, concurrency = time.monotonic(), self._assignment.plan.step.concurrency
        if now < self._next_look or roll.workers >= concurrency or not roll.calls_left:
            return
        self._next_look = now + INVITE_EVERY_SECONDS
        ended = len(self._assignment.pending) - roll.calls_left - roll.places_taken
        call_seconds = (now - self._began) * roll.places_taken / ended if ended > 0 else math.inf
        spare = 0 if call_seconds < SHORT_CALL_SECONDS else 1
        if not queue.tasks_are_waiting() and queue.idle_workers() > spare:
            self._invite()

    def _invite(self) -> None:
        assignment, ledger = self._assignment, self._environment.ledger
        if not self._announced:
            record = {
                "step": assignment.plan.step.model_dump(mode="json", exclude_none=True),
                "scope": packed(assignment.plan.scope),
                "stage": asdict(assignment.stage),
                "pending": assignment.pending,
                "shared": list(assignment.shared),
            }
            unit = ASSIGNMENT + assignment.stage.schema
            self._session.execute(ledger.entry(assignment.path, unit, record))
            self._announced = True
        queue.enqueue(JOIN_TASK, str(ledger.run), assignment.path, assignment.stage.schema)


def join_fan_out(environment: Environment, path: str, stage_schema: str) -> None:
    ledger = environment.ledger
    with environment.session(environment.brake) as session:
        record = ledger.read(session, path, ASSIGNMENT).get(stage_schema)
        driver = WaitingArea(session, ledger.waiting_schema(path)).driver()
        if record is None or driver is None:
            return
        step = FanOut.of_type(record["step"])
        assert isinstance(step, FanOut)
        macro = environment.library(reference(step))
        assert macro
        assignment = Assignment(
            path,
            Plan(step, macro.document, unpacked(record["scope"]), driver),
            macro.revision,
            Stage.from_json(record["stage"]),
            record["pending"],
            frozenset(record["shared"]),
        )
        Crew(
            environment,
            session,
            assignment.turnstile,
            len(assignment.pending),
            step.concurrency,
            lambda lane_session: Lane(environment, assignment, lane_session).make_call,
        ).join(lambda: not queue.tasks_are_waiting())

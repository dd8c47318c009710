"""Idle workers, on any host, join a running fan-out."""

import math
import time
from contextlib import closing, suppress
from functools import partial

import django.db

from macroportal.warehouse.connection.sessions import Session
from runs import queue
from runs.engine.fan_out.call_thread import worker_for
from runs.engine.fan_out.pending import INVITATION, PendingCalls
from runs.engine.fan_out.worker import Status
from runs.engine.run.environment import Environment

JOIN_TASK = "runs.engine.tasks.join"
INVITE_EVERY_SECONDS = 1.0
# A worker that has joined leaves only between two calls or batches. So the last idle worker stays
# free for other runs, unless it would be the first to join and calls are shorter than this.
SHORT_CALL_SECONDS = 2.0


class WorkerInviter:
    def __init__(self, environment: Environment, session: Session, calls: PendingCalls) -> None:
        self._environment = environment
        self._session = session
        self._calls = calls
        self._began = time.monotonic()
        self._next_look = self._began + INVITE_EVERY_SECONDS
        self.has_invited = False

    def consider(self, status: Status) -> None:
        now, concurrency = time.monotonic(), self._calls.plan.step.concurrency
        if now < self._next_look or status.workers >= concurrency or not status.calls_left:
            return
        self._next_look = now + INVITE_EVERY_SECONDS
        ended = len(self._calls.pending) - status.calls_left - status.places_taken
        call_seconds = (now - self._began) * status.places_taken / ended if ended > 0 else math.inf
        # Joining takes a while too.
        if call_seconds * status.calls_left < INVITE_EVERY_SECONDS * status.places_taken:
            return
        spare = 0 if call_seconds < SHORT_CALL_SECONDS and status.workers == 1 else 1
        if not queue.tasks_are_waiting() and queue.idle_workers() > spare:
            self._invite()

    def _invite(self) -> None:
        calls, ledger = self._calls, self._environment.ledger
        name = calls.note_name(INVITATION)
        if not self.has_invited:
            self.has_invited = ledger.note(self._session, calls.place_key, name, calls.to_json())
        queue.enqueue(JOIN_TASK, str(ledger.run), calls.place_key, name)


def join_fan_out(environment: Environment, key: str, invitation: str) -> None:
    with environment.session(environment.stop) as session:
        for data in environment.ledger.notes(session, key, invitation).values():
            calls = PendingCalls.from_json(key, data, environment.library)
            worker = worker_for(environment, session, calls)
            worker.join(lambda: not queue.tasks_are_waiting(), partial(_write_records, environment))


def _write_records(environment: Environment) -> None:
    """From a thread that is about to end. What it cannot write, the worker's own thread will."""
    with closing(django.db.connection), suppress(django.db.Error):
        environment.record_writer.flush()

"""A django-q2 cluster in which each worker takes its tasks straight from the broker.

The stock cluster passes tasks and results through queues that its workers share. It so holds
tasks back from other clusters, and a worker that is killed with a queue's lock wedges the rest.
"""

import gc
import logging
import signal
import time
import uuid
from importlib import import_module
from multiprocessing import RawValue, Value, get_context
from multiprocessing.process import BaseProcess
from typing import Any

import psycopg
from django.db import connections
from django_q.cluster import Sentinel
from django_q.signals import post_spawn
from django_q.signing import BadSignature, SignedPackage
from django_q.worker import worker as do_tasks

from runs.broker import CLAIM_ONE, NotifyBroker
from runs.extra_workers import Work, tasks_to_start
from runs.presence import Presence

logger = logging.getLogger(__name__)

GUARD_SECONDS = 0.25
GRACE_SECONDS = 5
STOP = "STOP"


class Tasks:
    """Stands in for both of a worker's queues: it gets tasks here and puts their outcomes."""

    def __init__(self, broker: NotifyBroker) -> None:
        self.broker = broker
        self.closed = RawValue("b", False)

    def get(self) -> Any:
        while not self.closed.value:
            for _, payload in self.broker.dequeue():
                if task := _opened(payload):
                    return task
        return STOP

    def put(self, task: dict[str, Any]) -> None:
        if not task["success"]:
            logger.error("%s%s failed: %s", task["func"], task["args"], task["result"])


class OneTask:
    """The queue of an extra worker."""

    def __init__(self, task: dict[str, Any]) -> None:
        self.get = iter([task, STOP]).__next__


class Cluster(Sentinel):  # type: ignore[misc]
    def __init__(self, workers: int) -> None:
        super().__init__(None, None, uuid.uuid4(), start=False)
        self.pool_size = workers
        self.task_queue = self.result_queue = Tasks(self.broker)
        self.presence = Presence()
        self.extra_workers: dict[BaseProcess, Work] = {}

    def run(self) -> None:
        """Keep the pool full until SIGTERM, then give running tasks a moment to finish."""
        import_module("runs.engine.tasks")
        # Spares each full collection in a worker the walk through all that was imported.
        gc.freeze()
        # A fan-out keeps many small records, which frequent collections would go through in vain.
        gc.set_threshold(20_000)
        connections.close_all()
        post_spawn.connect(_end_on_sigterm)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._close)
        while not self.task_queue.closed.value:
            self._replace_dead_workers()
            try:
                self._announce()
                self._start_extra_workers()
            except psycopg.Error:
                self.presence.close()
            time.sleep(GUARD_SECONDS)
        self.presence.close()
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in (*self.pool, *self.extra_workers):
            worker.join(max(0, deadline - time.monotonic()))
            worker.kill()

    def _close(self, *_: object) -> None:
        self.task_queue.closed.value = True

    def _replace_dead_workers(self) -> None:
        for worker in [worker for worker in self.pool if not worker.is_alive()]:
            if worker.exitcode:
                logger.warning("Worker %s ended (%s); replacing it.", worker.pid, worker.exitcode)
            self.pool.remove(worker)
        while len(self.pool) < self.pool_size:
            self.spawn_worker()

    def _announce(self) -> None:
        # Read without the timer's lock, which a killed worker may hold for ever.
        busy = sum(worker.timer.get_obj().value > 0 for worker in self.pool)
        self.presence.announce_cluster(self.pool_size, busy)

    def _start_extra_workers(self) -> None:
        self.extra_workers = {p: work for p, work in self.extra_workers.items() if p.is_alive()}
        if not self.pool_size:
            return
        connection, under_way = self.presence.connection(), self.extra_workers.values()
        for number, work in tasks_to_start(connection, under_way, max(self.pool_size, 2)):
            for (payload,) in connection.execute(CLAIM_ONE, [number]).fetchall():
                if task := _opened(payload):
                    arguments = (OneTask(task), self.result_queue, Value("f", -1), self.timeout)
                    process = get_context("fork").Process(target=do_tasks, args=arguments)
                    process.start()
                    self.extra_workers[process] = work


def _opened(payload: str) -> dict[str, Any] | None:
    try:
        return dict(SignedPackage.loads(payload))
    except BadSignature:
        logger.error("Dropped a task that was signed with another secret key.")
        return None


def _end_on_sigterm(**_: object) -> None:
    """A worker must not keep the handler that it inherits, which stops the whole cluster."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

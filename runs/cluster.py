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
from multiprocessing import RawValue
from typing import Any

import psycopg
from django.db import connections
from django_q.cluster import Sentinel
from django_q.signals import post_spawn
from django_q.signing import BadSignature, SignedPackage

from runs.broker import NotifyBroker
from runs.presence import Presence

logger = logging.getLogger(__name__)

GUARD_SECONDS = 0.25
GRACE_SECONDS = 5


class Tasks:
    """Stands in for both of a worker's queues: it gets tasks here and puts their outcomes."""

    def __init__(self, broker: NotifyBroker) -> None:
        self.broker = broker
        self.closed = RawValue("b", False)

    def get(self) -> Any:
        while not self.closed.value:
            for _, payload in self.broker.dequeue():
                try:
                    return SignedPackage.loads(payload)
                except BadSignature:
                    logger.error("Dropped a task that was signed with another secret key.")
        return "STOP"

    def put(self, task: dict[str, Any]) -> None:
        if not task["success"]:
            logger.error("%s%s failed: %s", task["func"], task["args"], task["result"])


class Cluster(Sentinel):  # type: ignore[misc]
    def __init__(self, workers: int) -> None:
        super().__init__(None, None, uuid.uuid4(), start=False)
        self.pool_size = workers
        self.task_queue = self.result_queue = Tasks(self.broker)
        self.presence = Presence()

    def run(self) -> None:
        """Keep the pool full until SIGTERM, then give running tasks a moment to finish."""
        import_module("runs.engine.tasks")
        # Spares each full collection in a worker the walk through all that was imported.
        gc.freeze()
        connections.close_all()
        post_spawn.connect(_end_on_sigterm)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._close)
        while not self.task_queue.closed.value:
            self._replace_dead_workers()
            self._announce()
            time.sleep(GUARD_SECONDS)
        self.presence.close()
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in self.pool:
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
        try:
            self.presence.announce_cluster(self.pool_size, busy)
        except psycopg.Error:
            self.presence.close()


def _end_on_sigterm(**_: object) -> None:
    """A worker must not keep the handler that it inherits, which stops the whole cluster."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

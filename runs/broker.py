"""A django-q2 broker on PostgreSQL's LISTEN and NOTIFY.

A task's row is deleted as it is claimed, so only a crash of the database can hand it out twice.
The run's own record keeps it from running twice, and makes good a task lost with its worker.
"""

import logging
import time

import psycopg
from django.db import connection
from django_q.brokers import Broker
from django_q.models import OrmQ

from runs.presence import Presence

logger = logging.getLogger(__name__)

WAIT_SECONDS = 1.0
# The column `lock` holds the time at which it was queued.
ENQUEUE = """
    WITH task AS (
        INSERT INTO django_q_ormq (key, payload, lock) VALUES (%s, %s, now()) RETURNING id
    )
    SELECT id, pg_notify('macroportal_tasks', '') FROM task
"""
# The project with the fewest runs under way goes first.
CLAIM = """
    DELETE FROM django_q_ormq WHERE id = (
        SELECT id FROM django_q_ormq task
        ORDER BY (
            SELECT count(*) FROM runs_run run JOIN runs_run other USING (project_id)
            WHERE run.id::text = task.key AND run.state = 'queued' AND other.state = 'running'
        ), id
        LIMIT 1 FOR UPDATE SKIP LOCKED
    )
    RETURNING id, payload
"""
CLAIM_ONE = "DELETE FROM django_q_ormq WHERE id = %s RETURNING payload"


class NotifyBroker(Broker):  # type: ignore[misc]
    """There is one queue, so a row's key is free to say what its task is about."""

    def __init__(self, list_key: str | None = None, *, task_key: str = "") -> None:
        super().__init__(list_key)
        self.task_key = task_key
        self._presence = Presence()

    def enqueue(self, task: str) -> int:
        with connection.cursor() as cursor:
            cursor.execute(ENQUEUE, [self.task_key, task])
            return int(cursor.fetchone()[0])

    def dequeue(self) -> list[tuple[int, str]]:
        """Claim the next task. With none, wait for word of one and return nothing."""
        try:
            listener = self._presence.connection()
            listener.execute("LISTEN macroportal_tasks; SET synchronous_commit = off")
            if claimed := listener.execute(CLAIM).fetchall():
                self._withdraw()
                return claimed
            self._presence.announce_idle_worker()
            for _ in listener.notifies(timeout=WAIT_SECONDS, stop_after=1):
                pass
        except psycopg.Error as error:
            logger.info("Waiting for the database: %s", error)
            self._presence.close()
            time.sleep(WAIT_SECONDS)
        return []

    def _withdraw(self) -> None:
        # A listener that reads nothing for days would hold up the server's notification queue.
        try:
            self._presence.connection().execute("UNLISTEN *; RESET application_name")
        except psycopg.Error:
            self._presence.close()

    def queue_size(self) -> int:
        return int(OrmQ.objects.count())

    def ping(self) -> bool:
        connection.ensure_connection()
        return True

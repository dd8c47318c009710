"""Idle connections to project databases, kept because a new one costs more than a small call.

One bound covers all projects, which a pool for each database would not give.
"""

import os
import random
import select
import threading
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from macroportal.warehouse import migrations
from macroportal.warehouse.database import ProjectDatabase

MAX_IDLE = 6

_idle: list[tuple[str, psycopg.Connection[Any]]] = []
_lock = threading.Lock()
os.register_at_fork(after_in_child=_idle.clear)


def take(database: ProjectDatabase) -> psycopg.Connection[Any]:
    while connection := _pop(database.conninfo):
        poll = select.poll()
        poll.register(connection.fileno(), select.POLLIN)
        # An idle connection has something to read only when the server has closed it.
        if not poll.poll(0):
            return connection
        connection.close()
    connection = database.connect()
    try:
        migrations.require_latest(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def give_back(database: ProjectDatabase, connection: psycopg.Connection[Any]) -> None:
    """An open transaction is rolled back."""
    status = connection.info.transaction_status
    if status in (TransactionStatus.ACTIVE, TransactionStatus.UNKNOWN):
        connection.close()
        return
    try:
        undo = "" if status is TransactionStatus.IDLE else "rollback;"
        # After a script's setseed(), the next user's random() would be foreseeable.
        seed = random.SystemRandom().uniform(-1, 1)
        connection.execute(f"{undo} select pg_advisory_unlock_all(), setseed({seed}); unlisten *")
    except psycopg.Error:
        connection.close()
        return
    with _lock:
        _idle.append((database.conninfo, connection))
        if len(_idle) > MAX_IDLE:
            _idle.pop(0)[1].close()


def _pop(conninfo: str) -> psycopg.Connection[Any] | None:
    with _lock:
        for index in reversed(range(len(_idle))):
            if _idle[index][0] == conninfo:
                return _idle.pop(index)[1]
    return None

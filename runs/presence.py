"""Which clusters and idle workers are there, on any host.

Each holds a connection whose application name describes it. PostgreSQL's own list of sessions is
then the register: it needs no table and no clean-up, and a killed process leaves it at once.
"""

import os
import socket
from dataclasses import dataclass
from datetime import datetime

import psycopg
from django.conf import settings
from django.db import connection
from django.utils.crypto import salted_hmac

SESSIONS = """
    SELECT application_name, backend_start FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
        AND starts_with(application_name, 'mp:')
        AND state_change > clock_timestamp() - interval '10 seconds'
    ORDER BY backend_start
"""


@dataclass(frozen=True)
class ClusterStatus:
    host: str
    pid: int
    workers: int
    busy: int
    idle: int
    connected_at: datetime
    key_fingerprint: str

    @property
    def takes_work(self) -> bool:
        return self.busy + self.idle > 0


class Presence:
    """One process's connection. It must be used every few seconds to count as present."""

    def __init__(self) -> None:
        self._connection: psycopg.Connection | None = None

    def connection(self) -> psycopg.Connection:
        if self._connection is None:
            self._connection = psycopg.connect(
                settings.MACROPORTAL_DATABASE_URL,
                autocommit=True,
                connect_timeout=10,
                tcp_user_timeout=30_000,
            )
        return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def announce_cluster(self, workers: int, busy: int) -> None:
        self._announce(f"mp:cluster:{os.getpid()}:{host_name()}:{workers}:{busy}:{fingerprint()}")

    def announce_idle_worker(self) -> None:
        self._announce(f"mp:idle:{os.getppid()}:{host_name()}")

    def _announce(self, name: str) -> None:
        self.connection().execute("SELECT set_config('application_name', %s, false)", [name])


def host_name() -> str:
    """Cut in the middle, since an application name holds 63 bytes and hosts differ at the ends."""
    name = socket.gethostname().encode("ascii", "ignore").decode().replace(":", "")
    return name if len(name) <= 28 else f"{name[:15]}~{name[-12:]}"


def fingerprint() -> str:
    """Tells whether two hosts have the same secret key, without revealing it."""
    return salted_hmac(__name__, "", algorithm="sha256").hexdigest()[:6]


def clusters() -> list[ClusterStatus]:
    with connection.cursor() as cursor:
        if connection.in_atomic_block:
            cursor.execute("SELECT pg_stat_clear_snapshot()")
        cursor.execute(SESSIONS)
        sessions = [(name.split(":")[1:], since) for name, since in cursor.fetchall()]
    names = [name for name, _ in sessions]
    found = []
    for name, since in sessions:
        match name:
            case ["cluster", pid, host, workers, busy, key]:
                idle = names.count(["idle", pid, host])
                # A cluster counts its busy workers only now and then, so its figure may lag.
                working = max(0, min(int(busy), int(workers) - idle))
                found.append(ClusterStatus(host, int(pid), int(workers), working, idle, since, key))
    return found

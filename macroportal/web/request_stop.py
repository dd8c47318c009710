"""What stops a request's SQL before its time limit."""

import select
import time
from socket import socket

from macroportal.launcher import disk
from macroportal.warehouse.connection.stopping import StopSignal

# On a disk that is nearly full, people must still be able to look at tables and delete them.
ALLOWANCE_MB = 20
# Not before each statement: after a system call, a thread waits for Python's lock again.
LOOK_EVERY_SECONDS = 0.05


class RequestStop(StopSignal):
    """Set once the client has hung up, or the database's disk is nearly full and still filling."""

    def __init__(self, client: socket | None = None) -> None:
        super().__init__()
        self._client = client
        self._most_missing_mb: int | None = None
        self._next_look = 0.0

    @property
    def is_set(self) -> bool:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + LOOK_EVERY_SECONDS
            self._look_at_client()
            self._look_at_disk()
        return super().is_set

    def _look_at_disk(self) -> None:
        missing = disk.missing_megabytes()
        if self._most_missing_mb is None:
            self._most_missing_mb = max(missing, 0) + ALLOWANCE_MB
        if missing > self._most_missing_mb:
            self.set(disk.shortage())

    def _look_at_client(self) -> None:
        if self._client:
            poll = select.poll()
            poll.register(self._client, select.POLLRDHUP)
            if poll.poll(0):
                self.set()

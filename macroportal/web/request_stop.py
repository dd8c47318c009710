"""What stops a request's SQL before its time limit."""

import select
from socket import socket

from macroportal.launcher import disk
from macroportal.warehouse.connection.stopping import StopSignal

# On a disk that is nearly full, people must still be able to look at tables and delete them.
ALLOWANCE_MB = 20


class RequestStop(StopSignal):
    """Set once the client has hung up, or the database's disk is nearly full and still filling."""

    def __init__(self, client: socket | None = None) -> None:
        super().__init__()
        self._client = client
        self._most_missing_mb: int | None = None

    @property
    def is_set(self) -> bool:
        missing = disk.missing_megabytes()
        if self._most_missing_mb is None:
            self._most_missing_mb = max(missing, 0) + ALLOWANCE_MB
        if missing > self._most_missing_mb:
            self.set(disk.shortage())
        return super().is_set or self._has_hung_up()

    def _has_hung_up(self) -> bool:
        if self._client is None:
            return False
        poll = select.poll()
        poll.register(self._client, select.POLLRDHUP)
        return bool(poll.poll(0))

"""Gunicorn's threaded worker, in which a client that stalls holds up only its own thread."""

import socket
from contextlib import suppress
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

# A client that neither sends nor reads for this long is cut off.
STALLED_SECONDS = 300


class Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        is_kept = super().handle(conn)
        if not is_kept:
            # Gunicorn would wait for the client to hang up in its main loop, two seconds for each.
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)
        return is_kept

    def handle_request(self, req: Any, conn: Any) -> Any:
        conn.sock.settimeout(STALLED_SECONDS)
        return super().handle_request(req, conn)

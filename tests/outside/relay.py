"""A network between the product and an outside database, which fails in the middle of a result."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests.outside.servers import Outside

FAILS_AFTER_BYTES = 300_000


@contextmanager
def failing(outside: Outside, *, silently: bool):
    """Yields a URL, and an event that is set at the failure: a cut, or else silence."""
    has_failed, sockets = threading.Event(), []

    def carry(source, target):
        carried = 0
        with suppress(OSError):
            while carried < FAILS_AFTER_BYTES and (data := source.recv(8192)):
                target.sendall(data)
                carried += len(data)
            if carried >= FAILS_AFTER_BYTES:
                has_failed.set()
                if silently:
                    return
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], _connected(outside.address)
                sockets.extend(ends)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        port = listener.getsockname()[1]
        try:
            yield outside.url_with(host="127.0.0.1", port=port, options={}), has_failed
        finally:
            for each in (listener, *sockets):
                with suppress(OSError), each:
                    each.shutdown(socket.SHUT_RDWR)


def _connected(address):
    host = address.options.get("host", address.host)
    port = int(address.options.get("port", address.port or 5432))
    if not host.startswith("/"):
        return socket.create_connection((host, port))
    local = socket.socket(socket.AF_UNIX)
    local.connect(f"{host}/.s.PGSQL.{port}")
    return local

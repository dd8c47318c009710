"""An outside database that a project may read."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from macroportal.messages import Problem
from macroportal.outside.address import Address, Product
from macroportal.outside.drivers.base import Driver
from macroportal.warehouse.connection.stopping import (
    WATCH_SECONDS,
    Interrupted,
    StopSignal,
    watched,
)

# The module in `drivers`, its class, and the extra that installs its libraries.
_DRIVERS = {
    Product.POSTGRESQL: ("postgresql", "PostgreSQL", ""),
    Product.MARIADB: ("mariadb", "MariaDB", "mariadb"),
    Product.SQL_SERVER: ("sql_server", "SqlServer", "mssql"),
}


@dataclass(frozen=True)
class OutsideDatabase:
    # The connection's.
    name: str
    address: Address
    # The installation's.
    time_zone: str

    @contextmanager
    def opened(self, stop: StopSignal) -> Iterator[Driver]:
        """Once the signal is set, its query is cancelled and `Interrupted` is raised."""

        def cancel_if_stopped() -> None:
            if stop.is_set:
                driver.cancel()

        try:
            driver = self._connected(stop)
            try:
                with watched(cancel_if_stopped):
                    yield driver
            finally:
                cancel_if_stopped()
                driver.close()
        except Problem:
            stop.check()
            raise
        # A cancelled query may end with no error: MariaDB's sleep() just returns.
        stop.check()

    def _connected(self, stop: StopSignal) -> Driver:
        """No library can be interrupted while it connects, so a thread of its own does that."""
        kind = self._driver_class()
        attempt: Future[Driver] = Future()

        def connect() -> None:
            try:
                attempt.set_result(kind(self.name, self.address, self.time_zone))
            except Exception as error:
                attempt.set_exception(error)

        threading.Thread(target=connect, daemon=True).start()
        while not wait([attempt], WATCH_SECONDS).done:
            if stop.is_set:
                attempt.add_done_callback(_close_unused)
                raise Interrupted
        return attempt.result()

    def _driver_class(self) -> type[Driver]:
        module, name, extra = _DRIVERS[self.address.product]
        try:
            found: type[Driver] = getattr(import_module(f"{__package__}.drivers.{module}"), name)
        except ModuleNotFoundError:
            raise Problem(
                "The connection “%(name)s” needs a driver that is not installed. An administrator "
                "can install macroportal with the extra “%(extra)s”.",
                name=self.name,
                extra=extra,
            ) from None
        return found


def _close_unused(attempt: Future[Driver]) -> None:
    if not attempt.exception():
        attempt.result().close()

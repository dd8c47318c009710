"""An outside database that a project may read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from macroportal.messages import Problem
from macroportal.outside.address import Address, Product
from macroportal.outside.drivers.base import Driver
from macroportal.warehouse.connection.stopping import StopSignal, watched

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
            driver = self._driver_class()(self.name, self.address, self.time_zone)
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

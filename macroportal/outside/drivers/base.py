"""What every driver does."""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from psycopg import Copy

from macroportal.messages import Problem
from macroportal.outside.address import Address
from macroportal.outside.statements import Statement
from macroportal.warehouse.sql.names import SYSTEM_COLUMNS, checked_name
from macroportal.warehouse.sql.placeholders import Variables

CONNECT_SECONDS = 10


class ResultColumn(NamedTuple):
    name: str
    # A type of the project's database. It goes into SQL, so it is never a text that the host sent.
    type: str


@dataclass(frozen=True)
class Result:
    columns: list[ResultColumn]
    # Writes the rows, as they arrive, to a COPY of this format.
    send: Callable[[Copy], None]
    format: str = "text"


class Driver:
    """An open, read-only connection. Each of the library's errors leaves it as a `Problem`."""

    # What the library raises.
    errors: ClassVar[tuple[type[Exception], ...]]
    # The schema and the name of the tables whose name, in lower case, holds {search}.
    tables_query: ClassVar[str]
    # The name and the type of the columns of {table} in {schema}.
    columns_query: ClassVar[str] = """select column_name, data_type from information_schema.columns
        where table_schema = {schema} and table_name = {table} order by ordinal_position"""
    version_query: ClassVar[str] = "select version()"
    # What opens and what closes a quoted name.
    quotes: ClassVar[tuple[str, str]]

    def __init__(self, name: str, address: Address, time_zone: str) -> None:
        self.name, self.address, self.time_zone = name, address, time_zone
        self._is_cancelled = False
        # A descriptor of our own, which the library cannot close under the thread that cancels.
        self._socket = socket.socket(fileno=socket.dup(self.connect()))

    def connect(self) -> int:
        """Returns the socket's descriptor."""
        raise NotImplementedError

    def statement(self, query: str, variables: Variables) -> Statement:
        raise NotImplementedError

    def result(self, statement: Statement, most: int | None) -> AbstractContextManager[Result]:
        """With at most that many rows. One that is not read to its end ends the connection."""
        raise NotImplementedError

    def rows(self, statement: Statement) -> Sequence[Sequence[Any]]:
        """For our own short queries."""
        raise NotImplementedError

    def problem(self, error: Exception) -> Problem:
        raise NotImplementedError

    def cancel(self) -> None:
        """End the query, and any wait for its rows. Another thread may call this."""
        if not self._is_cancelled:
            self._is_cancelled = True
            self.interrupt()

    def interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            raise self.problem(error) from None

    def quoted(self, name: str) -> str:
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing


def check_names(names: Sequence[str]) -> None:
    for place, name in enumerate(names):
        if checked_name(name) in SYSTEM_COLUMNS or name in names[:place]:
            raise Problem(
                "The column name “%(name)s” is taken. Give the column another with AS.", name=name
            )

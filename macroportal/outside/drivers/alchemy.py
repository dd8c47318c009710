"""What the drivers that SQLAlchemy opens have in common. Rows come from the library's own cursor,
which alone knows each column's type."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, ClassVar

from psycopg import Copy
from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from macroportal.messages import Problem
from macroportal.outside.drivers.base import Driver, Result, ResultColumn, check_names
from macroportal.outside.statements import Statement, Syntax, statement
from macroportal.warehouse.sql.placeholders import Variables

# A type of the project's database, and what makes a value fit it, where one is needed.
Reading = tuple[str, Callable[[Any], object] | None]


class AlchemyDriver(Driver):
    syntax: ClassVar[Syntax]

    def open(self, dialect: str, **arguments: Any) -> Any:
        """The library's own connection."""
        address = self.address
        url = URL.create(dialect, address.user, None, address.host, address.port, address.database)
        # Without a reset, closing sends nothing, and the server rolls back by itself.
        engine = create_engine(
            url, poolclass=NullPool, pool_reset_on_return=None, connect_args=arguments
        )
        failed: tuple[type[Exception], ...] = (DBAPIError, UnicodeError, *self.errors)
        try:
            self._pooled = engine.raw_connection()
        except failed as error:
            raise self.unopened(getattr(error, "orig", error)) from None
        self.connection: Any = self._pooled.driver_connection
        return self.connection

    def unopened(self, error: Exception) -> Problem:
        raise NotImplementedError

    def start(self, statement: Statement, most: int | None) -> Any:
        """A cursor that fetches the rows as they are asked for."""
        raise NotImplementedError

    def readings(self, cursor: Any) -> list[Reading]:
        raise NotImplementedError

    def finish(self, cursor: Any) -> None:
        """Raise what the server tells only after the last row."""
        raise NotImplementedError

    def statement(self, query: str, variables: Variables) -> Statement:
        return statement(query, variables, self.syntax)

    @contextmanager
    def result(self, statement: Statement, most: int | None) -> Iterator[Result]:
        is_read = False

        def send(copy: Copy) -> None:
            nonlocal is_read
            conversions = [(place, read) for place, (_, read) in enumerate(readings) if read]
            for row in map(list, islice(iter(cursor.fetchone, None), most)):
                for place, read in conversions:
                    if row[place] is not None:
                        row[place] = read(row[place])
                copy.write_row(row)
            if cursor.fetchone() is None:
                is_read = True
                self.finish(cursor)

        with self.explained():
            cursor = self.start(statement, most)
            try:
                check_names(names := [column[0] for column in cursor.description])
                readings = self.readings(cursor)
                types = (kind for kind, _ in readings)
                yield Result(list(map(ResultColumn, names, types)), send)
            finally:
                if not is_read:
                    self.abandon(cursor)

    def abandon(self, cursor: Any) -> None:
        self.cancel()

    def rows(self, statement: Statement) -> Sequence[Sequence[Any]]:
        with self.explained(), self.connection.cursor() as cursor:
            cursor.execute(*statement)
            return list(cursor.fetchall()) if cursor.description else []

    def close(self) -> None:
        with suppress(*self.errors):
            self._pooled.close()
        super().close()

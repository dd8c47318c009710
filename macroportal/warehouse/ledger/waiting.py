"""What a fan-out keeps until it has succeeded: its driver rows, and results that wait for the
other calls that feed the same destination."""

from dataclasses import dataclass

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import ORDER, RowSet, comma

DRIVER = "driver"


@dataclass(frozen=True)
class Driver:
    columns: list[Column]
    rows: list[tuple[str | None, ...]]

    def variables(self, index: int) -> dict[str, Value]:
        cells = zip(self.columns, self.rows[index], strict=True)
        return {column.name: Value(column.base_type, text) for column, text in cells}


@dataclass(frozen=True)
class WaitingArea:
    session: Session
    schema: str

    def create(self) -> None:
        self.session.execute(
            sql.SQL(
                "create schema {0}; grant all on schema {0} to {1}; "
                "alter default privileges in schema {0} grant select on tables to {1}"
            ).format(sql.Identifier(self.schema), self.session.database.role("flow"))
        )

    @property
    def driver_table(self) -> sql.Identifier:
        return sql.Identifier(self.schema, DRIVER)

    def driver(self) -> Driver | None:
        """The driver rows as they were first read, always in the same order."""
        columns = catalog.columns(self.session, self.schema, DRIVER)
        if columns is None:
            return None
        cells = comma(sql.SQL("{}::text").format(column.identifier) for column in columns)
        query = sql.SQL("select {} from {} order by ctid").format(cells, self.driver_table)
        return Driver(columns, self.session.execute(query).fetchall())

    def keep(self, destination: str, thread: str, call: int, row_set: RowSet) -> None:
        """Keep a call's rows. Calls share a table where they can, but never across threads: one
        table for each call would overflow the lock table, one for all would be a race."""
        name = f"{digest(destination, 20)}_{digest(repr(row_set.columns), 20)}_{thread}"
        query = sql.SQL(
            "select ({}::bigint << 40) + row_number() over () as {}, {} from {}"
        ).format(
            call, ORDER, comma(column.identifier for column in row_set.columns), row_set.relation
        )
        self.session.defer(
            sql.SQL(
                "create table if not exists {0} as {1} with no data; insert into {0} {1}"
            ).format(sql.Identifier(self.schema, name), query)
        )

    def row_sets(self, destination: str) -> list[RowSet]:
        """What waits for a destination, the first call's columns first."""
        query = sql.SQL(
            "select relname::text from pg_class where relnamespace = to_regnamespace({}) "
            "and relname between {} and {} and relkind = 'r'"
        ).format(self.schema, f"{digest(destination, 20)}_", f"{digest(destination, 20)}_~")
        found = []
        for (name,) in self.session.execute(query).fetchall():
            table = sql.Identifier(self.schema, name)
            _, *columns = catalog.columns(self.session, self.schema, name) or []
            first = self.session.scalar(sql.SQL("select min({}) from {}").format(ORDER, table))
            found.append((first is None, first, name, RowSet(table, tuple(columns), ordered=True)))
        return [row_set for *_, row_set in sorted(found, key=lambda item: item[:3])]

    def drop(self, row_sets: list[RowSet]) -> None:
        if row_sets:
            tables = comma(row_set.relation for row_set in row_sets)
            self.session.execute(sql.SQL("drop table {}").format(tables))

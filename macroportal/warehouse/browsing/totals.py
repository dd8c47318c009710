"""The sum of each column of numbers, over the rows that the filters keep."""

from dataclasses import dataclass
from decimal import Decimal

from psycopg import sql

from macroportal.warehouse.browsing.grid import GridQuery, Table, figures
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FLOATS, NUMBERS


@dataclass(frozen=True, slots=True)
class Totals:
    rows: int
    # By column. None where every cell is NULL.
    sums: dict[str, Decimal | None]


def sum_of(column: Column) -> sql.Composed:
    # By way of text, since a sum of floats is rounded and depends on the order of the rows.
    via = "::text::numeric" if column.base_type in FLOATS else ""
    return sql.SQL("sum(t.{}{})::text").format(column.identifier, sql.SQL(via))


def totals(session: Session, table: Table, selection: GridQuery) -> Totals:
    columns = [column for column in table.columns if column.base_type in NUMBERS]
    source = sql.SQL("{} where {}").format(table.whole, selection.condition(table))
    rows, *sums = figures(session, table, [sql.SQL("count(*)"), *map(sum_of, columns)], source)
    return Totals(rows, {c.name: s and Decimal(s) for c, s in zip(columns, sums, strict=True)})

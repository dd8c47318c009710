"""The figures that describe each column of a table."""

from dataclasses import dataclass
from decimal import Decimal

from psycopg import sql

from macroportal.warehouse.browsing.cells import ORDERED_TYPES, Cell, as_text, read_cell
from macroportal.warehouse.browsing.grid import Table, figures
from macroportal.warehouse.browsing.totals import sum_of
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.text import extreme
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS


@dataclass(frozen=True, slots=True)
class Summary:
    column: Column
    rows: int
    filled: int
    distinct: int
    least: Cell
    greatest: Cell
    total: Decimal | None

    @property
    def empty(self) -> int:
        return self.rows - self.filled


def summaries(session: Session, table: Table, *, sampled: bool) -> list[Summary]:
    """One for each column. A sample gives no totals, which could pass for the table's."""

    def described(column: Column) -> sql.Composed:
        adds_up = column.base_type in NUMBERS and not sampled
        ordered = column.base_type in ORDERED_TYPES
        value = sql.Identifier("t", column.name) if ordered else as_text(column)
        least, greatest = (
            sql.SQL("{}({})").format(sql.SQL(end), value) if ordered else extreme(end, value)
            for end in ("min", "max")
        )
        return sql.SQL(
            "array[count({0})::text, count(distinct {0} {1})::text, ({2})::text, ({3})::text, {4}]"
        ).format(
            value,
            sql.SQL("" if ordered else 'collate "C"'),
            least,
            greatest,
            sum_of(table, column) if adds_up else sql.NULL,
        )

    source = table.sample if sampled else table.whole
    cells = [sql.SQL("count(*)"), *map(described, table.columns)]
    total_rows, *found = figures(session, table, cells, source)
    return [
        Summary(
            column,
            total_rows,
            int(filled),
            int(distinct),
            read_cell(column.base_type, least),
            read_cell(column.base_type, greatest),
            None if total is None else Decimal(total),
        )
        for column, (filled, distinct, least, greatest, total) in zip(
            table.columns, found, strict=True
        )
    ]

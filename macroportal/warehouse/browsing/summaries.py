"""The figures that describe each column of a table."""

from dataclasses import dataclass
from decimal import Decimal

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.browsing.cells import ORDERED_TYPES, Cell, as_text, read_cell
from macroportal.warehouse.browsing.grid import Table, figures
from macroportal.warehouse.browsing.totals import sum_of
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.text import extreme
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.total_rows import has_both, labels_in, nesting, without_totals
from macroportal.warehouse.tables.workspace import Workspace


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


@dataclass(frozen=True, slots=True)
class Summaries:
    columns: list[Summary]
    # The labels of the total rows that no figure includes.
    left_out: list[str]
    why_no_sums: Message | None


def summaries(session: Session, table: Table, *, sampled: bool) -> Summaries:
    """A sample gives no totals, which could pass for the table's."""
    space = Workspace.of_project(session)
    rows = RowSet(table.sample if sampled else table.whole, tuple(table.columns))
    why_no_sums = None if sampled else nesting(space, rows)

    def described(column: Column) -> sql.Composed:
        adds_up = column.base_type in NUMBERS and not (sampled or why_no_sums)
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

    cells = [sql.SQL("count(*)"), *map(described, table.columns)]
    count, *found = figures(session, table, cells, without_totals(rows).relation)
    columns = [
        Summary(
            column,
            count,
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
    return Summaries(
        columns, labels_in(table.columns) if has_both(space, rows) else [], why_no_sums
    )

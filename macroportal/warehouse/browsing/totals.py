"""The sum of each column of numbers, over the rows that the filters keep."""

from dataclasses import dataclass
from decimal import Decimal

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.browsing.grid import GridQuery, Table, figures
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FLOATS, NUMBERS
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import has_both, labelled, level, nesting
from macroportal.warehouse.tables.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Totals:
    rows: int
    # By column. None where every cell is NULL.
    sums: dict[str, Decimal | None]
    leaves_out_totals: bool
    why_no_sums: Message | None


def sum_of(table: Table, column: Column) -> sql.Composed:
    """Without a pivot's total rows, unless there is no other."""
    # By way of text, since a sum of floats is rounded and depends on the order of the rows.
    via = "::text::numeric" if column.base_type in FLOATS else ""
    total = sql.SQL("sum(t.{}{})").format(column.identifier, sql.SQL(via))
    if labels := labelled(table.columns):
        of_level = sql.SQL("{} filter (where {} = {})")
        sums = (of_level.format(total, level(labels), n) for n in range(len(labels) + 1))
        total = sql.SQL("coalesce({})").format(comma(sums))
    return total + sql.SQL("::text")


def totals(session: Session, table: Table, selection: GridQuery) -> Totals:
    source = sql.SQL("{} where {}").format(table.whole, selection.condition(table))
    space, kept = Workspace.of_project(session), RowSet(source, tuple(table.columns))
    why_no_sums = nesting(space, kept)
    columns = [c for c in table.columns if c.base_type in NUMBERS and not why_no_sums]
    cells = [sql.SQL("count(*)"), *(sum_of(table, column) for column in columns)]
    rows, *sums = figures(session, table, cells, source)
    by_name = {c.name: s and Decimal(s) for c, s in zip(columns, sums, strict=True)}
    return Totals(rows, by_name, has_both(space, kept), why_no_sums)

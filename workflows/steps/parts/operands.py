"""A column as what an operation needs, or a refusal that says what it holds instead.

A column that a file left empty was imported as text. It stands for blanks of any type.
"""

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, FLOATS, NUMBERS, TEXTS, spoken
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace


def is_left_empty(space: Workspace, table: RowSet, column: Column) -> bool:
    return column.base_type in TEXTS and not table.has_rows(space, is_filled(column.identifier))


def number_in(space: Workspace, table: RowSet, column: Column) -> sql.Composable:
    """For exact arithmetic."""
    if column.base_type in NUMBERS:
        return column.identifier + sql.SQL("::text::numeric" if column.base_type in FLOATS else "")
    if is_left_empty(space, table, column):
        return sql.SQL("null::numeric")
    raise not_numbers(column)


def not_numbers(column: Column) -> Problem:
    return Problem(
        "The column “%(name)s” holds %(found)s, not numbers. Choose another, or give it the "
        "type decimal when it is imported.",
        name=column.name,
        found=spoken(column),
    )


def date_in(space: Workspace, table: RowSet, column: Column) -> sql.Composable:
    if column.base_type in DATES:
        return column.identifier
    if is_left_empty(space, table, column):
        return sql.SQL("null::date")
    raise Problem(
        "The column “%(name)s” holds %(found)s, not dates. Choose another, or give it the type "
        "date when it is imported.",
        name=column.name,
        found=spoken(column),
    )

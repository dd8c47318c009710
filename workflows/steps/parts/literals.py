"""A value that an author gave, read in the type of the column that it goes with."""

import re

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FITTING, FLOATS, NUMBERS, TIMESTAMPS, spoken
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace

_DAY = r"\d{4}-\d\d-\d\d"


def literal_for(column: Column, value: Value) -> sql.Composable:
    """Nothing is rounded or guessed: 2.5 stays 2.5 beside integers, and 01/02/2026 is refused."""
    wanted = next((name for name, types in FITTING.items() if column.base_type in types), None)
    if column.base_type in TIMESTAMPS and not re.match(_DAY, value.label):
        wanted = ScalarType.DATE
    if wanted is None or value.text is None:
        return Value(column.base_type, value.as_cell.text).literal
    if wanted is ScalarType.INTEGER and not value.label.removeprefix("-").isdecimal():
        wanted = ScalarType.DECIMAL
    try:
        typed = value.converted(wanted)
    except Problem as problem:
        raise Problem(
            "Column “%(name)s”: %(reason)s", name=column.name, reason=problem.message
        ) from None
    return (Value(column.base_type, typed.text) if column.base_type in FLOATS else typed).literal


def compared_with(column: Column, value: Value) -> sql.Composable:
    """A day stands for all its hours: 31 January at noon is at most 31 January."""
    by_day = column.base_type in TIMESTAMPS and re.fullmatch(_DAY, value.label)
    return column.identifier + sql.SQL("::date" if by_day else "")


def number_in(space: Workspace, table: RowSet, column: Column) -> sql.Composable:
    """A column to do exact arithmetic with."""
    # A column that a file left empty was imported as text.
    if column.type == "text" and not table.has_values(space, column):
        return sql.SQL("null::numeric")
    if column.base_type not in NUMBERS:
        raise Problem(
            "The column “%(name)s” holds %(found)s, not numbers. Choose another, or give it the "
            "type decimal when it is imported.",
            name=column.name,
            found=spoken(column),
        )
    return column.identifier + sql.SQL("::text::numeric" if column.base_type in FLOATS else "")

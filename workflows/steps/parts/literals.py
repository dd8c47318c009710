"""A value that an author gave, read in the type of the column that it goes with."""

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.catalog import Column
from macroportal.warehouse.column_types import FITTING, FLOATS, NUMBERS, spoken
from macroportal.warehouse.values import ScalarType, Value


def literal_for(column: Column, value: Value) -> sql.Composable:
    """Nothing is rounded or guessed: 2.5 stays 2.5 beside integers, and 01/02/2026 is refused."""
    wanted = next((name for name, types in FITTING.items() if column.base_type in types), None)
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


def number_in(column: Column) -> sql.Composable:
    """A column to do exact arithmetic with."""
    if column.base_type not in NUMBERS:
        raise Problem(
            "The column “%(name)s” holds %(found)s, not numbers. Choose another, or give it the "
            "type decimal when it is imported.",
            name=column.name,
            found=spoken(column),
        )
    return column.identifier + sql.SQL("::text::numeric" if column.base_type in FLOATS else "")

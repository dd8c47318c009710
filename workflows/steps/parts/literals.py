"""A value that an author gave, read in the type of the column that it goes with."""

import re

from psycopg import errors, sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FITTING, FLOATS, TIMESTAMPS, spoken
from macroportal.warehouse.tables.workspace import Workspace

_DAY = r"\d{4}-\d\d-\d\d"
_MISFITS = errors.DataError, errors.CheckViolation


def literal_for(space: Workspace, column: Column, value: Value) -> sql.Composable:
    """Nothing is rounded or guessed: 2.5 stays 2.5 beside integers, and 01/02/2026 is refused."""
    wanted = next((name for name, types in FITTING.items() if column.base_type in types), None)
    if column.base_type in TIMESTAMPS and not re.match(f"{_DAY}.", value.label):
        wanted = ScalarType.DATE
    if wanted is None or value.text is None:
        return _read_by_database(space, column, value.as_cell.text)
    if wanted is ScalarType.INTEGER and not value.label.removeprefix("-").isdecimal():
        wanted = ScalarType.DECIMAL
    try:
        typed = value.converted(wanted)
    except Problem as problem:
        raise Problem(
            "Column “%(name)s”: %(reason)s", name=column.name, reason=problem.message
        ) from None
    return (Value(column.base_type, typed.text) if column.base_type in FLOATS else typed).literal


def _read_by_database(space: Workspace, column: Column, text: str | None) -> sql.Composable:
    literal = Value(column.base_type, text).literal
    trial = space.wrapped("run", sql.SQL("select {}").format(literal))
    if text is None or space.session.succeeds(trial, unless=_MISFITS):
        return literal
    raise Problem(
        "The column “%(name)s” holds %(found)s, and “%(value)s” is not such a value. Write it as "
        "the table shows it.",
        name=column.name,
        found=spoken(column),
        value=text[:200],
    )


def compared_with(column: Column, value: Value) -> sql.Composable:
    """A day stands for all its hours: 31 January at noon is at most 31 January."""
    by_day = column.base_type in TIMESTAMPS and re.fullmatch(_DAY, value.label)
    return column.identifier + sql.SQL("::date" if by_day else "")

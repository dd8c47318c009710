"""Which column types can hold which values without loss."""

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import INTEGER_TYPES, TIMESTAMP, ScalarType
from macroportal.warehouse.tables.catalog import Column

FLOATS = ("real", "double precision")
NUMBERS = (*INTEGER_TYPES, "numeric", *FLOATS)
TEXTS = ("text", "character varying", "bpchar", "name")
TIMESTAMPS = ("timestamp without time zone", "timestamp with time zone")
DATES = ("date", *TIMESTAMPS)
_UNORDERED = (
    "json",
    "jsonpath",
    "xml",
    "point",
    "line",
    "lseg",
    "box",
    "path",
    "polygon",
    "circle",
)

FITTING = {
    ScalarType.STRING: TEXTS,
    ScalarType.INTEGER: INTEGER_TYPES,
    ScalarType.DECIMAL: NUMBERS,
    ScalarType.BOOLEAN: ("boolean",),
    ScalarType.DATE: ("date",),
}


def widest(first: Column, second: Column) -> Column | None:
    """The first column, with a type that holds the values of both; None where there is none."""
    if first.type == second.type:
        return first
    types = {first.base_type, second.base_type}
    if len(types) == 1:
        return retyped(first, first.base_type)
    if types <= set(INTEGER_TYPES):
        return retyped(first, max(types, key=INTEGER_TYPES.index))
    if types <= set(NUMBERS):
        return retyped(first, "numeric")
    if types <= set(TEXTS):
        return retyped(first, "text")
    for timestamp in TIMESTAMPS:
        if types == {"date", timestamp}:
            return retyped(first, timestamp)
    return None


def has_order(column: Column) -> bool:
    return column.base_type.removesuffix("[]") not in _UNORDERED


def comparable(column: Column) -> Column:
    """The column, if it can be compared, sorted and grouped."""
    if not has_order(column):
        raise Problem(
            "The column “%(name)s” holds %(found)s, whose values cannot be compared. Choose "
            "another, or first make it text with the operation “as text”.",
            name=column.name,
            found=spoken(column),
        )
    return column


def retyped(column: Column, base_type: str) -> Column:
    return Column(column.name, base_type, base_type)


def cast(column: Column, wanted: Column) -> sql.Composable:
    if column.type == wanted.type:
        return column.identifier
    # A float cast straight to numeric is rounded to 15 digits; its text has them all.
    via = "::text" if column.base_type in FLOATS else ""
    return column.identifier + sql.SQL(f"{via}::{wanted.type}")


def read_as(base_type: str) -> str:
    """The type in which to read a value that is typed for such a column."""
    # A column of integers can be tested against 2.5.
    if base_type in NUMBERS:
        return ScalarType.DECIMAL
    if base_type in TIMESTAMPS:
        return TIMESTAMP
    return base_type if base_type in (ScalarType.DATE, ScalarType.BOOLEAN) else ScalarType.STRING


def spoken(column: Column) -> Message | str:
    """A column's type in the words of the port editor, where it has one there."""
    if column.base_type in TIMESTAMPS:
        is_zoned = column.base_type == TIMESTAMPS[1]
        return Message("date and time with a zone") if is_zoned else Message("date and time")
    fitting = (name.spoken for name, types in FITTING.items() if column.base_type in types)
    return next(fitting, column.base_type)

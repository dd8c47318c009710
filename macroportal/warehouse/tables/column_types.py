"""Which column types can hold which values without loss."""

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import INTEGER_TYPES, ScalarType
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


def comparable(column: Column) -> Column:
    """The column, if it can be compared, sorted and grouped."""
    if column.base_type.removesuffix("[]") in _UNORDERED:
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


def spoken(column: Column) -> str:
    """A column's type in the words of the port editor, where it has one there."""
    fitting = (name.value for name, types in FITTING.items() if column.base_type in types)
    return next(fitting, column.base_type)

"""The cells of a table that a query calls `t`, as they are compared, fetched and read."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

from psycopg import sql

from macroportal.warehouse.sql import text as texts
from macroportal.warehouse.sql.values import INTEGER_TYPES
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, FLOATS, NUMBERS

Cell: TypeAlias = str | int | bool | float | Decimal | date | None

# Any other type is compared as text, which also serves those that have no order, such as json.
ORDERED_TYPES = (*NUMBERS, *DATES, "interval")

_PARSERS: dict[str, Callable[[str], Cell]] = {
    **dict.fromkeys(INTEGER_TYPES, int),
    **dict.fromkeys(FLOATS, float),
    **dict.fromkeys(DATES, datetime.fromisoformat),
    "date": date.fromisoformat,
    "numeric": Decimal,
    "boolean": "true".__eq__,
}


def as_text(column: Column) -> sql.Composed:
    return sql.SQL("t.{}::text").format(column.identifier)


def sort_terms(column: Column) -> list[sql.Composable]:
    """What orders the cells. Later terms only settle ties."""
    if column.base_type in ORDERED_TYPES:
        return [sql.Identifier("t", column.name)]
    return [*texts.sort_terms(as_text(column))]


def read_cell(sql_type: str, text: Any) -> Cell:
    """PostgreSQL's text for a value, as the number, date or boolean that it is."""
    if text is None:
        return None
    try:
        return _PARSERS.get(sql_type, str)(text)
    except ValueError:
        # Such as `infinity` or a year before 1, which Python's dates lack.
        return str(text)

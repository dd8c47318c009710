"""What may be put in a cell by hand."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import INTEGER_TYPES, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import (
    DATES,
    NUMBERS,
    TEXTS,
    TIMESTAMPS,
    read_as,
    retyped,
)
from macroportal.warehouse.tables.workspace import Workspace

_TIME = "time without time zone"
_ONE_DIGIT_HOUR = re.compile(r"(?<![^ T])(?=\d:)")


def is_editable(column: Column) -> bool:
    return column.base_type in (*NUMBERS, *TEXTS, *DATES, "boolean", _TIME)


def checked_text(column: Column, text: str) -> str:
    """A value in standard notation, as PostgreSQL and `read_cell` both read it."""
    if not is_editable(column):
        raise Problem("A column of the type %(type)s cannot be edited by hand.", type=column.type)
    if column.base_type not in (*TIMESTAMPS, _TIME):
        label = Value.parse(read_as(column.base_type), text).label
        is_whole = column.base_type in INTEGER_TYPES and Decimal(label) == int(Decimal(label))
        return label.partition(".")[0] if is_whole else label
    with suppress(ValueError):
        padded = _ONE_DIGIT_HOUR.sub("0", text.strip())
        moment = (time if column.base_type == _TIME else datetime).fromisoformat(padded)
        # A column with no zone would drop the offset.
        is_kept = not moment.tzinfo or column.base_type == TIMESTAMPS[1]
        if is_kept and (":" in padded or column.base_type != _TIME):
            return str(moment)
    raise Problem(
        "“%(value)s” is no time that this column can hold. Write a time as in 09:30.",
        value=text[:200],
    )


def widened(space: Workspace, column: Column, texts: Collection[str]) -> Column | None:
    """The column with a wider type, if its own would round, cut or refuse one of these values."""
    wide = "numeric" if column.base_type in NUMBERS else column.base_type
    wide = "text" if column.base_type in TEXTS else wide
    if wide == column.type or not texts:
        return None
    lost = sql.SQL(
        "select from unnest({}::text[]) v where v::{wide}::{own}::text::{wide} <> v::{wide} limit 1"
    ).format(list(texts), wide=sql.SQL(wide), own=sql.SQL(column.type))
    # The query fails on a number that is too large for the column.
    with suppress(Problem), space.session.transaction():
        if not space.count(lost):
            return None
    return retyped(column, wide)

"""What is typed above a column of the grid, as a condition on its cells."""

import re
from collections.abc import Callable

from psycopg import sql

from macroportal.warehouse.browsing.cells import as_text
from macroportal.warehouse.sql.names import check_text
from macroportal.warehouse.sql.values import INTEGER_TYPES, ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, NUMBERS

_COMPARISON = re.compile(r"(<>|!=|<=|>=|<|>|=)?\s*(.*)", re.DOTALL)


def typed_test(column: Column, text: str, standard: Callable[[str], str]) -> sql.Composed:
    check_text(text)
    found = _COMPARISON.fullmatch(text)
    assert found
    sign, operand = (found[1] or "").replace("!=", "<>"), found[2]
    value = as_text(column)
    if sign in ("=", "<>") and not operand:
        return sql.SQL("coalesce({}, '') {} ''").format(value, sql.SQL(sign))
    read: Callable[[str], sql.Composable] = sql.Literal
    if scalar_type := _filter_type(column):
        cast = "::date" if scalar_type is ScalarType.DATE else ""
        value = sql.SQL("t.{}{}").format(column.identifier, sql.SQL(cast))

        def read(typed: str) -> sql.Composable:
            parsed = Value.parse(scalar_type, standard(typed.strip())).text or ""
            # Left to take the column's own type, unless that would refuse a fraction or its size.
            whole = re.fullmatch(r"-?\d{1,18}", parsed)
            wider = "::bigint" if whole else "::numeric"
            suffix = wider if column.base_type in INTEGER_TYPES else ""
            return sql.SQL("{}{}").format(parsed, sql.SQL(suffix))

        if not sign and ".." in operand:
            least, _, greatest = operand.partition("..")
            return sql.SQL("{} between {} and {}").format(value, read(least), read(greatest))
    elif not sign:
        pattern = re.sub(r"([\\%_])", r"\\\1", operand)
        return sql.SQL("{} ilike {}").format(value, f"%{pattern}%")
    operator = "is distinct from" if sign == "<>" else sign or "="
    return sql.SQL("{} {} {}").format(value, sql.SQL(operator), read(operand))


def _filter_type(column: Column) -> ScalarType | None:
    if column.base_type in NUMBERS:
        return ScalarType.DECIMAL
    if column.base_type in DATES:
        return ScalarType.DATE
    return ScalarType.BOOLEAN if column.base_type == "boolean" else None

"""Text read as a number or a date. Nothing is guessed: a row that does not fit is refused."""

from datetime import date, timedelta

from psycopg import sql

from macroportal.files.options import DateOrder, DecimalMark
from macroportal.messages import Message
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.sql.blanks import is_filled, trimmed
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, FLOATS, NUMBERS
from macroportal.warehouse.tables.keys import row_spelled_out
from macroportal.warehouse.tables.row_sets import RowSet

_GROUP_MARKS = " \u00a0\u2009\u202f'\u2019"
_NUMBER_EXAMPLES = {None: "-1234.5", ".": "-1,234.5", ",": "-1 234,5"}
_DATE_EXAMPLES = {"ymd": "2026-01-31", "dmy": "31/01/2026", "mdy": "01/31/2026"}
_DATE_PARTS = {"y": "(?!0000)[0-9]{4}", "m": "(0?[1-9]|1[0-2])", "d": "(0?[1-9]|[12][0-9]|3[01])"}
# As SQL arrays: the days that every year has, as they stand beside the year, and some years.
_USUAL_DAYS = {
    order: "{" + ",".join(f"{date(2001, 1, 1) + timedelta(n):{layout}}" for n in range(365)) + "}"
    for order, layout in {"ymd": "-%m-%d", "dmy": "%d/%m/", "mdy": "%m/%d/"}.items()
}
_USUAL_YEARS = "{" + ",".join(map(str, range(1990, 2050))) + "}"


def as_number(table: RowSet, column: Column, decimal: DecimalMark | None) -> sql.Composable:
    if column.base_type in NUMBERS:
        return column.identifier + sql.SQL("::text::numeric" if column.base_type in FLOATS else "")
    mark = decimal or "."
    marks = _GROUP_MARKS + ("," if mark == "." else ".") if decimal else _GROUP_MARKS
    digits = f"(([0-9]+|[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    minus, text = "[-\u2212]", trimmed(column.identifier)
    plain = sql.SQL("translate({}, {}, '.')::numeric").format(text, f"{mark}{marks}+-\u2212()")
    cases = _bare_number(column, mark) + sql.SQL(
        "when {0} ~ {1} then {3} when {0} ~ {2} then -{3}"
    ).format(text, f"^[+]?{digits}$", f"^({minus}{digits}|{digits}{minus}|[(]{digits}[)])$", plain)
    message = Message(
        "“%(value)s” in the column “%(name)s” is not a number like %(example)s, in the row "
        "(%(row)s). Correct it, or choose its decimal mark."
    )
    return _or_refused(table, column, cases, message, _NUMBER_EXAMPLES[decimal])


def as_date(table: RowSet, column: Column, order: DateOrder | None) -> sql.Composable:
    if column.base_type in DATES:
        return sql.SQL("{}::date").format(column.identifier)
    text, order = trimmed(column.identifier), order or "ymd"
    cases = [
        _usual_date(column, order),
        _with_marks(text, order),
        _with_marks(text, "ymd"),
        _digits_alone(text, order),
        _month_alone(text),
    ]
    message = Message(
        "“%(value)s” in the column “%(name)s” is not a date like %(example)s, in the row "
        "(%(row)s). Correct it, or choose its date order."
    )
    read = sql.SQL("(case {} end)").format(sql.SQL(" ").join(cases))
    otherwise = _or_refused(table, column, sql.SQL(""), message, _DATE_EXAMPLES[order])
    return sql.SQL("coalesce({}, ({})::date)").format(read, otherwise)


def _bare_number(column: Column, mark: str) -> sql.Composed:
    """Most texts are such as -1234.5. Their bytes show that twice as quickly as a pattern."""
    text = sql.SQL('{}::text collate "C"').format(column.identifier)
    return sql.SQL(
        "when btrim(ltrim(textsend({0}), '-'), '0123456789') in ('', {1})\n"
        "  and {0} not in ('', '-', {1}, {2}) and {0} not like '--%' then ({3})::numeric "
    ).format(
        text,
        mark,
        f"-{mark}",
        sql.SQL("{}" if mark == "." else "replace({}, ',', '.')").format(text),
    )


def _usual_date(column: Column, order: DateOrder) -> sql.Composed:
    """Most texts are such as the example. Two lists show that far more quickly than a pattern."""
    template = "when right({0}, -4) = any ({1}) and left({0}, 4) = any ({2}) then ({0})::date"
    if order != "ymd":
        template = (
            "when left({0}, 6) = any ({1}) and right({0}, -6) = any ({2}) then make_date("
            "right({0}, 4)::integer, substr({0}, {3}, 2)::integer, substr({0}, {4}, 2)::integer)"
        )
    text = sql.SQL('{}::text collate "C"').format(column.identifier)
    places = (4, 1) if order == "dmy" else (1, 4)
    return sql.SQL(template).format(text, _USUAL_DAYS[order], _USUAL_YEARS, *places)


def _with_marks(text: sql.Composable, order: str) -> sql.Composed:
    part = sql.SQL("split_part(translate({}, '/.', '--'), '-', {})::integer")
    parts = {letter: part.format(text, place) for place, letter in enumerate(order, 1)}
    return _day_of(text, "[-/.]".join(_DATE_PARTS[letter] for letter in order), parts)


def _digits_alone(text: sql.Composable, order: str) -> sql.Composed:
    layout = order.replace("y", "yyyy").replace("m", "mm").replace("d", "dd")
    part = sql.SQL("substr({}, {}, {})::integer")
    parts = {c: part.format(text, layout.index(c) + 1, layout.count(c)) for c in order}
    return _day_of(text, "".join(_DATE_PARTS[c].replace("0?", "0") for c in order), parts)


def _month_alone(text: sql.Composable) -> sql.Composed:
    """A period such as 2026-01 or 01/2026 gives its first day."""
    year, month = _DATE_PARTS["y"], "(0[1-9]|1[0-2])"
    return sql.SQL(
        "when {0} ~ {1} then make_date(left({0}, 4)::integer, right({0}, 2)::integer, 1) "
        "when {0} ~ {2} then make_date(right({0}, 4)::integer, left({0}, 2)::integer, 1)"
    ).format(text, f"^{year}[-/]{month}$", f"^{month}[-/]{year}$")


def _day_of(text: sql.Composable, pattern: str, parts: dict[str, sql.Composed]) -> sql.Composed:
    """NULL for 30 February, where make_date() would raise an error that names no row."""
    day = sql.SQL("(make_date({y}, {m}, 1) + ({d} - 1))").format(**parts)
    return sql.SQL("when {0} ~ {1} then case when date_part('day', {2}) = {3} then {2} end").format(
        text, f"^{pattern}$", day, parts["d"]
    )


def _or_refused(
    table: RowSet, column: Column, cases: sql.Composable, message: Message, example: str
) -> sql.Composed:
    refused = refusal(
        message,
        value=column.identifier,
        name=column.name,
        example=example,
        row=row_spelled_out(table.columns),
    )
    return sql.SQL("case {} when ({}) is not true then null when {} then null end").format(
        cases, is_filled(column.identifier), refused
    )

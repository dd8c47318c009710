"""Deciding the type of each column, from all its cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from macroportal.files.cells.formula_guard import unguard
from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Findings, shown
from macroportal.files.cells.spool import Cells, encode
from macroportal.files.options import DateOrder, DecimalMark
from macroportal.files.typing.codes import proves_point, refuse_codes_as_dates, refuse_merged_codes
from macroportal.files.typing.conversions import WIDER, Conversion, cell_by_cell, require
from macroportal.files.typing.date_columns import (
    DateProfile,
    are_compact_dates,
    choose_order,
    date_conversion,
    profile_dates,
    refuse_day_numbers,
    require_dates,
    warn_of_dates_as_numbers,
)
from macroportal.files.typing.headings import names_amounts, names_codes, names_dates
from macroportal.files.typing.number_columns import (
    choose_mark,
    given_mark,
    likely_marks,
    number_conversion,
)
from macroportal.files.typing.profiles import Profile, profile
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

T = TypeVar("T")

_KINDS = {
    "string": CellKind.TEXT,
    "integer": CellKind.NUMBER,
    "decimal": CellKind.NUMBER,
    "boolean": CellKind.BOOLEAN,
    "date": CellKind.DATE,
}
_SCALARS = {
    "text": ScalarType.STRING,
    "bigint": ScalarType.INTEGER,
    "numeric": ScalarType.DECIMAL,
    "boolean": ScalarType.BOOLEAN,
}
# An amount or a date in a form that we do not read.
_NEARLY_VALUE = re.compile(
    r"""
    \D{0,5} \d+ ([\s,.']\d{3})* [.,]\d+ \D{0,5}               # 12.50 CR
    | \d\d?([-/.]) (\d\d?\2\d{4} | [^\W\d]{3,9}\.?\2\d) .*     # 10-Nov-9
    | \d\d? \D{3,18} (19|20)\d\d                               # 13 de enero de 2025
    | (19|20)\d\d \D [01]?\d \D [0-3]?\d (\D.*)?               # 2025-01-13-10.30.00
    | (19|20)\d\d [01]\d [0-3]\d (T\d{4} | \d{6}\D) .*         # 20250113T103000Z
    | (?=(\D*\d){6}) \D{0,16} \d .{0,24} \d[:h]\d\d .{0,20}    # Mon Jan 13 10:30:00 CET 2025
    """,
    re.VERBOSE,
)
_BOOLEANS = {
    **dict.fromkeys(("true", "vrai", "yes", "oui", "t", "y", "1"), "true"),
    **dict.fromkeys(("false", "faux", "no", "non", "f", "n", "0"), "false"),
}


@dataclass(frozen=True)
class _Column:
    cells: Cells
    asked: ScalarType | None
    # Its SQL type in the earlier file.
    before: str | None
    kind: CellKind
    profile: Profile
    dates: DateProfile | None


def choose_conversions(table: list[Cells], findings: Findings) -> list[Conversion]:
    """A conversion for each column. One that has a problem stays text, for the preview."""
    names = [cells.name for cells in table]
    # A remembered column that has gone is reported as a change.
    for unknown in sorted(
        (findings.settings.types or {}).keys() - names - findings.remembered.columns.keys()
    ):
        findings.problems.append(
            Message(
                "A type is set (types) for “%(column)s”, but the columns are: %(columns)s.",
                column=unknown,
                columns=", ".join(names),
            )
        )
    columns = [_examine(cells, findings) for cells in table]
    numbers = [column.profile for column in columns if column.kind == CellKind.NUMBER]
    marks = _unambiguous_marks(columns, findings)
    dates = [column.dates.likely_orders() for column in columns if column.dates]
    orders = {likely[0] for likely in dates if len(likely) == 1}
    options, before = findings.settings, findings.remembered
    shown_here = {
        "decimal": given_mark(options) or _only(marks),
        "date_order": options.date_order or _only(orders),
    }
    findings.conventions = {key: value for key, value in shown_here.items() if value}
    marks = marks or ({before.decimal} if before.decimal else set())
    orders = orders or ({before.date_order} if before.date_order else set())
    conversions, types = [], {}
    for column in columns:
        try:
            conversion = _conversion(column, _only(marks), _only(orders), findings)
            # A column keeps its earlier type where this file's cells would fit a narrower one.
            if not column.asked and column.before == WIDER.get(conversion.sql_type, ""):
                conversion = _as_type(column.before, conversion)
            types[column.cells.name] = conversion.type
        except Problem as problem:
            findings.problems.append(problem.message)
            conversion = _text_conversion(findings)
        conversions.append(conversion)
    # A setting is left unset if columns disagree on it, or if the user is being asked for it.
    if not findings.problems:
        marks = marks or {given_mark(findings.settings) or "."}
        orders = orders or {"dmy" if any(c.dates and c.dates.ordered for c in columns) else "ymd"}
    mark = given_mark(findings.settings) or _only(marks)
    if mark:
        grouping = {s.thousands for found in numbers for s in found.formats(mark)} - {""}
        findings.set_detected(thousands=_only(grouping or {""}))
    findings.set_detected(decimal=mark, date_order=_only(orders))
    findings.settings = findings.settings.model_copy(
        update={"types": types | (findings.settings.types or {})}
    )
    return conversions


def _unambiguous_marks(columns: list[_Column], findings: Findings) -> set[DecimalMark]:
    """The decimal marks of the unambiguous columns.

    Empty if an ambiguous column would rely on points that may belong to codes, such as 4.1.
    """
    numbers = [(c, likely_marks(c.profile)) for c in columns if c.kind == CellKind.NUMBER]
    marks = {likely[0] for _, likely in numbers if len(likely) == 1}
    is_needed = any(
        len(likely) > 1 and c.profile.formats(".") != c.profile.formats(",")
        for c, likely in numbers
    )
    if marks != {"."} or not is_needed:
        return marks
    delimiter = findings.settings.delimiter
    unambiguous = (c for c, likely in numbers if len(likely) == 1)
    return marks if any(proves_point(c.cells, c.profile, delimiter) for c in unambiguous) else set()


def _only(choices: Iterable[T]) -> T | None:
    found = list(choices)
    return found[0] if len(found) == 1 else None


def _examine(cells: Cells, findings: Findings) -> _Column:
    asked = (findings.settings.types or {}).get(cells.name)
    if not asked and cells.name in findings.text_columns:
        asked = ScalarType.STRING
    before = findings.remembered.columns.get(cells.name)
    found = Profile() if asked in ("string", "date") else profile(cells, may_be_text=not asked)
    if asked:
        kind = _KINDS[asked]
    elif before == "text" and not (found.has_figures and found.main_kind() != CellKind.TEXT):
        kind = CellKind.TEXT
    elif _holds_compact_dates(cells, found, before):
        asked, kind = ScalarType.DATE, CellKind.DATE
    else:
        kind = found.main_kind()
    dates = profile_dates(cells) if kind == CellKind.DATE else None
    if dates and not asked and 2 * dates.non_dates > dates.seen:
        kind, dates = CellKind.TEXT, None
    return _Column(cells, asked, before, kind, found, dates)


def _holds_compact_dates(cells: Cells, found: Profile, before: str | None) -> bool:
    # Names such as ECRITUREDATE run their words together. A mandate or a candidate is no date.
    has_word = names_dates(cells.name) or re.fullmatch(
        r"\w*(?<!up)(?<!man)(?<!i)date\w*", cells.name.lower()
    )
    is_named = bool(has_word) and before not in ("bigint", "numeric")
    is_digits = found.count(CellKind.NUMBER, CellKind.CODE) > found.count(
        CellKind.TEXT, CellKind.DATE
    )
    return (is_named or before == "date") and is_digits and are_compact_dates(cells)


def _as_type(sql_type: str, conversion: Conversion) -> Conversion:
    return replace(conversion, type=_SCALARS.get(sql_type, ScalarType.DATE), sql_type=sql_type)


def _blank_type(column: _Column) -> str:
    """With no cell to go by, the earlier file decides, or else the column's name."""
    name, before = column.cells.name, column.before
    if before and before != "any" and column.asked in (None, _SCALARS.get(before, "date")):
        return before
    if column.asked:
        return column.asked.sql_type
    if names_dates(name) and not names_codes(name):
        return "date"
    return "numeric" if names_amounts(name) else "text"


def _conversion(
    column: _Column, mark: DecimalMark | None, order: DateOrder | None, findings: Findings
) -> Conversion:
    cells = column.cells
    if cells.is_blank and (sql_type := _blank_type(column)) != "text":
        return _as_type(sql_type, Conversion(ScalarType.STRING, "", cell_by_cell(str)))
    if column.kind == CellKind.NUMBER:
        mark = choose_mark(
            cells, column.profile, None if names_codes(cells.name) else mark, findings
        )
        if not column.asked:
            refuse_day_numbers(cells)
            refuse_merged_codes(cells, column.profile)
            warn_of_dates_as_numbers(cells, findings)
        return number_conversion(cells, column.profile, mark, column.asked, findings)
    if column.dates:
        if not column.asked and column.profile.count(CellKind.NUMBER):
            require_dates(
                cells, lambda text: kind_of(text) == CellKind.DATE or None, Message("a date")
            )
        order = choose_order(cells, column.dates, order, findings)
        if not column.asked and column.before != "date":
            refuse_codes_as_dates(cells, has_order=bool(findings.settings.date_order))
        return date_conversion(cells, column.dates, order, findings)
    if column.kind == CellKind.BOOLEAN:
        require(cells, _boolean, Message("true or false"))
        return Conversion(ScalarType.BOOLEAN, "boolean", cell_by_cell(_boolean))
    if not column.asked:
        _explain_text(column, findings)
    return _text_conversion(findings)


def _boolean(text: str) -> str | None:
    return _BOOLEANS.get(text.removeprefix(NUMBER_CELL).strip().lower())


def _text_conversion(findings: Findings) -> Conversion:
    if findings.settings.raw:
        return Conversion(
            ScalarType.STRING, "text", lambda chunk: chunk.replace(encode(NUMBER_CELL), b"")
        )
    return Conversion(ScalarType.STRING, "text", unguard)


def _nearly_value(cells: Cells) -> tuple[int, str] | None:
    """The first cell that is nearly a number or a date, if most of a sample are."""
    form = re.compile(r"(?s).*\d.*") if names_amounts(cells.name) else _NEARLY_VALUE
    texts = [] if names_codes(cells.name) else cells.sample()
    near = [text for text in texts if len(text) < 60 and form.fullmatch(text)]
    return cells.first(lambda text: text.strip() == near[0]) if 2 * len(near) > len(texts) else None


def _explain_text(column: _Column, findings: Findings) -> None:
    cells, found = column.cells, column.profile
    values = (CellKind.NUMBER, CellKind.DATE)
    is_mostly = found.count(*values) >= max(1, found.count(CellKind.TEXT, CellKind.CODE))
    # Whole numbers among texts are usually codes, and earlier files may have shown as much.
    was_values = column.before not in (None, "any", "text")
    is_codes = (
        not (was_values or names_amounts(cells.name))
        and not found.has_figures
        and (column.before == "text" or not found.count(CellKind.TEXT))
    )
    if is_mostly or was_values:
        odd = cells.first(lambda text: kind_of(text) not in values)
    else:
        odd, is_codes = _nearly_value(cells), False
    if odd and not (is_codes and column.before == "text"):
        (findings.notes if is_codes else findings.warnings).append(
            Message(
                "Column “%(column)s” is text, because of cells such as “%(value)s” on line "
                "%(line)s. If it should be, set its type to string (types).",
                column=cells.name,
                value=shown(odd[1]),
                line=odd[0],
            )
        )
    if any(form.padded for form in found.forms):
        findings.notes.append(
            Message(
                "Some texts in column “%(column)s” start or end with a space. "
                "To remove those, choose to trim spaces (trim).",
                column=cells.name,
            )
        )

"""Deciding the type of each column, from all its cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from macroportal.files.cells.formula_guard import unguard
from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Findings, shown
from macroportal.files.cells.spool import Cells, encode
from macroportal.files.options import DateOrder, DecimalMark
from macroportal.files.typing.conversions import Conversion, cell_by_cell, require
from macroportal.files.typing.date_columns import (
    DateProfile,
    choose_order,
    date_conversion,
    profile_dates,
    refuse_day_numbers,
    require_dates,
)
from macroportal.files.typing.dotted_codes import proves_point, refuse_merged_codes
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
_BOOLEANS = {
    **dict.fromkeys(("true", "vrai", "yes", "oui", "t", "y", "1"), "true"),
    **dict.fromkeys(("false", "faux", "no", "non", "f", "n", "0"), "false"),
}


@dataclass(frozen=True)
class _Column:
    cells: Cells
    asked: ScalarType | None
    kind: CellKind
    profile: Profile
    dates: DateProfile | None


def choose_conversions(table: list[Cells], findings: Findings) -> list[Conversion]:
    """A conversion for each column. One that has a problem stays text, for the preview."""
    names = [cells.name for cells in table]
    for unknown in sorted((findings.settings.types or {}).keys() - names):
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
    conversions, types = [], {}
    for column in columns:
        try:
            conversion = _conversion(column, _only(marks), _only(orders), findings)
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
    found = Profile() if asked in ("string", "date") else profile(cells, may_be_text=not asked)
    kind = _KINDS[asked] if asked else found.main_kind()
    dates = profile_dates(cells) if kind == CellKind.DATE else None
    if dates and not asked and 2 * dates.non_dates > dates.seen:
        kind, dates = CellKind.TEXT, None
    return _Column(cells, asked, kind, found, dates)


def _conversion(
    column: _Column, mark: DecimalMark | None, order: DateOrder | None, findings: Findings
) -> Conversion:
    cells = column.cells
    if column.kind == CellKind.NUMBER:
        if not column.asked:
            refuse_day_numbers(cells)
        mark = choose_mark(cells, column.profile, mark, findings)
        if not column.asked:
            refuse_merged_codes(cells, column.profile, mark)
        return number_conversion(cells, column.profile, mark, column.asked, findings)
    if column.dates:
        if not column.asked and column.profile.count(CellKind.NUMBER):
            require_dates(
                cells, lambda text: kind_of(text) == CellKind.DATE or None, Message("a date")
            )
        order = choose_order(cells, column.dates, order, findings)
        return date_conversion(cells, column.dates, order, findings)
    if column.kind == CellKind.BOOLEAN:
        require(cells, _boolean, Message("true or false"))
        return Conversion(ScalarType.BOOLEAN, "boolean", cell_by_cell(_boolean))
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


def _explain_text(column: _Column, findings: Findings) -> None:
    cells, found = column.cells, column.profile
    values = (CellKind.NUMBER, CellKind.DATE)
    mostly_values = found.count(*values) >= max(1, found.count(CellKind.TEXT, CellKind.CODE))
    if mostly_values and (odd := cells.first(lambda text: kind_of(text) not in values)):
        findings.notes.append(
            Message(
                "Column “%(column)s” is text, because of cells such as “%(value)s” on line "
                "%(line)s.",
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

"""Checks for a detected header that may be the wrong row, or a row of values."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Row, is_empty, shown
from macroportal.files.layout.headers import (
    cells_under,
    has_periods,
    is_figure,
    is_labels,
    is_tabular,
    is_year,
    names_values,
    usual_width,
)
from macroportal.messages import Message

_NUMBERS = (CellKind.NUMBER, CellKind.CODE)
_MONTH = "(0[1-9]|1[0-2])"
_PERIOD_OR_RATE = re.compile(rf"20\d\d\.?{_MONTH}|{_MONTH}\.20\d\d|[\d.,]+\s*%")
_CENTS = re.compile(r"(?!20\d\d\.).*[.,]\d\d[^\d%]*")
_PLAIN = re.compile(r"\d+([.,]\d)?")
_REFERENCE = re.compile(r"\S*\d\S*")


def header_questions(
    lines: Sequence[int], rows: Sequence[Row], header: int, *, assumed: bool
) -> Iterator[Message]:
    if (start := _skipped_table(rows, header)) is not None:
        yield Message(
            "Line %(second)s looks like the header, but the lines from %(first)s look like a "
            "table too, and would be skipped. Say which line is the header (header_row).",
            first=lines[start],
            second=lines[header],
        )
    if _looks_like_values(rows, header):
        yield Message(
            "Line %(line)s looks like values, not column names. Say which line is the header "
            "(header_row), or that there is none (no_header).",
            line=lines[header],
        )
    elif assumed and (cell := _like_those_below(rows, header)):
        yield Message(
            "Line %(line)s may hold values, not column names: “%(value)s” is like the cells below "
            "it. Say which line is the header (header_row), or that there is none (no_header).",
            line=lines[header],
            value=shown(cell),
        )
    if other := _other_header(rows, header):
        yield Message(
            "The header may be on line %(first)s or on line %(second)s. Say which (header_row).",
            first=lines[header],
            second=lines[other],
        )


def _skipped_table(rows: Sequence[Row], header: int) -> int | None:
    """Where a table starts among the rows above the header, which may then be more than titles."""
    above = [index for index in range(header) if is_tabular(rows[index])]
    if not above:
        return None
    below = [row for row in rows[header + 1 :] if not is_empty(row)]
    figures = Counter(n for index in above for n, cell in enumerate(rows[index]) if is_figure(cell))
    # One figure is common in titles, as in "Account number", "12345".
    has_column = max(figures.values(), default=0) > 1
    runs_into_header = len(list(takewhile(is_tabular, reversed(rows[:header])))) > 1
    is_repeated = any(_names(rows[index]) <= _names(rows[header]) for index in above[:-1])
    # The detected table is short and has no figures, like a block of signatures.
    is_appendix = not any(is_figure(cell) for row in below for cell in row) and (
        len(above) > len(below) + (not figures)
    )
    # The row just above would do as a header too.
    is_twin = (
        above[-1] == header - 1
        and len(_names(rows[header - 1])) >= len(rows[header])
        and is_labels(rows[header - 1])
    )
    is_table = has_column or runs_into_header or is_repeated or is_appendix or is_twin
    return above[0] if is_table else None


def _names(row: Row) -> set[str]:
    return {cell.strip() for cell in row} - {""}


def _other_header(rows: Sequence[Row], header: int) -> int | None:
    """A row just below the detected header that may be the real one."""
    named = sum(bool(cell.strip()) for cell in rows[header])
    for index in range(header + 1, min(header + 8, len(rows) - 1)):
        row, after_gap = rows[index], is_empty(rows[index - 1])
        words = sum(kind_of(cell) == CellKind.TEXT for cell in row)
        if after_gap and words >= named and is_labels(row) and not is_labels(rows[index + 1]):
            return index
        if all(map(is_labels, rows[header + 1 : index + 1])) and names_values(rows, index):
            return index
        width = sum(bool(cell.strip()) for cell in row)
        if words and width >= named and not is_empty(rows[index + 1]) and has_periods(rows, index):
            is_first = all(CellKind.NUMBER not in map(kind_of, r) for r in rows[header + 1 : index])
            if after_gap + is_first + (width > named) > 1:
                return index
    return None


def _looks_like_values(rows: Sequence[Row], header: int) -> bool:
    """Whether the supposed header holds values like those below, or figures above no table."""
    below = [row for row in rows[header + 1 :] if not is_empty(row)]
    if (not below or len(rows[header]) > usual_width(below)) and any(map(is_figure, rows[header])):
        return True
    pairs = list(zip(rows[header], cells_under(rows, header), strict=True))
    if any(_CENTS.fullmatch(name) and is_figure(name) and not cell for name, cell in pairs):
        return True
    columns = [
        (name, kind_of(name), kind_of(cell))
        for name, cell in pairs
        if name.strip() and cell and not is_year(name)
    ]
    if any(own == under == CellKind.DATE for _, own, under in columns):
        return True
    numbers = [name for name, own, under in columns if own in _NUMBERS and under in _NUMBERS]
    unlike = [(name, own) for name, own, under in columns if own != under]
    if not numbers or not unlike:
        return bool(numbers)
    # The first column of a pivoted report is named by a word, and so is a total.
    return (
        rows[header][0] in numbers
        or any(own == CellKind.TEXT and _REFERENCE.fullmatch(name) for name, own in unlike)
        or not _are_headings([name.removeprefix(NUMBER_CELL).strip() for name in numbers])
    )


def is_assumed(rows: Sequence[Row], header: int) -> bool:
    """Whether no cell shows that it is a name, as a word above a number or a date does."""
    pairs = zip(rows[header], cells_under(rows, header), strict=True)
    under = {kind_of(cell) for name, cell in pairs if kind_of(name) == CellKind.TEXT}
    return CellKind.TEXT in under and under <= {CellKind.TEXT, CellKind.BLANK}


def _like_those_below(rows: Sequence[Row], header: int) -> str | None:
    """A cell of an assumed header that comes again in its column, or is a code like all there."""
    for n, name in enumerate(map(str.strip, rows[header])):
        below = {row[n].strip() for row in rows[header + 1 :] if n < len(row)} - {""}
        is_code = kind_of(name) == CellKind.TEXT and _REFERENCE.fullmatch(name)
        if name in below or (is_code and set(map(_pattern, below)) == {_pattern(name)}):
            return name
    return None


def _pattern(code: str) -> str:
    return re.sub(r"\d", "9", re.sub(r"[^\W\d_]", "A", code))


def _are_headings(numbers: list[str]) -> bool:
    """Whether numbers name the columns of a pivoted report: periods, rates or a rising series."""
    if all(map(_PERIOD_OR_RATE.fullmatch, numbers)):
        return True
    if not all(map(_PLAIN.fullmatch, numbers)):
        return False
    is_series = len(numbers) > 2 or (len(numbers) == 2 and len(numbers[0]) == len(numbers[1]))
    return is_series and all(
        a < b for a, b in pairwise(float(n.replace(",", ".")) for n in numbers)
    )

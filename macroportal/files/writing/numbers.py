"""Exact numbers in a workbook, where a spreadsheet keeps 15 digits and its sums skip text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import sql

from macroportal.files.writing.rows import ExportColumn, Rows
from macroportal.messages import Message

_EXCEL_DIGITS = 15
# Below this, a spreadsheet keeps a number's cents.
_LARGE = 10 ** (_EXCEL_DIGITS - 2)
_LONGEST_CELL = 300


class Double(float):
    """XlsxWriter formats a number to 16 digits, and a double can need 17."""

    def __format__(self, specification: str) -> str:
        return repr(self).removesuffix(".0").upper()


class _LongDecimal(float):
    """A decimal with more digits than a spreadsheet keeps. An import reads it back whole."""

    def __init__(self, text: str) -> None:
        self._text = text if "." in text else f"{text}.0"

    def __format__(self, specification: str) -> str:
        return f"{self._text}0"


def as_number(text: str) -> tuple[float, str] | None:
    """The cell's number and format, or None for what is no number to a spreadsheet, such as NaN."""
    number = Double(text)
    if not math.isfinite(number):
        return None
    whole, _, fraction = text.lstrip("-").partition(".")
    if len(text) > _LONGEST_CELL:
        return number, "General"
    if len((whole + fraction).strip("0")) > _EXCEL_DIGITS:
        return _LongDecimal(text), "General" if abs(number) < _LARGE else "0.00"
    # Division pads its results with zeros.
    places = len(fraction) if len(fraction) <= 6 else len(fraction.rstrip("0"))
    return number, ("0." + "0" * min(places, 30)).rstrip(".")


@dataclass
class LongNumbers:
    """The columns in which a spreadsheet would alter a number's units or cents.

    A column is all numbers or all text, so that no sum takes in only some of its rows.
    """

    # Those with whole numbers alone. They may well be codes, so they keep every digit, as text.
    codes: list[str] = field(default_factory=list)
    amounts: list[str] = field(default_factory=list)
    widths: dict[str, int] = field(default_factory=dict)

    @classmethod
    def find(
        cls, cursor: psycopg.Cursor[Any], rows: Rows, columns: list[ExportColumn]
    ) -> "LongNumbers":
        exact = [column for column in columns if column.family in ("integer", "decimal")]
        measure = sql.SQL(
            """ARRAY[max(scale({value})), max(length(trunc({value})::text)) FILTER (
                WHERE CASE WHEN abs({value}) >= {large} THEN length(rtrim(translate(
                    round({value}, 2)::text, '-.', ''), '0')) > {digits} END)]"""
        )
        measures = [
            measure.format(value=c.value + sql.SQL("::numeric"), large=_LARGE, digits=_EXCEL_DIGITS)
            for c in exact
        ]
        measured = cursor.execute(rows.select(*measures), prepare=False).fetchone() if exact else ()
        found = cls()
        for column, (decimals, length) in zip(exact, measured or (), strict=True):
            if length:
                (found.amounts if decimals else found.codes).append(column.name)
                found.widths[column.name] = min(length + 5, 60)
        return found

    def warnings(self) -> Iterator[Message]:
        for name in self.codes:
            yield Message(
                "The column “%(column)s” has whole numbers of more than 15 digits, which a "
                "spreadsheet would alter. All of it is written as text, which SUM skips. If it "
                "holds amounts, export as CSV. If it holds codes, make it a text column.",
                column=name,
            )
        for name in self.amounts:
            yield Message(
                "The column “%(column)s” has amounts of more than 15 digits, which a spreadsheet "
                "rounds to 15. For every digit, export as CSV.",
                column=name,
            )

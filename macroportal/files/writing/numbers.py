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
# Up to this many decimals are shown even where they are zeros.
MOST_PLACES = 6


def with_places(places: int) -> str:
    return ("0." + "0" * places).rstrip(".")


_PLACES = [with_places(places) for places in range(MOST_PLACES + 1)]


def double(number: float) -> str:
    return repr(number).removesuffix(".0").upper()


def as_number(text: str) -> tuple[str, str] | None:
    """The cell's number and format, or None for what is no number to a spreadsheet, such as NaN."""
    whole, _, fraction = text.partition(".")
    if len(text) <= _EXCEL_DIGITS and len(fraction) <= MOST_PLACES and text[-1].isdigit():
        return text.rstrip("0").rstrip(".") if fraction else text, _PLACES[len(fraction)]
    if not math.isfinite(number := float(text)):
        return None
    if len(text) > _LONGEST_CELL:
        return double(number), "General"
    if len((whole.lstrip("-") + fraction).strip("0")) > _EXCEL_DIGITS:
        # By the last zero, an import knows to read every digit.
        return f"{whole}.{fraction or 0}0", "General" if abs(number) < _LARGE else "0.00"
    # Division pads its results with zeros.
    places = len(fraction) if len(fraction) <= MOST_PLACES else len(fraction.rstrip("0"))
    return double(number), with_places(min(places, 30))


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

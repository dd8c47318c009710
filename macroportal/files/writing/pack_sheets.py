"""One sheet of a pack: what is asked for, and what its rows turn out to need."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Any

import psycopg
from psycopg import sql

from macroportal.files import limits
from macroportal.files.totals.in_tables import total_row_label
from macroportal.files.wording import explained
from macroportal.files.writing.cell_values import Number, fits_cell
from macroportal.files.writing.numbers import MOST_PLACES, LongNumbers, as_number, with_places
from macroportal.files.writing.rows import ExportColumn, Rows, Written
from macroportal.messages import Message, Problem

NUMBERS = ("integer", "decimal", "float")
# The same word in English and in French.
TOTAL = "Total"
# For a title, the row under it, the header and the totals.
_OTHER_ROWS = 4


@dataclass(frozen=True)
class PackSheet:
    name: str
    rows: Rows
    title: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    widths: Mapping[str, int] = field(default_factory=dict)
    totals: Sequence[str] = ()
    freeze: bool = True
    # In a template: the cell of the first heading.
    start: str | None = None


def _about(sheet: str, reason: Message) -> Message:
    return Message("Sheet “%(sheet)s”: %(reason)s", sheet=sheet, reason=reason)


def naming_sheet(sheet: str) -> AbstractContextManager[None]:
    return explained(partial(_about, sheet))


@dataclass(frozen=True)
class Measured:
    sheet: PackSheet
    columns: list[ExportColumn]
    long: LongNumbers
    height: int
    # By column: the length of its longest value, and of that without its decimals.
    lengths: dict[str, int] = field(default_factory=dict)
    digits: dict[str, int] = field(default_factory=dict)
    # By column: a format that shows all its decimals, and its sum.
    formats: dict[str, str] = field(default_factory=dict)
    totals: dict[str, Number] = field(default_factory=dict)

    @classmethod
    def of(cls, cursor: psycopg.Cursor[Any], sheet: PackSheet) -> "Measured":
        with naming_sheet(sheet.name):
            columns = sheet.rows.prepare(cursor)
            long = LongNumbers.find(cursor, sheet.rows, columns)
            measures = (_measures(column, column.name in sheet.totals) for column in columns)
            query = sheet.rows.select(sql.SQL("count(*)"), *measures)
            [(height, *found)] = cursor.execute(query, prepare=False).fetchall()
            _check_size(sheet, height)
            measured = cls(sheet, columns, long, height)
            for column, (length, digits, places, total) in zip(columns, found, strict=True):
                total = total or "0"
                measured.lengths[column.name] = max(int(length or 0), len(total))
                measured.digits[column.name] = max(int(digits or 0), len(total.partition(".")[0]))
                measured._add(column, places, total)
            sums = {c: one[-1] for c, one in zip(columns, found, strict=True)}
            _refuse_second_total(cursor, sheet.rows, sums)
            return measured

    def _add(self, column: ExportColumn, places: str | None, total: str) -> None:
        name = column.name
        if places and int(places) <= MOST_PLACES:
            self.formats[name] = with_places(int(places))
        if name in self.sheet.totals:
            number = as_number(total)
            if not number or column.family not in NUMBERS or name in self.long.codes:
                raise Problem(
                    "The column “%(column)s” holds values that a spreadsheet cannot add up. "
                    "Remove it from the totals.",
                    column=name,
                )
            # A plain 0 is what programs write for a formula that they have not worked out.
            self.totals[name] = "0.0" if number[0] == "0" else number[0], number[1]

    @property
    def label_column(self) -> str | None:
        """The one in which the total row says what it is."""
        return next((c.name for c in self.columns if c.name not in self.totals), None)

    def values(self, cursor: psycopg.Cursor[Any]) -> Generator[Sequence[str | None]]:
        query = self.sheet.rows.in_order(*(column.value for column in self.columns))
        with cursor.copy(sql.SQL("COPY ({}) TO STDOUT").format(query)) as copy:
            yield from copy.rows()


def written(sheets: Sequence[Measured]) -> Written:
    warnings = (_about(one.sheet.name, said) for one in sheets for said in one.long.warnings())
    return Written(sum(one.height for one in sheets), tuple(warnings))


def _measures(column: ExportColumn, has_total: bool) -> sql.Composable:
    places = "max(scale({0}))" if column.family == "decimal" else "NULL"
    # A cast from a float to numeric would keep only 15 digits.
    exact = "{0}::text::numeric" if column.family == "float" else "{0}"
    total = f"sum({exact})" if has_total and column.family in NUMBERS else "NULL"
    digits = "max(length(split_part({0}::text, '.', 1)))" if column.family in NUMBERS else "NULL"
    measures = f"ARRAY[max(length({{0}}::text)), {digits}, {places}, {total}]::text[]"
    return sql.SQL(measures).format(column.value)


def _refuse_second_total(
    cursor: psycopg.Cursor[Any], rows: Rows, sums: Mapping[ExportColumn, str | None]
) -> None:
    texts = [column.value for column in sums if column.family == "text"]
    label = total_row_label(
        ((column.value, Decimal(total or 0)) for column, total in sums.items()),
        lambda test: cursor.execute(replace(rows, condition=test).select(*texts), prepare=False),
    )
    if label:
        raise Problem(
            "The row “%(label)s” already adds up the others, so a total would count them twice. "
            "Remove this sheet’s totals, or that row.",
            label=label,
        )


def _check_size(sheet: PackSheet, height: int) -> None:
    if height > limits.EXCEL_ROWS - _OTHER_ROWS:
        raise Problem(
            "The table has %(rows)s rows, and a sheet holds %(limit)s. Export it as CSV.",
            rows=height,
            limit=limits.EXCEL_ROWS - _OTHER_ROWS,
        )
    if not fits_cell(sheet.title):
        raise Problem("The title is too long for a cell. Shorten it.")

"""Writing a table as an Excel workbook, a row at a time."""

import math
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import count
from typing import Any, BinaryIO
from urllib.parse import quote

import psycopg
import xlsxwriter
from psycopg import sql

from macroportal.files import limits
from macroportal.files.options import ExportOptions
from macroportal.files.reading.xlsx_package import ALL_DIGITS_PROPERTY, TEXT_COLUMN_PROPERTY
from macroportal.files.writing.numbers import Double, LongNumbers, as_number
from macroportal.files.writing.rows import ExportColumn, Family, Rows, Written
from macroportal.messages import Problem
from macroportal.warehouse.sql.text import sort_terms

_EPOCH = datetime(1899, 12, 30)
# Excel counts a 29 February 1900, so programs disagree about the days before it.
_FIRST_DAY = datetime(1900, 3, 1)
_DATE_FORMATS = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
_NAME_LENGTH = 31


def write_workbook(
    cursor: psycopg.Cursor[Any], rows: Rows, file: BinaryIO, options: ExportOptions
) -> Written:
    """Nothing is written if it is refused."""
    columns = rows.prepare(cursor)
    key = _sheet_key(columns, options)
    values = _sheet_values(cursor, rows if options.sheet_per else replace(rows, order=None), key)
    long = LongNumbers.find(cursor, rows, columns)
    default = options.sheet or "Data"
    titles = [(value or "(blank)") if options.sheet_per else default for value in values]
    statement = sql.SQL("COPY ({}) TO STDOUT").format(
        rows.in_order(key, *(column.value for column in columns))
    )
    with tempfile.TemporaryDirectory() as folder:
        book = _Book(file, folder, columns, long)
        names = sheet_names(titles or [default])
        sheets = dict(zip(values, [book.add_sheet(name) for name in names], strict=False))
        heights = dict.fromkeys(values, 0)
        with cursor.copy(statement) as copy:
            for value, *cells in copy.rows():
                if value not in heights or heights[value] + 1 >= limits.EXCEL_ROWS:
                    raise Problem("The table changed during the export. Export it again.")
                heights[value] += 1
                book.write_row(sheets[value], heights[value], cells)
        book.close()
    return Written(sum(heights.values()), tuple(long.warnings()))


def _sheet_key(columns: list[ExportColumn], options: ExportOptions) -> sql.Composable:
    if not options.sheet_per:
        return sql.SQL("NULL::text")
    for column in columns:
        if column.name == options.sheet_per:
            template = "trim_scale({})::text" if column.family == "decimal" else "{}::text"
            return sql.SQL(template).format(column.value)
    raise Problem(
        "The table has no column “%(column)s” to make sheets from (sheet_per). "
        "Its columns are: %(columns)s.",
        column=options.sheet_per,
        columns=", ".join(column.name for column in columns),
    )


def _sheet_values(cursor: psycopg.Cursor[Any], rows: Rows, key: sql.Composable) -> list[str | None]:
    """The `sheet_per` value of each sheet, in order. Refuses rows that would not fit."""
    query = sql.SQL(
        """SELECT key, count(*), min(rank), max(rank)
        FROM (SELECT key, row_number() OVER () AS rank FROM ({}) keys (key)) ranked
        GROUP BY key ORDER BY {}, {} LIMIT {}"""
    ).format(rows.in_order(key), *sort_terms(sql.SQL("key")), limits.MAX_SHEETS + 1)
    found = cursor.execute(query, prepare=False).fetchall()
    if len(found) > limits.MAX_SHEETS:
        raise Problem(
            "The workbook would have more than %(limit)s sheets. "
            "Choose a column with fewer values (sheet_per).",
            limit=limits.MAX_SHEETS,
        )
    if (tallest := max((height for _, height, _, _ in found), default=0)) >= limits.EXCEL_ROWS:
        raise Problem(
            "A sheet would have %(rows)s rows, and Excel holds %(limit)s below the header. "
            "Export as CSV, or make one sheet per value of a column (sheet_per).",
            rows=tallest,
            limit=limits.EXCEL_ROWS - 1,
        )
    if rows.order and all(last - first + 1 == height for _, height, first, last in found):
        # The sort keeps each sheet's rows together, so it also says which sheet comes first.
        return [value for value, *_ in sorted(found, key=lambda sheet: sheet[2])]
    values = [value for value, *_ in found]
    if all(value is None or re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) for value in values):
        values.sort(key=lambda value: Decimal(value or "Infinity"))
    return values


def sheet_names(titles: Iterable[str]) -> list[str]:
    """Names that Excel accepts: short, without its reserved characters, distinct in any case."""
    taken, names = {"history"}, []
    for title in titles:
        legal = re.sub(r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", "-", title)
        for number in count(1):
            suffix = f" ({number})" if number > 1 else ""
            units = legal.encode("utf-16-le")[: 2 * (_NAME_LENGTH - len(suffix))]
            name = (units.decode("utf-16-le", "ignore").strip("' ") or "-") + suffix
            if name.casefold() not in taken:
                break
        taken.add(name.casefold())
        names.append(name)
    return names


def _as_number(text: str, family: Family) -> tuple[float, str] | None:
    """The cell's number and format, or None if it has to be text."""
    if family == "float":
        return (Double(text), "General") if math.isfinite(float(text)) else None
    if family in ("integer", "decimal"):
        return as_number(text)
    if family in _DATE_FORMATS:
        with suppress(ValueError):
            if family == "time":
                moment = datetime.combine(_EPOCH, time.fromisoformat(text))
            elif (moment := datetime.fromisoformat(text)) < _FIRST_DAY or text.endswith("BC"):
                return None
            if moment.microsecond % 1000 == 0:
                return Double((moment - _EPOCH) / timedelta(days=1)), _DATE_FORMATS[family]
    return None


class _Book:
    def __init__(
        self, file: BinaryIO, folder: str, columns: list[ExportColumn], long: LongNumbers
    ) -> None:
        self._columns = columns
        self._long = long
        self._workbook = workbook = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        self._format = cache(lambda pattern: workbook.add_format({"num_format": pattern}))
        self._heading = workbook.add_format({"bold": True, "bottom": 1, "num_format": "@"})
        workbook.set_custom_property(ALL_DIGITS_PROPERTY, True)
        for number, column in enumerate(columns, 1):
            if column.family == "text":
                # Percent-encoded, since XML and Excel each escape some characters their own way.
                name = quote(column.name).replace("_", "%5F")
                workbook.set_custom_property(f"{TEXT_COLUMN_PROPERTY} {number}", name)

    def add_sheet(self, name: str) -> Any:
        sheet = self._workbook.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for position, column in enumerate(self._columns):
            narrowest = 20 if column.family in ("text", "timestamp", "timestamptz") else 18
            width = max(narrowest, len(column.name) + 2, self._long.widths.get(column.name, 0))
            sheet.set_column(position, position, width)
            self._write_text(sheet, 0, position, column.name, self._heading)
        return sheet

    def write_row(self, sheet: Any, row: int, cells: list[str | None]) -> None:
        for position, (column, text) in enumerate(zip(self._columns, cells, strict=True)):
            if not text:
                continue
            if column.family == "boolean":
                sheet.write_boolean(row, position, text == "true")
            elif column.name not in self._long.codes and (
                number := _as_number(text, column.family)
            ):
                sheet.write_number(row, position, number[0], self._format(number[1]))
            else:
                self._write_text(sheet, row, position, text, None)

    def _write_text(self, sheet: Any, row: int, position: int, text: str, style: Any) -> None:
        if len(text.encode("utf-16-le")) > 2 * limits.EXCEL_CELL_CHARACTERS:
            raise Problem(
                "Row %(row)s of column “%(column)s” has more than the %(limit)s characters that "
                "an Excel cell holds. Shorten it, or export as CSV.",
                row=row,
                column=self._columns[position].name,
                limit=limits.EXCEL_CELL_CHARACTERS,
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such a text for its own markup, and copy it unescaped.
            sheet.write_rich_string(row, position, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, position, text, style)

    def close(self) -> None:
        self._workbook.close()

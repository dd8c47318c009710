"""Writing a table as an Excel workbook, a row at a time."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, BinaryIO

import psycopg
from psycopg import sql

from macroportal.files import limits
from macroportal.files.options import ExportOptions
from macroportal.files.writing.book import Book, Sheet, new_book, sheet_names, text_cell
from macroportal.files.writing.numbers import LongNumbers
from macroportal.files.writing.rows import ExportColumn, Rows, Written
from macroportal.messages import Problem
from macroportal.warehouse.sql.text import sort_terms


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
    with new_book(file, (column.name for column in columns if column.family == "text")) as book:
        added = [_add_sheet(book, name, columns, long) for name in sheet_names(titles or [default])]
        sheets, write = dict(zip(values, added, strict=False)), book.row_writer(columns, long, {})
        with cursor.copy(statement) as copy:
            for row in copy.rows():
                sheet = sheets.get(row[0])
                if sheet is None or sheet.height >= limits.EXCEL_ROWS:
                    raise Problem("The table changed during the export. Export it again.")
                write(sheet, row[1:])
    return Written(sum(sheet.height - 1 for sheet in added), tuple(long.warnings()))


def _add_sheet(book: Book, name: str, columns: list[ExportColumn], long: LongNumbers) -> Sheet:
    sheet, heading = (
        book.add_sheet(name, len(columns)),
        book.style(bold=1, bottom=1, num_format="@"),
    )
    sheet.worksheet.freeze_panes(1, 0)
    for position, column in enumerate(columns):
        narrowest = 20 if column.family in ("text", "timestamp", "timestamptz") else 18
        width = max(narrowest, len(column.name) + 2, long.widths.get(column.name, 0))
        sheet.worksheet.set_column(position, position, width)
    sheet.add_row([text_cell(column.name, heading) for column in columns])
    return sheet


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

"""Writing several tables as one formatted workbook."""

import re
from collections.abc import Sequence
from contextlib import closing
from typing import Any, BinaryIO

import psycopg

from macroportal.files.writing.book import (
    Book,
    Sheet,
    blank_cell,
    formula_cell,
    new_book,
    sheet_names,
    text_cell,
)
from macroportal.files.writing.cell_values import DATE_FORMATS
from macroportal.files.writing.pack_sheets import (
    NUMBERS,
    TOTAL,
    Measured,
    PackSheet,
    naming_sheet,
    written,
)
from macroportal.files.writing.rows import ExportColumn, Written

_NARROWEST, _WIDEST = 10, 60
_HEADING = {"bold": 1, "bottom": 1, "bg_color": "#E9EEF5", "num_format": "@"}
_TOTAL = {"bold": 1, "top": 1}


def write_pack(cursor: psycopg.Cursor[Any], sheets: Sequence[PackSheet], file: BinaryIO) -> Written:
    measured = [Measured.of(cursor, sheet) for sheet in sheets]
    columns = [column for one in measured for column in one.columns]
    others = {column.name for column in columns if column.family != "text"}
    with new_book(file, sorted({column.name for column in columns} - others)) as book:
        for name, one in zip(sheet_names(s.name for s in sheets), measured, strict=True):
            with naming_sheet(one.sheet.name):
                _write_sheet(cursor, book, book.add_sheet(name, len(one.columns)), one)
    return written(measured)


def _write_sheet(cursor: psycopg.Cursor[Any], book: Book, sheet: Sheet, table: Measured) -> None:
    if table.sheet.title:
        sheet.add_row([text_cell(table.sheet.title, book.style(bold=1, font_size=14))])
        sheet.add_row([])
    sheet.add_row(
        [
            text_cell(column.name, book.style(**_HEADING, align=_alignment(column)))
            for column in table.columns
        ]
    )
    _lay_out(sheet, table)
    formats = {**table.formats, **table.sheet.formats}
    write = book.row_writer(table.columns, table.long, formats)
    with closing(table.values(cursor)) as rows:
        for values in rows:
            write(sheet, values)
    if not table.totals:
        return
    # With no row, it adds up the heading, which is text.
    first, cells = sheet.height - max(table.height - 1, 0), []
    for letter, column in zip(sheet.letters, table.columns, strict=True):
        if total := table.totals.get(column.name):
            style = book.style(**_TOTAL, num_format=formats.get(column.name, total[1]))
            formula = f"SUM({letter}{first}:{letter}{sheet.height})"
            cells.append(formula_cell(formula, total[0], style))
        elif column.name == table.label_column:
            cells.append(text_cell(TOTAL, book.style(**_TOTAL)))
        else:
            cells.append(blank_cell(book.style(**_TOTAL)))
    sheet.add_row(cells)


def _lay_out(sheet: Sheet, table: Measured) -> None:
    """For a sheet whose last row so far is its header."""
    worksheet = sheet.worksheet
    widths = [table.sheet.widths.get(c.name) or _fitting_width(table, c) for c in table.columns]
    for position, width in enumerate(widths):
        worksheet.set_column(position, position, width)
    if table.sheet.freeze:
        worksheet.freeze_panes(sheet.height, 0)
    worksheet.repeat_rows(sheet.height - 1)
    worksheet.fit_to_pages(1, 0)
    if sum(widths) > 90:
        worksheet.set_landscape()


def _alignment(column: ExportColumn) -> str:
    return "right" if column.family in (*NUMBERS, *DATE_FORMATS) else "left"


def _fitting_width(table: Measured, column: ExportColumn) -> int:
    """A number that is too wide for its column would show as ####."""
    length = table.lengths[column.name]
    if number_format := table.sheet.formats.get(column.name):
        added = max(len(part) for part in re.sub(r"\[[^]]*\]|[#,]", "", number_format).split(";"))
        if column.family in NUMBERS:
            digits = table.digits[column.name]
            length = digits + digits // 3 + added + 2 * ("%" in number_format)
        elif column.family in DATE_FORMATS:
            # The name of a day or a month is longer than its code.
            length = added + 5 * len(re.findall("mmmm|dddd", number_format))
    return min(max(length, len(column.name), _NARROWEST - 2) + 2, _WIDEST)

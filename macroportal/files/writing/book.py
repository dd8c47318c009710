"""A new workbook. XlsxWriter makes all of it but the rows, which are several times faster to
write as XML than through its calls for each cell."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import count
from typing import Any, BinaryIO
from urllib.parse import quote
from xml.sax.saxutils import escape

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from macroportal.files.reading.xlsx_package import ALL_DIGITS_PROPERTY, TEXT_COLUMN_PROPERTY
from macroportal.files.writing.cell_values import cell_text, fits_cell, number_reader, too_long
from macroportal.files.writing.numbers import LongNumbers
from macroportal.files.writing.rows import ExportColumn

_NAME_LENGTH = 31


@contextmanager
def new_book(file: BinaryIO, text_columns: Iterable[str]) -> Iterator["Book"]:
    """Nothing is written to the file after an error."""
    with tempfile.TemporaryDirectory() as folder:
        workbook = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        workbook.set_custom_property(ALL_DIGITS_PROPERTY, True)
        for number, name in enumerate(text_columns, 1):
            # Percent-encoded, since XML and Excel each escape some characters their own way.
            encoded = quote(name).replace("_", "%5F")
            workbook.set_custom_property(f"{TEXT_COLUMN_PROPERTY} {number}", encoded)
        yield Book(workbook)
        workbook.close()


class _TooLong(Exception):
    pass


class Book:
    """A cell is handed around as its XML, from after its address."""

    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self.style = cache(self._style)

    def add_sheet(self, name: str, width: int) -> "Sheet":
        return Sheet(self._workbook.add_worksheet(name), width)

    def _style(self, **properties: object) -> int:
        return int(self._workbook.add_format(properties)._get_xf_index())

    def row_writer(
        self, columns: Sequence[ExportColumn], long: LongNumbers, formats: Mapping[str, str]
    ) -> Callable[["Sheet", Sequence[str | None]], None]:
        writers = [self._cell_writer(c, long, formats.get(c.name)) for c in columns]

        def write(sheet: Sheet, values: Sequence[str | None]) -> None:
            try:
                sheet.add_row([v and to(v) for to, v in zip(writers, values, strict=True)])
            except _TooLong as error:
                raise too_long(sheet.height, error.args[0]) from None

        return write

    def _cell_writer(
        self, column: ExportColumn, long: LongNumbers, number_format: str | None
    ) -> Callable[[str], str]:
        read = number_reader(column, long)
        style = cache(lambda usual: self.style(num_format=number_format or usual))

        @lru_cache(maxsize=2048)
        def cell(text: str) -> str:
            if number := read(text):
                return f' s="{style(number[1])}"><v>{number[0]}</v></c>'
            if column.family == "boolean":
                return f' t="b"><v>{int(text == "true")}</v></c>'
            if not fits_cell(text):
                raise _TooLong(column.name)
            return text_cell(text)

        return cell


class Sheet:
    def __init__(self, worksheet: Any, width: int) -> None:
        # For all but its cells.
        self.worksheet = worksheet
        self.letters: list[str] = list(map(xl_col_to_name, range(width)))
        self.height = 0
        worksheet.dim_rowmin = worksheet.dim_colmin = 0
        worksheet.dim_colmax = width - 1

    def add_row(self, cells: Sequence[str | None]) -> None:
        self.worksheet.dim_rowmax = self.height
        self.height += 1
        row = str(self.height)
        xml = [f'<c r="{at}{row}"{c}' for at, c in zip(self.letters, cells, strict=False) if c]
        self.worksheet.fh.write(f'<row r="{row}">{"".join(xml)}</row>')


def text_cell(text: str, style: int = 0) -> str:
    spaces = ' xml:space="preserve"' if text != text.strip() else ""
    styled = f' s="{style}"' if style else ""
    return f'{styled} t="inlineStr"><is><t{spaces}>{escape(cell_text(text))}</t></is></c>'


def formula_cell(formula: str, value: str, style: int) -> str:
    return f' s="{style}"><f>{formula}</f><v>{value}</v></c>'


def blank_cell(style: int) -> str:
    return f' s="{style}"/>'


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

"""Reading the rows of a workbook's sheet."""

import re
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import BinaryIO
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from olefile.olefile import OleFileError
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from macroportal.files import limits
from macroportal.files.cells.kinds import CellKind, is_value, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Batches, Findings, duration
from macroportal.files.layout.headers import HEAD_ROWS, is_figure
from macroportal.files.reading.xls_records import xls_facts
from macroportal.files.reading.xlsx_package import Package, check_extent
from macroportal.messages import Message, Problem

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Blanks, and numbers that are too short to hold a formula's noise.
_SHORT_NUMBERS = re.compile(r"(?:(?:''|(?!-0\.0\0)-?[0-9.]{1,14})\0)++")
_DAMAGED = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ParseError, ExpatError, OleFileError),
    *(LookupError, OverflowError, struct.error, EOFError, ValueError, RuntimeError),
)


def is_workbook(file: BinaryIO) -> bool:
    """By content, since many programs save delimited text under the name .xls."""
    return _signature(file) in (_ZIP, _OLE)


def _signature(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(4)


def read_sheet(file: BinaryIO, filename: str, findings: Findings) -> Batches:
    with tempfile.NamedTemporaryFile() as copy:
        try:
            if package := Package(file, copy) if _signature(file) == _ZIP else None:
                findings.text_columns = package.text_columns()
            else:
                limits.check_unpacked_size(file.seek(0, 2))
                file.seek(0)
            with CalamineWorkbook.from_object(copy.name if package else file) as workbook:
                sheet = _choose_sheet(workbook, package, findings)
                position = workbook.sheet_names.index(sheet.name)
            last = sheet.end or (0, 0)
            facts = package.facts(sheet.name, last) if package else xls_facts(file, position)
        except _DAMAGED:
            raise Problem(
                "“%(file)s” cannot be read as a workbook. It may be damaged or protected by a "
                "password: open it and save it again as .xlsx or CSV.",
                file=filename,
            ) from None
        findings.sum_lines = facts.sum_lines
        if hidden := facts.hidden_lines:
            findings.notes.append(
                Message(
                    "Hidden rows were read like the others: %(count)s, first on line %(line)s.",
                    count=len(hidden),
                    line=min(hidden),
                )
            )
        # Only delimited text is ever guarded against formulas.
        findings.settings = findings.settings.model_copy(update={"sheet": sheet.name, "raw": True})
        batches = _batches(sheet, iter(facts.written), findings)
        yield from _with_merged_labels(batches, sheet, facts.merged, findings)


def _choose_sheet(
    workbook: CalamineWorkbook, package: Package | None, findings: Findings
) -> CalamineSheet:
    worksheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    findings.sheets = [s.name for s in worksheets]
    listed = ", ".join(findings.sheets)
    before = findings.remembered
    # Last month's sheet is not the obvious one once the workbook has gained another.
    earlier = before.options.sheet if before.options and before.sheets == findings.sheets else None
    if wanted := findings.settings.sheet or earlier:
        names = [n for n in findings.sheets if n == wanted] or [
            n for n in findings.sheets if n.strip().casefold() == wanted.strip().casefold()
        ]
        if not names:
            raise Problem(
                "The workbook has no sheet “%(sheet)s”. Choose one of these (sheet): %(sheets)s.",
                sheet=wanted,
                sheets=listed,
            )
    else:
        names = [s.name for s in worksheets if s.visible == SheetVisibleEnum.Visible]
    found: list[tuple[CalamineSheet, str | None]] = []
    for name in names:
        uncomputed = package.check_sheet(name) if package else None
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=not (package and package.is_ods))
        if sheet.end:
            check_extent(name, sheet.end[0] + 1, sheet.end[1] + 1)
            found.append((sheet, uncomputed))
        if sum(_is_table(sheet) for sheet, _ in found) > 1:
            break
    if not found:
        raise Problem("The file holds no rows. Check that it is the right one.")
    size = max((s.height * s.width for s, _ in found if _is_table(s)), default=0)
    holding = [(s, cell) for s, cell in found if _is_table(s) or (size and _is_list(s, size))]
    (sheet, uncomputed), *others = holding or found
    if others:
        findings.problems.append(
            Message("Several sheets hold data. Choose one (sheet): %(sheets)s.", sheets=listed)
        )
    elif not wanted and len(worksheets) > 1:
        findings.notes.append(Message("Only sheet “%(sheet)s” was read.", sheet=sheet.name))
    if uncomputed:
        findings.problems.append(
            Message(
                "The formula in cell %(cell)s has no saved result, or a 0 in its place. "
                "Open the workbook in a spreadsheet program, recalculate it and save it again.",
                cell=uncomputed,
            )
        )
    return sheet


def _is_table(sheet: CalamineSheet) -> bool:
    return sheet.height > 1 and sheet.width > 1


def _is_list(sheet: CalamineSheet, table_cells: int) -> bool:
    """Whether a single column or row is data: it holds values, or is no smaller than the table."""
    texts = (_text(cell) for row in sheet.iter_rows() for cell in row)
    cells = list(islice(filter(str.strip, texts), max(table_cells, HEAD_ROWS)))
    if len(cells) >= table_cells:
        return True
    values = [cell for cell in cells if is_value(cell)]
    # A cover sheet may have one date or year.
    return 2 * len(values) >= len(cells) and (len(values) > 1 or any(map(is_figure, values)))


def _with_merged_labels(
    batches: Batches, sheet: CalamineSheet, ranges: list[tuple[int, int, int]], findings: Findings
) -> Batches:
    """A label that is merged over several rows belongs to each. A figure must count only once."""
    with suppress(MergedCellsNotSupported, MergedCellsNotLoaded):
        ranges = [(*a, b[0]) for a, b in sheet.merged_cell_ranges if b[0] > a[0]]
    ranges = sorted(ranges, reverse=True)
    left = sheet.start[1] if sheet.start else 0
    # By column: the last line of the range, and its label.
    labels: dict[int, tuple[int, str]] = {}
    figures = []
    for lines, rows in batches:
        for line, row in zip(lines, rows, strict=True) if ranges or labels else ():
            labels = {column: label for column, label in labels.items() if label[0] >= line}
            for column, (_, text) in labels.items():
                row[column] = row[column] or text
            while ranges and ranges[-1][0] < line:
                top, column, bottom = ranges.pop()
                if top + 1 == line and 0 <= (column := column - left) < len(row):
                    if kind_of(row[column]) == CellKind.NUMBER:
                        figures.append(line)
                    else:
                        labels[column] = bottom + 1, row[column]
        yield lines, rows
    if figures:
        findings.warnings.append(
            Message(
                "A number is merged over several rows, first on line %(line)s. Only the first of "
                "them has it. If it is a code, repeat it in each row.",
                line=figures[0],
            )
        )


def _batches(
    sheet: CalamineSheet, written: Iterator[tuple[int, int, str]], findings: Findings
) -> Batches:
    # Rows come from the top of the sheet, but columns only from the first that is used.
    first = findings.settings.header_row or 1
    every_row: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    source = islice(every_row, first - 1, None)
    left, exact = sheet.start[1] if sheet.start else 0, next(written, None)
    error_noted = False
    while cells := list(islice(source, HEAD_ROWS)):
        columns = list(zip(*cells, strict=True))
        kinds = [set(map(type, column)) for column in columns]
        texts = list(map(_texts, columns, kinds))
        rows = list(map(list, zip(*texts, strict=True)))
        while exact and exact[0] < first + len(rows):
            line, column, text = exact
            if line >= first and 0 <= column - left < sheet.width:
                rows[line - first][column - left] = text
            exact = next(written, None)
        whole = "".join(map("".join, texts))
        is_sound = len(whole) <= limits.MAX_CELL_CHARACTERS and "\0" not in whole
        is_sound &= error_noted or not any(CellError in kind for kind in kinds)
        for line, (row, originals) in enumerate(
            () if is_sound else zip(rows, cells, strict=True), first
        ):
            if max(map(len, row), default=0) > limits.MAX_CELL_CHARACTERS:
                raise limits.cell_too_long(line)
            if "\0" in "".join(row):
                raise Problem("Line %(line)s holds a NUL character. Remove it.", line=line)
            if not error_noted and CellError in map(type, originals):
                error_noted = True
                findings.notes.append(
                    Message(
                        "Some cells hold an error such as #N/A, first on line %(line)s.", line=line
                    )
                )
        yield range(first, first + len(rows)), rows
        first += len(rows)


def _texts(column: Sequence[object], kinds: set[type]) -> Sequence[str]:
    """What `_text` gives, without a call for each cell where the column is of one kind."""
    if kinds <= {str, date, datetime}:
        return list(map(str, column))
    if kinds <= {float, str} and _SHORT_NUMBERS.fullmatch(
        text := "\0".join(map(repr, column)) + "\0"
    ):
        marked = NUMBER_CELL + text.replace(".0\0", "\0").replace("\0", "\0" + NUMBER_CELL)
        return marked.replace(NUMBER_CELL + "''", "").split("\0")[:-1]
    return list(map(_text, column))


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, int | float):
        return _number(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        return duration(cell)
    return str(cell)


def _number(value: float) -> str:
    if abs(value) < 2**53 and value == int(value):
        return f"{NUMBER_CELL}{int(value)}"
    # A formula leaves binary noise past the 15 digits that Excel shows: 0.1 + 0.2 is 0.3 there.
    short = f"{value:.13g}"
    number = Decimal(short if short == f"{value:.15g}" else repr(value))
    return f"{NUMBER_CELL}{number:f}" if number.is_finite() else "#NUM!"

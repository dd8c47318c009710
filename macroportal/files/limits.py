"""How much a file may hold."""

import os
from typing import BinaryIO

from macroportal.messages import Problem

MEGABYTE = 1024 * 1024

MAX_FILE_BYTES = 1024 * MEGABYTE
MAX_UNPACKED_BYTES = 256 * MEGABYTE
MAX_SHEET_CELLS = 10_000_000
MAX_COLUMNS = 1_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 4_000_000

MAX_SHEETS = 250
EXCEL_ROWS = 1_048_576
EXCEL_CELL_CHARACTERS = 32_767
# A template and all that is poured into it are held in memory.
MAX_TEMPLATE_BYTES = 32 * MEGABYTE
MAX_POURED_CELLS = 500_000


def check_file_size(file: BinaryIO) -> None:
    file.seek(0, os.SEEK_END)
    if file.tell() > MAX_FILE_BYTES:
        raise Problem(
            "The file is larger than %(limit)s MB. Split it into smaller files.",
            limit=MAX_FILE_BYTES // MEGABYTE,
        )
    file.seek(0)


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise Problem(
            "The workbook unpacks to more than %(limit)s MB. Save the sheet as CSV.",
            limit=MAX_UNPACKED_BYTES // MEGABYTE,
        )


def check_width(width: int, line: int) -> None:
    if width > MAX_COLUMNS:
        raise Problem(
            "Line %(line)s has %(width)s columns, and the limit is %(limit)s. "
            "Check the separator, or remove some columns.",
            line=line,
            width=width,
            limit=MAX_COLUMNS,
        )


def cell_too_long(line: int) -> Problem:
    return Problem(
        "Line %(line)s has a cell of more than %(limit)s characters. "
        "Shorten it, or look for a quote that is never closed.",
        line=line,
        limit=MAX_CELL_CHARACTERS,
    )

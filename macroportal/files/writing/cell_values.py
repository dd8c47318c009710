"""What a workbook's cell holds for a value that PostgreSQL has written as text."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import partial
from typing import TypeAlias

from macroportal.files import limits
from macroportal.files.writing.numbers import LongNumbers, as_number, double
from macroportal.files.writing.rows import ExportColumn, Family
from macroportal.messages import Problem

# A number as the file spells it, and its number format.
Number: TypeAlias = tuple[str, str]

DATE_FORMATS = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
_EPOCH = datetime(1899, 12, 30)
# Excel counts a 29 February 1900, so programs disagree about the days before it.
_FIRST_DAY = datetime(1900, 3, 1)
# What XML cannot hold, and what would pass for a workbook's way of writing that.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}[_\x00-\x1f])")


def number_reader(column: ExportColumn, long: LongNumbers) -> Callable[[str], Number | None]:
    """The function gives None for a value that has to be text."""
    if column.family in ("integer", "decimal") and column.name not in long.codes:
        return as_number
    if column.family == "float":
        return lambda text: (double(float(text)), "General") if math.isfinite(float(text)) else None
    if column.family in DATE_FORMATS:
        return partial(_day_number, column.family)
    return lambda text: None


def _day_number(family: Family, text: str) -> Number | None:
    with suppress(ValueError):
        if family == "time":
            moment = datetime.combine(_EPOCH, time.fromisoformat(text))
        elif (moment := datetime.fromisoformat(text)) < _FIRST_DAY or text.endswith("BC"):
            return None
        if moment.microsecond % 1000 == 0:
            return double((moment - _EPOCH) / timedelta(days=1)), DATE_FORMATS[family]
    return None


def cell_text(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def fits_cell(text: str) -> bool:
    limit = limits.EXCEL_CELL_CHARACTERS
    return 2 * len(text) <= limit or len(text.encode("utf-16-le")) <= 2 * limit


def too_long(row: int, column: str) -> Problem:
    return Problem(
        "Row %(row)s of column “%(column)s” has more than the %(limit)s characters that "
        "an Excel cell holds. Shorten it, or export as CSV.",
        row=row,
        column=column,
        limit=limits.EXCEL_CELL_CHARACTERS,
    )

"""What a sheet's formats and formulas say, which the calamine reader does not expose."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from macroportal.files.cells.rows import duration

# The number formats that pad a code with zeros, or show a time with no date.
MEANINGFUL_FORMAT = re.compile(
    r"00+|(\[\$[^]]*\])?h+\\?:mm?(\\?:ss?(\.0+)?)?(\\? AM/PM)?(;@)?", re.IGNORECASE
)
BUILT_IN_FORMATS = dict.fromkeys(("18", "19", "20", "21"), "h:mm")
# A larger number in a time's format is a date of which only the time is shown.
MOST_DAYS = 10_000


@dataclass
class SheetFacts:
    # The line, column (from 0) and text of each number that calamine would alter, in order.
    written: Iterable[tuple[int, int, str]] = ()
    hidden_lines: set[int] = field(default_factory=set)
    # The lines with a formula that sums a range of its own column.
    sum_lines: set[int] = field(default_factory=set)
    # The top row, column and bottom row (from 0) of the merged cells that calamine leaves out.
    merged: list[tuple[int, int, int]] = field(default_factory=list)


def formatted(value: str, number_format: str) -> str | None:
    """The text of a number in a meaningful format, if that changes it."""
    if not number_format.strip("0"):
        is_padded = value.isdigit() and len(value) < len(number_format)
        return value.zfill(len(number_format)) if is_padded else None
    is_length = 1 <= abs(days := float(value)) < MOST_DAYS or -1 < days < 0
    return duration(timedelta(milliseconds=round(days * 86_400_000))) if is_length else None

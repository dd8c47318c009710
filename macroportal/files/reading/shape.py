"""Choosing the separator and the header of delimited text, together."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from macroportal.files import limits
from macroportal.files.cells.kinds import is_value
from macroportal.files.cells.numbers import is_number
from macroportal.files.cells.rows import Row, is_empty
from macroportal.files.layout.headers import find_header, is_header, is_labels, usual_width
from macroportal.files.options import ImportOptions

# On a tie the earlier one wins: commas are the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
# A larger file's shape is chosen from this much of it. Its other rows are checked all the same.
_SAMPLE_LINES = 10_000
_SAMPLE_CHARACTERS = 2 * limits.MEGABYTE

# A line drawn across a printed list.
RULE = re.compile(r"(?=.*[-=]{5})[-=+|:;,\s]+")


@dataclass(frozen=True)
class Shape:
    """One way to read a file's lines."""

    delimiter: str
    rows: list[Row]
    # The line on which each row starts, from 0.
    starts: list[int]
    header: int
    # A quote does not end properly.
    is_broken: bool

    @property
    def table(self) -> list[Row]:
        return [row for row in self.rows[self.header :] if not is_empty(row)]

    @property
    def is_spaced(self) -> bool:
        """Whether a space follows each separator, as in `a, b, c`."""
        later = self.rows[self.header][1:] if self.rows else []
        return bool(later) and all(cell.startswith(" ") for cell in later)


def take_sample(lines: Iterable[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        if len(sample) == _SAMPLE_LINES or (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return sample


def choose_shape(sample: list[str], options: ImportOptions) -> Shape:
    """The reading that makes a table, keeps most numbers and dates whole, and fits most rows."""
    if options.delimiter:
        return _shape(sample, options.delimiter, options)
    text = "".join(sample)
    found = [_shape(sample, delimiter, options) for delimiter in _DELIMITERS if delimiter in text]
    if sample and re.fullmatch(r'"[^"]*', sample[0].replace('""', "")):
        # The first cell spans lines, so lines taken one by one mean nothing.
        found = [shape for shape in found if not shape.is_broken]
    if not (tables := list(filter(_is_table, found))):
        # One column: take a delimiter that splits as little as may be.
        shapes = (_shape(sample, delimiter, options) for delimiter in ",;\t|")
        return min(shapes, key=lambda s: (s.is_broken, sum(map(len, s.rows)) - len(s.rows)))
    if len(tables) == 1:
        return tables[0]
    # Under names that every row fits, a row of values is no header: its cells hold a separator.
    named = [shape for shape in tables if is_header(shape.rows, shape.header)]
    top = min((s.header for s in named if not _misfits(s)), default=len(sample))
    return max((shape for shape in tables if shape in named or shape.header <= top), key=_merit)


def _shape(sample: list[str], delimiter: str, options: ImportOptions) -> Shape:
    rows, starts = [], [0]
    reader = csv.reader(sample, delimiter=delimiter, strict=True, quoting=quoting(options))
    with suppress(csv.Error):
        for row in reader:
            rows.append(row[: limits.MAX_COLUMNS + 1])
            starts.append(reader.line_num)
    # A stray quote must not hide the lines after it. The import will name it.
    is_broken = starts[-1] < len(sample)
    for line in sample[starts[-1] :]:
        rows.append(_split_line(line, delimiter))
        starts.append(starts[-1] + 1)
    header = 0 if options.header_row else find_header(rows)
    return Shape(delimiter, rows, starts, header, is_broken)


def _split_line(line: str, delimiter: str) -> Row:
    """A line by itself, with no complaint about its quotes."""
    text = line.rstrip("\r\n")[: limits.MAX_CELL_CHARACTERS]
    if text.count('"') % 2:
        text = text.replace('"', "")
    return next(csv.reader([text], delimiter=delimiter))[: limits.MAX_COLUMNS + 1]


def quoting(options: ImportOptions) -> Literal[0, 3]:
    return csv.QUOTE_NONE if options.quotes == "plain" else csv.QUOTE_MINIMAL


def _is_table(shape: Shape) -> bool:
    table = shape.table
    if not table or len(table[0]) < 2:
        return False
    if all(map(is_empty, shape.rows[: shape.header])):
        return True
    # What would be a title may be the header of one column of values such as 1,5 or Dupont, Jean.
    return not (
        (len(table) < 2 and len(table[0]) < 3 and shape.delimiter == ",")
        or 2 * sum(len(row) > 1 for row in table) <= len(table)
        or is_number(shape.delimiter.join(table[0]))
        or (shape.is_spaced and all(map(is_labels, table[:100])))
    )


def _misfits(shape: Shape) -> int:
    width = usual_width(table := shape.table)
    return sum(len(row) != width for row in table)


def _merit(shape: Shape) -> tuple[int, int]:
    # The wrong separator cuts values in two, and leaves others stuck to their neighbours.
    spread = shape.rows[:: len(shape.rows) // 50 + 1]
    in_values = sum(len(cell) for row in spread for cell in row if is_value(cell))
    return in_values, len(shape.table) - 3 * _misfits(shape)

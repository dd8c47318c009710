"""Reading the rows of delimited text."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice
from typing import BinaryIO

from macroportal.files import limits
from macroportal.files.cells.numbers import is_number
from macroportal.files.cells.rows import Batches, Findings, Row, is_empty
from macroportal.files.layout.headers import HEAD_ROWS, find_header, is_labels
from macroportal.files.reading.decoding import detect_encoding, read_lines
from macroportal.messages import Message, Problem

# On a tie the earlier one wins: commas are the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
# Larger batches survive into the garbage collector's older generations, and take 20% longer.
_BATCH_ROWS = 200
_BATCH_BYTES = limits.MEGABYTE
_SAMPLE_CHARACTERS = 2 * limits.MAX_LINE_CHARACTERS

csv.field_size_limit(limits.MAX_CELL_CHARACTERS)


def read_delimited(file: BinaryIO, findings: Findings) -> Batches:
    options = findings.settings
    encoding = options.encoding or detect_encoding(file)
    findings.set_detected(encoding=encoding)
    if not options.encoding and not encoding.startswith("utf"):
        findings.notes.append(
            Message("The file is not UTF-8, so it was read as %(encoding)s.", encoding=encoding)
        )
    skip = (options.header_row or 1) - 1
    lines = partial(read_lines, file, encoding, detected=not options.encoding)
    sample = _sample(islice(lines(), skip, None))
    if sample and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', sample[0])):
        findings.set_detected(delimiter=declared[1])
        skip, sample = skip + 1, sample[1:]
    delimiter = findings.settings.delimiter or _detect_delimiter(sample)
    spaced = _is_spaced(_parse(sample, delimiter))
    findings.set_detected(delimiter=delimiter, raw=False)
    if spaced:
        findings.set_detected(trim=True)
    spaced = spaced and bool(findings.settings.trim)
    return _batches(file, islice(lines(), skip, None), delimiter, spaced, skip)


def _sample(lines: Iterable[str]) -> list[str]:
    sample, size = [], 0
    for line in islice(lines, HEAD_ROWS):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    return sample


def _parse(sample: list[str], delimiter: str) -> list[Row]:
    """Parse rows with this delimiter, and stop at the first error."""
    rows: list[Row] = []
    with suppress(csv.Error):
        for row in csv.reader(sample, delimiter=delimiter, strict=True):
            rows.append(row[: limits.MAX_COLUMNS + 1])
    return rows


def _is_spaced(rows: list[Row]) -> bool:
    """Whether a space follows each separator, as in `a, b, c`."""
    header = find_header(rows)
    later = [] if header is None else rows[header][1:]
    return bool(later) and all(cell.startswith(" ") for cell in later)


def _detect_delimiter(sample: list[str]) -> str:
    parsed = {delimiter: _parse(sample, delimiter) for delimiter in _DELIMITERS}
    scores = {delimiter: _regularity(rows, delimiter) for delimiter, rows in parsed.items()}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    # One column: take a delimiter that splits nothing.
    return max(",;\t|", key=lambda d: (len(parsed[d]), all(len(row) < 2 for row in parsed[d])))


def _regularity(rows: list[Row], delimiter: str) -> int:
    """How well the rows line up under their header; 0 if they form no table."""
    header = find_header(rows)
    if header is None or (width := len(rows[header])) < 2:
        return 0
    table = [row for row in rows[header:] if not is_empty(row)]
    titled = not all(map(is_empty, rows[:header]))
    if titled and (
        len(table) < 2
        or 2 * sum(len(row) > 1 for row in table) <= len(table)
        # One column of values such as 1,5 or Dupont, Jean.
        or is_number(delimiter.join(table[0]))
        or (_is_spaced(rows) and all(map(is_labels, table)))
    ):
        return 0
    return sum(2 if len(row) == width else len(row) > 1 for row in table)


def _batches(
    file: BinaryIO, lines: Iterable[str], delimiter: str, spaced: bool, skip: int
) -> Batches:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    size = HEAD_ROWS
    while True:
        first, start = skip + reader.line_num + 1, file.tell()
        rows: list[Row] = []
        try:
            rows.extend(islice(reader, size))
        except csv.Error as error:
            line = _first_lines(rows, first)[-1]
            if "field limit" in str(error):
                raise limits.cell_too_long(line) from None
            raise Problem(
                "Line %(line)s has a quoted cell that does not end properly. Close the quote, "
                "double any quote inside the cell, or check the separator (delimiter).",
                line=line,
            ) from None
        if not rows:
            return
        if skip + reader.line_num + 1 - first == len(rows):
            yield range(first, first + len(rows)), rows
        else:
            yield _first_lines(rows, first)[:-1], rows
        # Long rows get smaller batches.
        size = max(
            1, min(2 * size, _BATCH_ROWS, size * _BATCH_BYTES // max(file.tell() - start, 1))
        )


def _first_lines(rows: list[Row], first: int) -> Sequence[int]:
    """The line on which each row starts, then the line after the last."""
    heights = (1 + len(re.findall(r"\r\n?|\n", ",".join(row))) for row in rows)
    return list(accumulate(heights, initial=first))

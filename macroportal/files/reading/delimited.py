"""Reading the rows of delimited text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, takewhile
from typing import BinaryIO

from macroportal.files import limits
from macroportal.files.cells.kinds import is_value
from macroportal.files.cells.rows import Batches, Findings, Row
from macroportal.files.reading.decoding import detect_encoding, read_lines
from macroportal.files.reading.shape import RULE, Shape, choose_shape, quoting, take_sample
from macroportal.messages import Message, Problem

# Larger batches survive into the garbage collector's older generations, and take 20% longer.
_BATCH_ROWS = 200
_BATCH_BYTES = limits.MEGABYTE
_LINE_BREAK = re.compile(r"\r\n?|\n")

csv.field_size_limit(limits.MAX_CELL_CHARACTERS)


def read_delimited(file: BinaryIO, findings: Findings) -> Batches:
    options = findings.settings
    encoding = options.encoding or detect_encoding(file, findings.remembered.encoding or "cp1252")
    findings.set_detected(encoding=encoding)
    if not options.encoding and not encoding.startswith("utf"):
        findings.notes.append(
            Message("The file is not UTF-8, so it was read as %(encoding)s.", encoding=encoding)
        )
    skip = (options.header_row or 1) - 1
    lines: Iterator[str] = islice(chain.from_iterable(read_lines(file, encoding)), skip, None)
    sample = take_sample(lines)
    if sample and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', sample[0])):
        findings.set_detected(delimiter=declared[1])
        skip, sample = skip + 1, sample[1:]
    # After a quote, a line of dashes may be part of a cell.
    if is_ruled := any(map(RULE.fullmatch, takewhile(lambda line: '"' not in line, sample))):
        sample, lines = list(map(_without_rule, sample)), map(_without_rule, lines)
    shape = choose_shape(sample, findings.settings)
    findings.set_detected(delimiter=shape.delimiter, raw=False)
    if shape.is_spaced or is_ruled:
        findings.set_detected(trim=True)
    findings.header = top = 0 if options.no_header else shape.header
    start = shape.starts[top]
    batches = _batches(file, chain(sample[start:], lines), shape, skip + start, findings)
    # The first batch holds all the rows that the shape was chosen from, titles included.
    numbers, rows = next(batches, ((), []))
    yield [*(skip + 1 + line for line in shape.starts[:top]), *numbers], shape.rows[:top] + rows
    yield from batches


def _without_rule(line: str) -> str:
    return "\n" if RULE.fullmatch(line) else line


def _batches(
    file: BinaryIO, lines: Iterable[str], shape: Shape, skip: int, findings: Findings
) -> Batches:
    options = findings.settings
    reader = csv.reader(
        lines,
        delimiter=shape.delimiter,
        skipinitialspace=shape.is_spaced and bool(options.trim),
        quoting=quoting(options),
        strict=True,
    )
    size = len(shape.rows)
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
                "Line %(line)s has a quoted cell that does not end properly. If this file's quotes "
                "are plain text, say so (quotes). Otherwise close the quote, and double any quote "
                "inside the cell.",
                line=line,
            ) from None
        if not rows:
            return
        if skip + reader.line_num + 1 - first == len(rows):
            yield range(first, first + len(rows)), rows
        else:
            starts = _first_lines(rows, first)
            for line, after, row in zip(starts, starts[1:], rows, strict=False):
                if after > line + 1 and not options.quotes:
                    _refuse_joined_rows(line, row, shape.delimiter)
            yield starts[:-1], rows
        # Long rows get smaller batches.
        size = max(
            1, min(2 * size, _BATCH_ROWS, size * _BATCH_BYTES // max(file.tell() - start, 1))
        )


def _refuse_joined_rows(line: int, row: Row, delimiter: str) -> None:
    """Two stray quotes make one cell of all that lies between them."""
    parts = [text.split(delimiter) for text in _LINE_BREAK.split(delimiter.join(row))]
    if len(row) > 1 and all(
        len(cells) == len(row) and any(map(is_value, cells)) for cells in parts
    ):
        raise Problem(
            "A quote on line %(line)s makes one cell of several lines that look like rows. "
            "Say whether quotes enclose cells or are plain text (quotes).",
            line=line,
        )


def _first_lines(rows: list[Row], first: int) -> Sequence[int]:
    """The line on which each row starts, then the line after the last."""
    heights = (1 + len(_LINE_BREAK.findall(",".join(row))) for row in rows)
    return list(accumulate(heights, initial=first))

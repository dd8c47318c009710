"""The rows that look like totals, before their sums are checked."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from macroportal.files.cells.kinds import CellKind, is_value, kind_of
from macroportal.files.cells.spool import Cells, decode

# A total may be followed by a few lines, such as the report's date.
LAST_ROWS = 5
# A longer table is no report, and is not read again to look for a total row.
REPORT_ROWS = 10_000
_MOST_UNLABELLED = 20_000
_MOST_NOTES = 50

_WORD = r"\b(?:grand |sous-|sub-?)?(?:total|totals|totaux|sum|somme|summe)\b"
# Printed lists mark a total with asterisks alone.
LABEL = re.compile(rf"\A\W*{_WORD}|{_WORD}\W*\Z|\A\s*\*+\s*\Z", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Candidate:
    """A row that looks like a total. It may be one, or be a supplier of that name."""

    line: int
    # How many rows it is from the end, itself included.
    from_end: int
    # The text that marks it as a total, or = for a formula.
    label: str = field(default="", compare=False)


def footer_height(table: list[Cells]) -> int:
    """How many rows could go as a footer: the last one with figures, and the few under it."""
    columns = (cells.spool.last_cells(cells.position, LAST_ROWS) for cells in table)
    for from_end, row in enumerate(reversed(list(zip(*columns, strict=True))), 1):
        if CellKind.NUMBER in map(kind_of, row):
            return from_end
    return LAST_ROWS


def closing_notes(table: list[Cells]) -> tuple[list[int], bool]:
    """The lines of the last rows if each holds one phrase alone, such as a disclaimer, and whether
    they stand under numbers or dates."""
    columns = (cells.spool.last_cells(cells.position, _MOST_NOTES) for cells in table)
    rows, places = list(zip(*columns, strict=True)), []
    while rows and len(table) > 1:
        filled = [(n, cell) for n, cell in enumerate(rows[-1]) if cell.strip()]
        if len(filled) != 1 or " " not in filled[0][1].strip() or is_value(filled[0][1]):
            break
        places.append(filled[0][0])
        rows.pop()
    if not rows or not places:
        return [], False
    is_under_values = any(is_value(row[places[-1]]) for row in rows[-2:])
    return table[0].spool.last_lines(len(places)), is_under_values


def labelled_rows(cells: Cells) -> Iterator[Candidate]:
    left = cells.spool.rows
    for lines, chunk in cells.spool.chunks(cells.position):
        # Nearly every chunk has none of the words, and is skipped without decoding.
        if any(map(chunk.lower().__contains__, (b"tota", b"sum", b"somme", b"*"))):
            texts = decode(chunk).split("\0")
            labels = set(filter(LABEL.search, set(texts)))
            yield from (
                Candidate(lines[n], left - n, t) for n, t in enumerate(texts) if t in labels
            )
        left -= len(lines)


def rows_on(wanted: Collection[int], cells: Cells) -> Iterator[Candidate]:
    left = cells.spool.rows
    for lines, _ in cells.spool.chunks(cells.position) if wanted else ():
        yield from (
            Candidate(line, left - n, "=") for n, line in enumerate(lines) if line in wanted
        )
        left -= len(lines)


def unlabelled_rows(keys: list[Cells], footer: int) -> list[Candidate]:
    """The rows that are blank in all these columns, if the footer starts with such a row.

    If there are too many to be subtotals, only the last is returned.
    """
    if not keys or footer > (left := keys[0].spool.rows):
        return []
    if any(cells.spool.last_cells(cells.position, footer)[0].strip() for cells in keys):
        return []
    found: deque[tuple[int, int]] = deque(maxlen=_MOST_UNLABELLED)
    for chunks in zip(*(cells.spool.chunks(cells.position) for cells in keys), strict=True):
        lines = chunks[0][0]
        rows = map(b"".join, zip(*(chunk.split(b"\0") for _, chunk in chunks), strict=True))
        found.extend((lines[n], left - n) for n, row in enumerate(rows) if not row.strip())
        left -= len(lines)
    kept = found if len(found) < _MOST_UNLABELLED else [found[-1]]
    return [Candidate(line, from_end) for line, from_end in kept]

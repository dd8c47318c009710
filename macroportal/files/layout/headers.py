"""Finding the header among a file's first rows, and naming the columns."""

import re
from collections.abc import Sequence
from itertools import count

from macroportal.files.cells.kinds import VALUES, CellKind, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Findings, Row, is_empty, shown
from macroportal.messages import Message
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, SYSTEM_COLUMNS

HEAD_ROWS = 100
_NEAR_ROWS = 30

_YEAR = re.compile(rf"{NUMBER_CELL}?\s*(19|20)\d\d\s*")


def find_header(rows: Sequence[Row]) -> int | None:
    """The index of the header: the first row that is not a title, or None if all are empty."""
    used = [index for index, row in enumerate(rows) if not is_empty(row)]
    if not used:
        return None
    filled = {index: [n for n, cell in enumerate(rows[index]) if cell.strip()] for index in used}
    header = next((index for index in used if len(filled[index]) > 1), used[0])
    # Above two columns, a lone cell on the right is a header whose first name is missing.
    if header - 1 in filled and filled[header - 1] == filled[header][1:]:
        header -= 1
    # A title can have several cells too ("Period", "March"). The header is then a fuller row of
    # labels with two of three signs: values below it, a gap above it, fuller rows after it.
    widest = len(filled[header])
    for position, index in enumerate(used[:_NEAR_ROWS]):
        below = used[position + 1 : position + 6]
        is_fuller = index > header and len(filled[index]) > widest
        if is_fuller and below and _is_header(rows, index):
            signs = (
                not is_labels(rows[below[0]]),
                index - 1 not in filled,
                2 * sum(len(filled[other]) > widest for other in below) > len(below),
            )
            if sum(signs) > 1:
                return index
        widest = max(widest, len(filled[index]))
    return header


def _is_header(rows: Sequence[Row], index: int) -> bool:
    row = rows[index]
    # A lone year is as likely to be an amount.
    return is_labels(row) or (not any(map(is_year, row)) and has_periods(rows, index))


def has_periods(rows: Sequence[Row], index: int) -> bool:
    """Whether the row's only values are years or dates above figures, as in a pivoted report."""
    pairs = zip(rows[index], cells_under(rows, index), strict=True)
    values = [(name, cell) for name, cell in pairs if kind_of(name) in VALUES]
    return any(cell for _, cell in values) and all(
        (is_year(name) or kind_of(name) == CellKind.DATE) and (not cell or is_figure(cell))
        for name, cell in values
    )


def cells_under(rows: Sequence[Row], index: int) -> Row:
    """For each cell of a row, the nearest one below that is not blank or a placeholder."""
    ignored = (CellKind.BLANK, CellKind.PLACEHOLDER)
    below = rows[index + 1 : index + 1 + _NEAR_ROWS]
    return [
        next((row[n] for row in below if n < len(row) and kind_of(row[n]) not in ignored), "")
        for n in range(len(rows[index]))
    ]


def is_year(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell))


def is_figure(cell: str) -> bool:
    return kind_of(cell) == CellKind.NUMBER and not is_year(cell)


def is_labels(row: Row) -> bool:
    years = sum(map(is_year, row))
    return sum(kind_of(cell) in VALUES for cell in row) == (years if years > 1 else 0)


def name_columns(labels: dict[int, str], findings: Findings) -> list[str]:
    """A distinct name for each column, from its label by position in the file."""
    given = findings.settings.names or []
    if len(given) > len(labels):
        findings.problems.append(
            Message(
                "There are %(names)s column names (names) for %(columns)s columns.",
                names=len(given),
                columns=len(labels),
            )
        )
    wanted = dict(labels)
    wanted |= {p: name.strip() for p, name in zip(labels, given, strict=False) if name.strip()}
    taken = set(SYSTEM_COLUMNS)
    reserved = set(wanted.values())
    names = []
    for position, label in wanted.items():
        name = label
        if not label or label in taken:
            stem = label or f"column_{position + 1}"
            choices = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
            name = next(c for c in choices if c not in taken and c not in reserved)
            findings.notes.append(
                Message(
                    "Column %(position)s has no usable name of its own, so it is named “%(name)s”.",
                    position=position + 1,
                    name=shown(name),
                )
            )
        if len(name.encode(errors="replace")) > MAX_NAME_BYTES or "\0" in name:
            findings.problems.append(
                Message(
                    "Column %(position)s cannot be named “%(name)s”: a name is text of at most "
                    "%(limit)s bytes. Give shorter names (names), or choose another header row "
                    "(header_row).",
                    position=position + 1,
                    name=shown(name),
                    limit=MAX_NAME_BYTES,
                )
            )
        taken.add(name)
        names.append(name)
    return names

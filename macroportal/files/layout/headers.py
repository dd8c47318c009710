"""Finding the header among a file's first rows, and naming the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from macroportal.files.cells.kinds import CellKind, is_value, kind_of
from macroportal.files.cells.rows import NUMBER_CELL, Findings, Row, is_empty, shown
from macroportal.messages import Message
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, SYSTEM_COLUMNS

HEAD_ROWS = 100
_NEAR_ROWS = 30

_YEAR = re.compile(rf"{NUMBER_CELL}?\s*(19|20)\d\d\s*")


def find_header(rows: Sequence[Row]) -> int:
    """The index of the header: the first row that is not a title."""
    used = [index for index, row in enumerate(rows) if not is_empty(row)]
    if not used:
        return 0
    header = next((index for index in used if len(_filled(rows[index])) > 1), used[0])
    # A lone cell on the right is a header whose first names are missing.
    own, lone = _filled(rows[header]), _filled(rows[header - 1]) if header else []
    if lone == own[-1:] and (len(own) == 2 or not names_values(rows, header)):
        header -= 1
    # A title can have several cells too ("Period", "March"). A later row of labels is then the
    # header if it is unlike the title, with two of four signs.
    width, title = usual_width([rows[index] for index in used]), rows[header]
    first_usual = next(n for n, index in enumerate(used) if len(rows[index]) == width)
    widest = len(_filled(title))
    # In a file with a space after each separator, every row reads as a sentence.
    is_spaced = all(cell.startswith(" ") for cell in rows[used[len(used) // 2]][1:] or [""])
    reach = max(_NEAR_ROWS if is_tabular(title) else HEAD_ROWS, first_usual + 1)
    for position, index in enumerate(used[:reach]):
        row, below = rows[index], [rows[n] for n in used[position + 1 : position + 6]]
        if index > header and below and is_header(rows, index) and (is_tabular(row) or is_spaced):
            is_caption = (len(_filled(title)) > 1 and not (is_tabular(title) or is_spaced)) or (
                not is_header(rows, header) and _values(title) != _values(below[0])
            )
            signs = (
                not is_labels(below[0]),
                is_empty(rows[index - 1]),
                2 * sum(len(_filled(other)) > widest for other in below) > len(below),
                is_caption,
            )
            is_unlike = len(_filled(row)) > widest or (
                (is_caption or position == first_usual) and names_values(rows, index)
            )
            if is_unlike and sum(signs) > 1:
                return index
        widest = max(widest, len(_filled(row)))
    return header


def is_tabular(row: Row) -> bool:
    """Whether a row has several cells, and is neither a caption ("Period:") nor a sentence."""
    cells = [cell for cell in row if cell.strip()]
    return (
        len(cells) > 1
        and not cells[0].rstrip().endswith(":")
        and not all(cell.startswith(" ") and not is_figure(cell) for cell in cells[1:])
    )


def usual_width(rows: Sequence[Row]) -> int:
    """The most common number of cells. On a tie, the last row's, which is no title."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _filled(row: Row) -> list[int]:
    return [n for n, cell in enumerate(row) if cell.strip()]


def _values(row: Row) -> list[int]:
    return [n for n, cell in enumerate(row) if is_value(cell)]


def names_values(rows: Sequence[Row], index: int) -> bool:
    """Whether a row has several words, and one stands above a column of numbers or dates."""
    words = [n for n, cell in enumerate(rows[index]) if kind_of(cell) == CellKind.TEXT]
    below = rows[index + 1 : index + 1 + _NEAR_ROWS]
    columns = ([is_value(r[n]) for r in below if n < len(r) and r[n].strip()] for n in words)
    return len(words) > 1 and any(any(c[:1]) and 4 * sum(c) >= 3 * len(c) for c in columns)


def is_header(rows: Sequence[Row], index: int) -> bool:
    row = rows[index]
    # A lone year is as likely to be an amount.
    return is_labels(row) or (not any(map(is_year, row)) and has_periods(rows, index))


def has_periods(rows: Sequence[Row], index: int) -> bool:
    """Whether the row's only values are years or dates above figures, as in a pivoted report."""
    pairs = zip(rows[index], cells_under(rows, index), strict=True)
    values = [(name, cell) for name, cell in pairs if is_value(name)]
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
    return sum(map(is_value, row)) == (years if years > 1 else 0)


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

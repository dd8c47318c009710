"""Signs that the header found among a file's first rows is the wrong one, or is none."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from macroportal.files.headers import is_figure, is_labels, is_year
from macroportal.files.kinds import VALUES, Kind, kind_of
from macroportal.files.rows import Row, is_empty


def skipped_table(rows: Sequence[Row], header: int) -> int | None:
    """Where a table starts among the rows above the header, which may then be more than titles."""
    above = [index for index in range(header) if _is_tabular(rows[index])]
    if not above:
        return None
    below = [row for row in rows[header + 1 :] if not is_empty(row)]
    figures = Counter(n for index in above for n, cell in enumerate(rows[index]) if is_figure(cell))
    # One figure is common in titles, as in "Account number", "12345".
    has_column = max(figures.values(), default=0) > 1
    runs_into_header = len(list(takewhile(_is_tabular, reversed(rows[:header])))) > 1
    is_repeated = any(_names(rows[index]) <= _names(rows[header]) for index in above[:-1])
    # Such as a block of signatures, which is short and has no figures.
    is_appendix = not any(is_figure(cell) for row in below for cell in row) and (
        len(above) > len(below) + (not figures)
    )
    return above[0] if has_column or runs_into_header or is_repeated or is_appendix else None


def _names(row: Row) -> set[str]:
    return {cell.strip() for cell in row} - {""}


def _is_tabular(row: Row) -> bool:
    """Of several cells, and neither a caption ("Period:") nor a sentence split at its commas."""
    cells = [cell for cell in row if cell.strip()]
    return (
        len(cells) > 1
        and not cells[0].rstrip().endswith(":")
        and not all(cell.startswith(" ") and not is_figure(cell) for cell in cells[1:])
    )


def rival_header(rows: Sequence[Row], header: int) -> int | None:
    """A row soon after the header that may be the real one: labels, after a gap, above values."""
    for index in range(header + 2, min(header + 8, len(rows) - 1)):
        row = rows[index]
        if is_empty(rows[index - 1]) and not is_empty(rows[index + 1]):
            words = sum(kind_of(cell) == Kind.TEXT for cell in row)
            named = sum(bool(cell.strip()) for cell in rows[header])
            if words >= named and is_labels(row) and not is_labels(rows[index + 1]):
                return index
    return None


def looks_like_values(header: Row, below: Row) -> bool:
    """Whether the supposed header is just like the row below it."""
    kinds = [
        (kind_of(name), kind_of(cell))
        for name, cell in zip(header, below, strict=False)
        if name.strip() and cell.strip() and not is_year(name)
    ]
    return any(a in VALUES for a, _ in kinds) and all(a == b for a, b in kinds)

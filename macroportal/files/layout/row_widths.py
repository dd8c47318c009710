"""Checking that each row has as many cells as the others."""

import re
from functools import cached_property
from itertools import chain

from macroportal.files import limits
from macroportal.files.cells.kinds import CellKind, is_value, kind_of
from macroportal.files.cells.rows import Batches, Findings, Row, is_empty
from macroportal.files.layout.headers import HEAD_ROWS, usual_width
from macroportal.messages import Message

_CUT_NUMBER = re.compile(r"(?<![^,])-?[1-9]\d{0,2}((,\d{3})+(\.\d+)?(?![^,])|\d*,\d\d$)")
# After this many harmless short rows, the program that wrote the file is known to write them.
_MOST_SHORT_ROWS = 1_000


class _Widths:
    """What the header and the first rows say of the table's width."""

    def __init__(self, header: Row, first_rows: list[Row]) -> None:
        rows = [row for row in first_rows if not is_empty(row)]
        self.named = max((n + 1 for n, label in enumerate(header) if label.strip()), default=0)
        self.width = max(usual_width([*rows, header] if header else rows or [[]]), self.named)
        if self.width > len(header) and any(len(row) == len(header) for row in rows):
            # Rows that outnumber those like the header may be the broken ones all the same.
            if not all(is_empty(row[len(header) :]) for row in rows):
                self.width = len(header)
        elif rows and header and all(len(row) == len(rows[0]) for row in rows):
            self.width = max(len(rows[0]), self.named)
        if self.width == self.named and not any(
            row[-1].strip() for row in rows if len(row) == self.width
        ):
            # Such rows end with a separator, as the header may. That is no cell of a named column.
            self.width = max(self.width, min(len(header), self.named + 1))
        self.full = [row for row in rows if len(row) == self.width]
        # The file writes the empty cells at the end of a row.
        self.is_padded = any(not row[-1].strip() for row in self.full)
        # So few rows are short that they are accidents, such as a line broken in two.
        self.is_even = len(self.full) >= max(3, len(rows) - 2)

    @cached_property
    def _holds(self) -> list[set[bool]]:
        """For each column, True if it has numbers or dates, and False if it has text."""
        return [
            {is_value(row[n]) for row in self.full[:HEAD_ROWS] if _is_telling(row[n])}
            for n in range(self.width)
        ]

    def may_be_shifted(self, row: Row) -> bool:
        """Whether a separator too many or too few may have moved a cell to another column."""
        values = [n for n, cell in enumerate(row) if is_value(cell)]
        is_misplaced = any(
            held and _is_telling(cell) and (n in values) not in held
            for n, (cell, held) in enumerate(zip(row, self._holds, strict=False))
        )
        if not self.full and len(row) < self.width:
            # It writes its empty last cells, so those that it lacks may be anywhere.
            return bool(values) and not row[-1].strip()
        if len(row) < self.width:
            # A number or a date may have been lost, or have moved to the left.
            has_room = any(True in held for held in self._holds[max(values, default=-1) + 1 :])
            is_accident = self.is_even or (self.is_padded and bool(values))
            return (is_misplaced and bool(values)) or (has_room and is_accident)
        # Or else the cells past the end cannot be those of the last column.
        last = self._holds[-1]
        extra = {n in values for n in range(self.width, len(row)) if row[n].strip()}
        return is_misplaced or self.is_padded or bool(extra and (last != {True} or True in extra))


def _is_telling(cell: str) -> bool:
    return kind_of(cell) not in (CellKind.BLANK, CellKind.PLACEHOLDER)


def checked_widths(batches: Batches, header: Row, findings: Findings) -> Batches:
    """Refuse a row whose cells may be in the wrong columns, and warn of other uneven rows."""
    options, first = findings.settings, next(batches, ((), []))
    table = _Widths(header, first[1])
    may_be_cut = bool(header) and options.delimiter == "," and not options.uneven_rows
    uneven: list[tuple[int, int]] = []
    count, problem = 0, None
    for lines, rows in chain([first], batches):
        is_even = set(map(len, rows)) <= {table.width}
        if is_even and not (may_be_cut and table.width > len(header)):
            yield lines, rows
            continue
        for line, row in zip(lines, rows, strict=True):
            limits.check_width(len(row), line)
            if may_be_cut and not problem and not is_empty(row[len(header) :]):
                problem = _cut_number(line, row)
            # A row may lack the separator with which the others end.
            is_whole = len(row) == table.named > 0 and row[-1].strip() and table.named < len(header)
            if len(row) == table.width or is_whole or is_empty(row):
                continue
            count, uneven = count + 1, uneven or [(line, len(row))]
            if len(row) < table.width:
                findings.short_lines.append(line)
            is_checked = len(row) > table.width or count <= _MOST_SHORT_ROWS
            if is_checked and not (problem or options.uneven_rows) and table.may_be_shifted(row):
                problem = Message(
                    "Line %(line)s has %(cells)s cells where the table has %(width)s, so its "
                    "values may be in the wrong columns. Correct the line: a cell that holds the "
                    "separator or a line break needs quotes. If the values are in place, accept "
                    "uneven rows (uneven_rows).",
                    line=line,
                    cells=len(row),
                    width=table.width,
                )
        yield lines, rows
    if problem:
        findings.problems.append(problem)
    for line, cells in uneven:
        findings.warnings.append(
            Message(
                "Rows with more or fewer cells than the table's %(width)s: %(count)s, first on "
                "line %(line)s, which has %(cells)s. Missing cells are NULL, and extra ones are in "
                "added columns.",
                width=table.width,
                count=count,
                line=line,
                cells=cells,
            )
        )
    if header and not all(is_empty(row[len(header) :]) for row in table.full):
        findings.warnings.append(
            Message(
                "The rows have more cells than the header. The extra ones are in added columns."
            )
        )


def _cut_number(line: int, row: Row) -> Message | None:
    found = _CUT_NUMBER.search(",".join(cell.replace(",", " ") for cell in row))
    return found and Message(
        "Line %(line)s has more cells than the header, and “%(value)s” may be one number cut "
        "at its comma. Put quotes around it. If these are two cells, accept uneven rows "
        "(uneven_rows).",
        line=line,
        value=found[0],
    )

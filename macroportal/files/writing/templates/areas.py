"""Where a table goes in a template's sheet, and what is there already."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

from macroportal.files.writing.pack_sheets import TOTAL, Measured
from macroportal.messages import Problem

_OWN_SUM = r"=SUM\({0}\d+:{0}\d+\)"


@dataclass(frozen=True)
class Area:
    worksheet: Any
    header: int
    # The position of each of the table's columns.
    positions: list[int]
    # The template's own columns beside them, with a formula in their first row.
    computed: list[int]
    # Those that get a total.
    summed: list[int]
    # The last row that holds an earlier value, and an earlier total row that the step replaces.
    old_last: int
    old_total: int | None
    # The first row of the template's own formulas under the rows. It stays, with all below.
    footer: int | None
    last: int
    total: int | None

    @property
    def first(self) -> int:
        return self.header + 1

    @property
    def span(self) -> range:
        every = [*self.positions, *self.computed]
        return range(min(every), max(every) + 1)

    @classmethod
    def find(cls, worksheet: Any, table: Measured) -> "Area":
        header, positions = _headings(worksheet, table)
        below = [cell for cell in filled(worksheet) if cell.row > header]
        poured = [cell for cell in below if cell.column in positions]
        beside = _beside(worksheet, header, positions)
        own = (c for c in below if c.column in beside and not _is_copied_down(c, header + 1))
        footer = min((cell.row for cell in (*poured, *own) if cell.data_type == "f"), default=None)
        old = [cell.row for cell in poured if footer is None or cell.row < footer]
        old_total = None
        if footer:
            block = [cell for cell in below if cell.column in (*positions, *beside)]
            _refuse_figures_from(footer, block)
            if table.totals and _is_earlier_total(footer, poured, block):
                footer, old_total = None, footer
        last = header + table.height
        total = last + 1 if table.totals else None
        if footer and (total or last) >= footer:
            raise Problem(
                "The template has room for %(room)s rows above its formulas in row %(row)s, and "
                "%(rows)s are needed. Insert rows there, or remove those formulas and let the "
                "step write the totals.",
                room=footer - header - 1,
                row=footer,
                rows=(total or last) - header,
            )
        above = [cell for cell in below if cell.row < (footer or old_total or cell.row + 1)]
        computed = [p for p in beside if _is_computed(p, above)]
        summed = [
            p for p, c in zip(positions, table.columns, strict=True) if c.name in table.totals
        ]
        rows = max(old, default=header), old_total, footer, last, total
        area = cls(worksheet, header, positions, computed, summed, *rows)
        area._refuse_merged_cells()
        return area

    def _refuse_merged_cells(self) -> None:
        span, bottom = self.span, max(self.total or self.last, self.first)
        wanted = CellRange(None, span[0], self.first, span[-1], bottom)
        for merged in self.worksheet.merged_cells.ranges:
            if not wanted.isdisjoint(merged):
                raise Problem(
                    "The template has merged cells at %(cells)s, where the rows go. Unmerge them.",
                    cells=merged.coord,
                )


def filled(worksheet: Any) -> Iterator[Any]:
    """In reading order. openpyxl's own ways make a cell for every gap that they pass."""
    return (cell for _, cell in sorted(worksheet._cells.items()) if cell.value not in (None, ""))


def _key(heading: object) -> str:
    return " ".join(str(heading).replace("_", " ").casefold().split())


def _headings(worksheet: Any, table: Measured) -> tuple[int, list[int]]:
    names, start = [_key(column.name) for column in table.columns], table.sheet.start
    rows: dict[int, dict[str, int]] = {}
    for cell in filled(worksheet):
        rows.setdefault(cell.row, {}).setdefault(_key(cell.value), cell.column)
    row, column = coordinate_to_tuple(start) if start else (3 if table.sheet.title else 1, 1)
    for number, headings in rows.items():
        is_allowed = len(set(names)) == len(names) and (not start or number == row)
        if is_allowed and headings.keys() >= set(names):
            return number, [headings[name] for name in names]
    if rows and not start:
        if alike := [c.name for c in table.columns if names.count(_key(c.name)) > 1]:
            raise Problem(
                "A template’s headings cannot tell these columns apart: %(columns)s. Rename one, "
                "or leave it out.",
                columns=", ".join(alike),
            )
        best = max(rows.values(), key=lambda headings: len(headings.keys() & names))
        raise Problem(
            "No row of the template has a heading for each column. It lacks: %(columns)s. Add "
            "those headings, choose or rename the columns, or give the first heading's cell "
            "(start).",
            columns=", ".join(c.name for c in table.columns if _key(c.name) not in best),
        )
    positions = list(range(column, column + len(names)))
    for name, position in zip(names, positions, strict=True):
        if rows.get(row, {}).get(name, position) != position:
            raise Problem(
                "The column “%(column)s” would land under another heading than its own. Put the "
                "columns in the template's order.",
                column=table.columns[position - column].name,
            )
    return row, positions


def _beside(worksheet: Any, header: int, positions: Sequence[int]) -> list[int]:
    """The template's other columns in the same block."""
    headed = {cell.column for cell in filled(worksheet) if cell.row == header}
    headed |= {c.column for c in filled(worksheet) if c.row == header + 1 and c.data_type == "f"}
    left, right = min(positions), max(positions)
    while left - 1 in headed:
        left -= 1
    while right + 1 in headed:
        right += 1
    return [position for position in range(left, right + 1) if position not in positions]


def _is_copied_down(cell: Any, first_row: int) -> bool:
    top = cell.parent.cell(first_row, cell.column)
    if top.data_type != "f" or not isinstance(top.value, str):
        return False
    return bool(
        Translator(top.value, top.coordinate).translate_formula(cell.coordinate) == cell.value
    )


def _is_computed(position: int, cells: Sequence[Any]) -> bool:
    own = [cell for cell in cells if cell.column == position]
    for cell in own:
        if cell.data_type != "f":
            raise Problem(
                "The template's cell %(cell)s is in a column that the table does not have, so it "
                "would stay beside another row. Empty that column, give it a formula from its "
                "first row, or leave a blank column before it.",
                cell=cell.coordinate,
            )
    return bool(own)


def _refuse_figures_from(footer: int, cells: Sequence[Any]) -> None:
    for cell in cells:
        # `=100+20` is a figure that somebody typed.
        is_typed = cell.data_type == "f" and not re.search("[A-Za-z]", str(cell.value))
        if cell.row >= footer and (is_typed or cell.data_type in ("n", "d")):
            raise Problem(
                "The template has formulas in row %(row)s, where the rows go, and a figure "
                "in %(cell)s that would be left over. Remove one or the other.",
                row=footer,
                cell=cell.coordinate,
            )


def _is_earlier_total(footer: int, poured: Sequence[Any], block: Sequence[Any]) -> bool:
    """Whether the sheet ends with a row like the one that the step writes."""
    own = [cell for cell in poured if cell.row == footer]
    return all(
        cell in own
        and (
            cell.value == TOTAL
            or re.fullmatch(_OWN_SUM.format(cell.column_letter), str(cell.value))
        )
        for cell in block
        if cell.row >= footer
    )

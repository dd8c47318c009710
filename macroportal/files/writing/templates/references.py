"""The ranges of a template that are meant to take in the poured rows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from openpyxl.formula import Tokenizer
from openpyxl.utils import range_boundaries
from openpyxl.worksheet.cell_range import CellRange

from macroportal.files import limits
from macroportal.files.writing.templates.areas import Area, filled
from macroportal.messages import Problem

_RANGE = re.compile(
    r"(?:(?:'(?P<quoted>.+)'|(?P<plain>[^'!]+))!)?"
    r"(?P<cells>\$?[A-Z]{1,3}(?:\$?\d+)?:\$?[A-Z]{1,3}(?:\$?\d+)?)"
)


def stretch(area: Area) -> None:
    """Give the sheet's tables, filter, print area and conditional formats the new height."""
    worksheet = area.worksheet

    def stretched(cells: str, bottom: int, *, shrinks: bool = False) -> str:
        if not re.search(r"[A-Z]\$?\d", cells):
            return cells
        found = CellRange(cells.replace("$", ""))
        is_across = found.min_col <= area.span[-1] and found.max_col >= area.span[0]
        if is_across and found.min_row <= area.first and found.max_row >= area.old_last:
            found.max_row = max(bottom, area.first, 0 if shrinks else found.max_row)
        return str(found.coord)

    for table in worksheet.tables.values():
        if not table.totalsRowCount:
            table.ref = stretched(table.ref, area.last, shrinks=True)
            table.sortState = None
            if table.autoFilter:
                table.autoFilter = type(table.autoFilter)(ref=table.ref)
    if worksheet.auto_filter.ref:
        cells = stretched(worksheet.auto_filter.ref, area.last)
        worksheet.auto_filter = type(worksheet.auto_filter)(ref=cells)
    if printed := worksheet.print_area:
        parts = re.findall(r"(?<=!)[$A-Z0-9:]+(?=,|$)", printed)
        worksheet.print_area = [stretched(part, area.total or area.last) for part in parts]
    formats = worksheet.conditional_formatting
    worksheet.conditional_formatting = type(formats)()
    for found in formats:
        cells = " ".join(
            stretched(part.coord, area.last) if part.max_row > area.header else part.coord
            for part in found.sqref.sorted()
        )
        for rule in found.rules:
            worksheet.conditional_formatting.add(cells, rule)


def check_ranges(workbook: Any, areas: Sequence[Area], charted: Sequence[str]) -> None:
    """Refuse a range that would miss some rows, or count them twice through their total."""
    by_sheet = {area.worksheet.title.casefold(): area for area in areas}
    for place, sheet, formula in _formulas(workbook, by_sheet, charted):
        for token in Tokenizer(formula).items if ":" in formula else ():
            if found := token.subtype == "RANGE" and _RANGE.fullmatch(token.value):
                name = (found["quoted"] or "").replace("''", "'") or found["plain"] or sheet
                if area := by_sheet.get(name.casefold()):
                    _check(area, found["cells"], place, token.value)


def _formulas(
    workbook: Any, areas: dict[str, Area], charted: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """Each with its place, and the sheet that it means where it names none."""
    names = [*workbook.defined_names.values()]
    for worksheet in workbook.worksheets:
        names += worksheet.defined_names.values()
        area = areas.get(worksheet.title.casefold())
        for cell in filled(worksheet):
            is_replaced = (
                area
                and cell.column in area.span
                and area.header < cell.row < (area.footer or limits.EXCEL_ROWS)
            )
            # A computed column's first formula is copied down, so only its fixed ranges count.
            if is_replaced and area and cell.row == area.first and cell.data_type == "f":
                fixed = re.findall(r"(?<!!)\$?[A-Z]+\$\d+:\$?[A-Z]+\$\d+", str(cell.value))
                yield cell.coordinate, worksheet.title, "=" + "+".join(fixed)
            elif cell.data_type == "f" and not is_replaced:
                formula = getattr(cell.value, "text", cell.value)
                yield f"{worksheet.title}!{cell.coordinate}", worksheet.title, str(formula)
    yield from ((name.name, "", f"={name.attr_text}") for name in names)
    yield from ((cells, "", f"={cells}") for cells in charted)


def _check(area: Area, cells: str, place: str, written: str) -> None:
    left, top, right, bottom = range_boundaries(cells)
    top, bottom = top or 1, bottom or limits.EXCEL_ROWS
    columns = (*area.positions, *area.computed)
    if not (top <= area.first <= bottom and any(left <= at <= right for at in columns)):
        return
    # One that took in only some of the earlier rows, such as the top five, is meant that way.
    if area.old_last <= bottom < area.last:
        raise Problem(
            "%(place)s reads %(cells)s, and the rows now go down to row %(row)s, so it would miss "
            "some. In the template, use whole columns, as in B:B, or an Excel table.",
            place=place,
            cells=written,
            row=area.last,
        )
    if area.total and bottom >= area.total and any(left <= at <= right for at in area.summed):
        raise Problem(
            "%(place)s reads %(cells)s, which would take in the total row too, and count every "
            "figure twice. Remove this sheet's totals from the step.",
            place=place,
            cells=written,
        )

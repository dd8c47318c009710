"""Writing a table's rows into their area of a template."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from openpyxl.cell import MergedCell
from openpyxl.formula.translate import Translator
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from macroportal.files.writing.cell_values import cell_text, fits_cell, number_reader, too_long
from macroportal.files.writing.pack_sheets import TOTAL, Measured
from macroportal.files.writing.templates.areas import Area, filled
from macroportal.messages import Problem


def pour(area: Area, table: Measured, rows: Iterable[Sequence[str | None]]) -> dict[str, str]:
    """Returns the value of each total by its cell, since openpyxl cannot save one."""
    worksheet = area.worksheet
    models = {position: worksheet.cell(area.first, position) for position in area.span}
    formulas = {p: Translator(models[p].value, models[p].coordinate) for p in area.computed}
    styles = {position: _style(worksheet, cell) for position, cell in models.items()}
    _empty(area)
    _write_top(area, table)

    def cell_at(row: int, position: int) -> Any:
        cell = worksheet.cell(row, position)
        if not cell.has_style or row == area.old_total:
            cell._style = copy(styles[position])
        return cell

    readers = [number_reader(column, table.long) for column in table.columns]
    for row, values in enumerate(rows, area.first):
        for position, column, read, text in zip(
            area.positions, table.columns, readers, values, strict=True
        ):
            cell = cell_at(row, position)
            if not text:
                continue
            if number := read(text):
                _put(cell, number[0], "n")
                _format(cell, table, column.name, number[1])
            elif column.family == "boolean":
                cell.value = text == "true"
            elif fits_cell(text):
                _put(cell, cell_text(text), "s")
            else:
                raise too_long(row - area.header, column.name)
        for position, formula in formulas.items():
            cell = cell_at(row, position)
            cell.value = formula.translate_formula(cell.coordinate)
    values_of_totals = {}
    for position, column in zip(area.positions, table.columns, strict=True):
        letter = get_column_letter(position)
        if width := table.sheet.widths.get(column.name):
            _set_width(worksheet, position, width)
        if not area.total:
            continue
        cell = cell_at(area.total, position)
        cell.font += Font(bold=True)
        if total := table.totals.get(column.name):
            cell.value = f"=SUM({letter}{min(area.first, area.last)}:{letter}{area.last})"
            _format(cell, table, column.name, total[1])
            values_of_totals[cell.coordinate] = total[0]
        elif column.name == table.label_column:
            cell.value = TOTAL
    return values_of_totals


def _put(cell: Any, text: str, kind: str) -> None:
    """openpyxl would take `=A1` for a formula, and cut a number to 16 digits."""
    cell._value, cell.data_type = text, kind


def _format(cell: Any, table: Measured, column: str, usual: str) -> None:
    if asked := table.sheet.formats.get(column):
        cell.number_format = asked
    elif cell.number_format in ("General", "@"):
        cell.number_format = table.formats.get(column, usual)


def _dimension(worksheet: Any, position: int) -> Any:
    """One may stand for several columns."""
    found = worksheet.column_dimensions.values()
    return next((d for d in found if d.min and d.min <= position <= d.max), None)


def _style(worksheet: Any, cell: Any) -> Any:
    """That of the first row, or else of the column."""
    dimension = None if cell.has_style else _dimension(worksheet, cell.column)
    return copy((dimension or cell)._style)


def _set_width(worksheet: Any, position: int, width: int) -> None:
    if shared := _dimension(worksheet, position):
        first, last = shared.min, shared.max
        for low, high in ((first, position - 1), (position, position), (position + 1, last)):
            if low <= high:
                part = copy(shared)
                part.index, part.min, part.max = get_column_letter(low), low, high
                worksheet.column_dimensions[part.index] = part
    worksheet.column_dimensions[get_column_letter(position)].width = width


def _empty(area: Area) -> None:
    """Of all that an earlier month left."""
    for cell in list(filled(area.worksheet)):
        is_inside = cell.column in area.span and cell.row > area.header
        if is_inside and (area.footer is None or cell.row < area.footer):
            cell.value = cell.hyperlink = cell.comment = None
    for row, dimension in area.worksheet.row_dimensions.items():
        # A filter may have hidden it.
        if area.header < row <= (area.total or area.last):
            dimension.hidden = False


def _write_top(area: Area, table: Measured) -> None:
    """The title, and the headings that the template does not have."""
    worksheet = area.worksheet
    headings = (worksheet.cell(area.header, position) for position in area.positions)
    texts = [
        (cell, column.name)
        for cell, column in zip(headings, table.columns, strict=True)
        if cell.value is None and not isinstance(cell, MergedCell)
    ]
    if table.sheet.freeze and len(texts) == len(table.columns) and not worksheet.freeze_panes:
        worksheet.freeze_panes = f"A{area.first}"
    if table.sheet.title:
        above = (cell for cell in filled(worksheet) if cell.row < area.header)
        cell = next(above, None) or worksheet.cell(1, area.span[0])
        is_taken = isinstance(cell, MergedCell) or (cell.value and cell.data_type != "s")
        if cell.row == area.header or is_taken:
            raise Problem(
                "The template has no place for a title: it replaces the first text above the "
                "headings. Add a row for it, or remove the title."
            )
        texts.append((cell, table.sheet.title))
    for cell, text in texts:
        _put(cell, cell_text(text), "s")
        if not cell.has_style:
            cell.font += Font(bold=True)

"""Making a workbook from a template, with no figure left in it from before."""

import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import openpyxl
import psycopg
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.worksheet.cell_range import CellRange

from macroportal.files import limits
from macroportal.files.writing.pack_sheets import Measured, PackSheet, naming_sheet, written
from macroportal.files.writing.rows import Written
from macroportal.files.writing.templates.areas import Area
from macroportal.files.writing.templates.charts import Charts
from macroportal.files.writing.templates.losses import refuse_losses
from macroportal.files.writing.templates.pouring import pour
from macroportal.files.writing.templates.references import check_ranges, stretch
from macroportal.messages import Problem

_SPREAD = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([^"']+)""")


class Template:
    def __init__(self, file: IO[bytes]) -> None:
        """Refuses a file that could not be saved whole."""
        try:
            with ZipFile(file) as original, tempfile.TemporaryFile() as saved:
                _check_size(original)
                _check_ranges_of_cells(original)
                _load(file).save(saved)
                with ZipFile(saved) as copy:
                    refuse_losses(original, copy)
                # Saving has used up the first one's pictures.
                self._workbook = _load(file)
                self._charts = Charts(self._workbook, original)
        except (BadZipFile, OSError, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise Problem(
                "It cannot be read as a workbook. Open it, and save it as .xlsx with no password."
            ) from error
        if self._workbook.epoch != WINDOWS_EPOCH:
            raise Problem("Its dates count from 1904. Turn that off in Excel's options.")

    def fill(
        self,
        cursor: psycopg.Cursor[Any],
        sheets: Sequence[PackSheet],
        file: BinaryIO,
        checkpoint: Callable[[], object],
    ) -> Written:
        workbook, tables = self._workbook, [Measured.of(cursor, sheet) for sheet in sheets]
        if sum(table.height * len(table.columns) for table in tables) > limits.MAX_POURED_CELLS:
            raise Problem(
                "A template takes at most %(limit)s cells. Export fewer rows, or use no template.",
                limit=limits.MAX_POURED_CELLS,
            )
        areas, totals = [], {}
        for table in tables:
            with naming_sheet(table.sheet.name):
                areas.append(Area.find(self._worksheet(table.sheet.name), table))
        check_ranges(workbook, areas, self._charts.ranges)
        for area, table in zip(areas, tables, strict=True):
            checkpoint()
            with naming_sheet(table.sheet.name), closing(table.values(cursor)) as rows:
                totals[area.worksheet] = pour(area, table, rows)
            stretch(area)
        # openpyxl saves no formula's result, so a spreadsheet must work them all out.
        workbook.calculation = type(workbook.calculation)(
            fullCalcOnLoad=True, iterate=workbook.calculation and workbook.calculation.iterate
        )
        workbook.template = False
        with tempfile.TemporaryFile() as saved:
            workbook.save(saved)
            by_part = {sheet.path[1:]: found for sheet, found in totals.items()}
            _finish(saved, file, by_part, self._charts.saved())
        return written(tables)

    def _worksheet(self, name: str) -> Any:
        for worksheet in self._workbook.worksheets:
            if worksheet.title.casefold() == name.casefold():
                return worksheet
        raise Problem(
            "The template has no such sheet. Its sheets are: %(sheets)s.",
            sheets=", ".join(worksheet.title for worksheet in self._workbook.worksheets),
        )


def _load(file: IO[bytes]) -> Any:
    # It warns of what it drops, and that is refused.
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(file, rich_text=True)


def _check_size(package: ZipFile) -> None:
    if sum(part.file_size for part in package.infolist()) > limits.MAX_TEMPLATE_BYTES:
        raise Problem(
            "It unpacks to more than %(limit)s MB. Delete the old rows from it.",
            limit=limits.MAX_TEMPLATE_BYTES // limits.MEGABYTE,
        )


def _check_ranges_of_cells(package: ZipFile) -> None:
    """openpyxl makes a cell for each one in a merged range or under a link."""
    sheets = (package.read(name) for name in package.namelist() if name.endswith(".xml"))
    found = (CellRange(cells.decode()).size for xml in sheets for cells in _SPREAD.findall(xml))
    if sum(size["rows"] * size["columns"] for size in found) > limits.MAX_POURED_CELLS:
        raise Problem(
            "It has more than %(limit)s merged or linked cells.", limit=limits.MAX_POURED_CELLS
        )


def _finish(
    saved: IO[bytes],
    file: BinaryIO,
    totals: Mapping[str, Mapping[str, str]],
    charts: Mapping[str, bytes],
) -> None:
    """Give the totals their values, and the charts their look."""
    with ZipFile(saved) as source, ZipFile(file, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            content = charts.get(name) or source.read(name)
            for cell, value in totals.get(name, {}).items():
                empty = rf'(<c r="{cell}"[^<>]*><f>[^<]*</f>)(?:<v ?/>|<v></v>)'
                content = re.sub(empty.encode(), rf"\1<v>{value}</v>".encode(), content, count=1)
            target.writestr(name, content)

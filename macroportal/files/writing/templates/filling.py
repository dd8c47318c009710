"""Making a workbook from a template, with no figure left in it from before."""

import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from html import unescape
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import openpyxl
import psycopg
from openpyxl.utils.datetime import WINDOWS_EPOCH

from macroportal.files import limits
from macroportal.files.writing.pack_sheets import Measured, PackSheet, naming_sheet, written
from macroportal.files.writing.rows import Written
from macroportal.files.writing.templates.areas import Area
from macroportal.files.writing.templates.losses import refuse_losses
from macroportal.files.writing.templates.pouring import pour
from macroportal.files.writing.templates.references import check_ranges, stretch
from macroportal.messages import Problem

_CHART = "xl/charts/chart"
_CHART_CACHE = re.compile(rb"<((?:\w+:)?(?:num|str|multiLvlStr)Cache)>.*?</\1>", re.DOTALL)
_CHART_RANGE = re.compile(r"<(?:\w+:)?f>([^<]+)<")


class Template:
    def __init__(self, file: IO[bytes]) -> None:
        """Refuses a file that could not be saved whole."""
        try:
            with ZipFile(file) as original, tempfile.TemporaryFile() as saved:
                _check_size(original)
                _load(file).save(saved)
                with ZipFile(saved) as copy:
                    refuse_losses(original, copy)
                charts = (original.read(n) for n in original.namelist() if n.startswith(_CHART))
                self._charted = [
                    unescape(r) for c in charts for r in _CHART_RANGE.findall(c.decode())
                ]
            # Saving has used up the first one's pictures.
            self._workbook = _load(file)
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
        check_ranges(workbook, areas, self._charted)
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
            _finish(saved, file, {sheet.path[1:]: found for sheet, found in totals.items()})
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


def _finish(saved: IO[bytes], file: BinaryIO, totals: Mapping[str, Mapping[str, str]]) -> None:
    """Give the totals their values, and take from the charts those that they last showed."""
    with ZipFile(saved) as source, ZipFile(file, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            content = source.read(name)
            for cell, value in totals.get(name, {}).items():
                empty = rf'(<c r="{cell}"[^<>]*><f>[^<]*</f>)(?:<v ?/>|<v></v>)'
                content = re.sub(empty.encode(), rf"\1<v>{value}</v>".encode(), content, count=1)
            if name.startswith(_CHART):
                content = _CHART_CACHE.sub(b"", content)
            target.writestr(name, content)

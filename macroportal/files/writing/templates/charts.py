"""A template's charts. openpyxl would drop much of their look, so each is saved as it came."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any
from zipfile import ZipFile

from openpyxl.drawing.spreadsheet_drawing import SpreadsheetDrawing
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.xml.functions import fromstring

from macroportal.messages import Problem

_SAVED_VALUES = re.compile(
    r"<((?:\w+:)?(?:(?:num|str|multiLvlStr)Cache|dlblRangeCache))>.*?</\1>", re.DOTALL
)
_RANGE = re.compile(r"<(?:\w+:)?f>([^<]+)<")
# To a picture, a shape or another workbook.
_LINK = re.compile(r"""\sr:(?:id|embed|link)=""")


class Charts:
    def __init__(self, workbook: Any, package: ZipFile) -> None:
        self._charts = [
            (chart, _SAVED_VALUES.sub("", package.read(part).decode()))
            for sheet in workbook.worksheets
            for chart, part in zip(sheet._charts, _parts(sheet, package), strict=False)
        ]
        if workbook.chartsheets or any(_LINK.search(xml) for _, xml in self._charts):
            raise Problem(
                "It holds a chart that is a sheet of its own, or has a picture, a shape or a link "
                "in it, which would be lost. Put a plain chart on an ordinary sheet."
            )

    @property
    def ranges(self) -> list[str]:
        return [unescape(cells) for _, xml in self._charts for cells in _RANGE.findall(xml)]

    def saved(self) -> dict[str, bytes]:
        """By the part that each has been given, without the values that it last showed."""
        return {chart.path[1:]: xml.encode() for chart, xml in self._charts}


def _parts(sheet: Any, package: ZipFile) -> Iterator[str]:
    """In the order in which openpyxl reads them."""
    for link in sheet._rels.find(SpreadsheetDrawing._rel_type):
        drawing = SpreadsheetDrawing.from_tree(fromstring(package.read(link.target)))
        for chart in drawing._chart_rels:
            yield get_dependents(package, get_rels_path(link.target)).get(chart.id).target

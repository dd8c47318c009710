"""Facts from the XML of an .ods file."""

import re
from datetime import datetime, timedelta
from typing import IO
from xml.parsers import expat

from macroportal.files.cells.rows import duration
from macroportal.files.reading.sheet_facts import MOST_DAYS, SheetFacts

_CELLS = ("table:table-cell", "table:covered-table-cell")
_TIME = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_COLUMN_SUM = re.compile(
    r"\w+:=\+?(?:SUM\(|SUBTOTAL\((?:9|109);)\[\.\$?([A-Z]+)\$?\d+:\.\$?\1\$?\d+\]\)"
)


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def ods_facts(content: IO[bytes], sheet: str, last: tuple[int, int]) -> SheetFacts:
    """`last` is the last row and column in use. Empty cells are repeated far beyond them."""
    reader, parser = _Reader(sheet, last), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler = reader.shown.append
    parser.ParseFile(content)
    reader.facts.written = sorted(reader.written)
    return reader.facts


class _Reader:
    def __init__(self, sheet: str, last: tuple[int, int]) -> None:
        self.facts = SheetFacts()
        self.written: list[tuple[int, int, str]] = []
        self.shown: list[str] = []
        self._sheet, self._last, self._is_inside = sheet, last, False
        self._lines, self._column = range(1, 1), 0
        self._cell: dict[str, str] = {}
        self._day_zero = datetime(1899, 12, 30)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELLS:
            self._cell = attributes
        elif tag == "text:p":
            # A cell's comment comes before its own text.
            self.shown.clear()
        elif tag == "table:null-date" and (day := attributes.get("table:date-value")):
            self._day_zero = datetime.fromisoformat(day)
        elif tag == "table:table":
            self._is_inside = attributes.get("table:name") == self._sheet
        elif tag == "table:table-row" and self._is_inside:
            stop = self._lines.stop + int(attributes.get("table:number-rows-repeated", 1))
            self._lines, self._column = range(self._lines.stop, min(stop, self._last[0] + 2)), 0
            if attributes.get("table:visibility", "visible") != "visible":
                self.facts.hidden_lines.update(self._lines)

    def end(self, tag: str) -> None:
        if tag not in _CELLS or not self._is_inside:
            return
        cell, first, top = self._cell, self._column, self._lines.start - 1
        self._column += int(cell.get("table:number-columns-repeated", 1))
        columns = range(first, min(self._column, self._last[1] + 1))
        if (height := int(cell.get("table:number-rows-spanned", 1))) > 1:
            self.facts.merged += [(top, column, top + height - 1) for column in columns]
        summed = _COLUMN_SUM.fullmatch(cell.get("table:formula", ""))
        if summed and column_number(summed[1].encode()) == first + 1:
            self.facts.sum_lines.update(self._lines)
        if text := _as_written(cell, "".join(self.shown).strip(), self._day_zero):
            self.written += [(line, column, text) for line in self._lines for column in columns]
        self.shown.clear()


def _as_written(cell: dict[str, str], shown: str, day_zero: datetime) -> str | None:
    if time := _TIME.fullmatch(cell.get("office:time-value", "")):
        # Finer than a millisecond, it is the error of counting in days.
        seconds = round(float(time[4]), 3)
        length = timedelta(hours=int(time[2]), minutes=int(time[3]), seconds=seconds)
        if length.days >= MOST_DAYS and not time[1]:
            return str(day_zero + length)
        return duration(-length if time[1] else length)
    value = cell.get("office:value", "")
    is_padded = value.isdigit() and shown != value and shown == value.zfill(len(shown))
    return shown if is_padded else None

"""Facts from a workbook's zip package that the calamine reader does not expose."""

import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import unquote
from xml.etree import ElementTree

from macroportal.files import limits
from macroportal.messages import Problem

# The exporter lists its text columns in properties, so that the text 123 comes back as text.
TEXT_COLUMN_PROPERTY = "Text column"
# The exporter also writes every digit of a decimal that a double would round, then a zero.
# Spreadsheets never write that zero, so a workbook that was saved again is read normally.
ALL_DIGITS_PROPERTY = "All digits"

_OVERLAP = 16 * 1024
_MAX_INDEX_BYTES = 16 * limits.MEGABYTE

_TAG = rb"<(?:\w+:)?"
_USED_CELL = re.compile(_TAG + rb"""c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_UNNUMBERED_CELL = re.compile(_TAG + rb"c(?=[\s>])(?![^<>]*\br\s*=)")
_ROW = re.compile(_TAG + rb"""row\b(?:[^<>]*?\br\s*=\s*["'](\d+))?""")
_ALL_DIGITS = re.compile(rb"""<c r="([A-Z]+)(\d+)" s="\d+"><v>(-?\d+\.\d+)0</v>""")
_UNCOMPUTED = re.compile(
    rb"""<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"""
)
_RESULT = re.compile(rb"""<c r="(\w+)"([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)<v>([^<]+)</v>""")
_COLUMN_SUM = re.compile(
    rb"""<c r="([A-Z]+)(\d+)"[^<>]*><f\b[^<>]*>\+?(?:SUM\(|SUBTOTAL\((?:9|109),)"""
    rb"""\$?\1\$?\d+:\$?\1\$?\d+\)</f>"""
)


class Package:
    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file)
        limits.check_unpacked_size(sum(part.file_size for part in self._zip.infolist()))
        # Reading each part to its stated size fails on one that is larger than it claims.
        if self._zip.testzip() or "xl/workbook.bin" in self._zip.namelist():
            raise zipfile.BadZipFile

    def text_columns(self) -> set[str]:
        return {
            unquote("".join(element.itertext()))
            for element in self._elements("docProps/custom.xml", "property")
            if element.get("name", "").startswith(TEXT_COLUMN_PROPERTY)
        }

    def long_decimals(self, sheet: str) -> Iterator[tuple[int, int, str]]:
        """The line, column (from 0) and digits of each long decimal that we exported, in order."""
        properties = self._elements("docProps/custom.xml", "property")
        if all(element.get("name") != ALL_DIGITS_PROPERTY for element in properties):
            return
        last = 0, 0
        for xml in self._sheet_xml(sheet):
            for letters, line, digits in _ALL_DIGITS.findall(xml):
                if (place := (int(line), _column_number(letters) - 1)) > last:
                    last = place
                    yield *place, digits.decode()

    def sum_lines(self, sheet: str) -> set[int]:
        """The lines with a formula that sums a range of its own column."""
        pieces = (xml for xml in self._sheet_xml(sheet) if b"</f>" in xml)
        return {int(line) for xml in pieces for _, line in _COLUMN_SUM.findall(xml)}

    def check_sheet(self, sheet: str) -> str | None:
        """Refuse a sheet too large to load. Return a cell whose formula has no saved result."""
        height, width, last_row, uncomputed = 0, 0, 0, None
        for xml in self._sheet_xml(sheet):
            if cells := _USED_CELL.findall(xml):
                letters, rows = map(set, zip(*cells, strict=True))
                height = max(height, *map(int, rows))
                width = max(width, *map(_column_number, letters))
            # A cell or a row without an address follows the one before it.
            numbers = _ROW.findall(xml)
            last_row = max([last_row, *map(int, filter(None, numbers))]) + numbers.count(b"")
            if _UNNUMBERED_CELL.search(xml):
                height = max(height, last_row)
                width = max(
                    width, *(len(_UNNUMBERED_CELL.findall(r or b"")) for r in _ROW.split(xml))
                )
            # The reader allocates the whole rectangle, even for two cells far apart.
            check_extent(sheet, height, width)
            if not uncomputed and b"<f" in xml and (match := _UNCOMPUTED.search(xml)):
                uncomputed = match[1].decode()
        return uncomputed or self._placeholder(sheet)

    def _placeholder(self, sheet: str) -> str | None:
        """The first formula, if all results are the 0 written by a program that cannot calculate.

        The recalculation flag alone is not enough: some programs set it and save real results.
        """
        if not any(
            calculation.get("fullCalcOnLoad") in ("1", "true")
            or calculation.get("calcOnSave") == "0"
            for calculation in self._elements("xl/workbook.xml", "calcPr")
        ):
            return None
        first = None
        for xml in self._sheet_xml(sheet):
            for cell, attributes, result in _RESULT.findall(xml) if b"<f" in xml else ():
                if result != b"0" or b't="b"' in attributes:
                    return None
                first = first or cell.decode()
        return first

    def _sheet_xml(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, in pieces that overlap so that each tag is whole in one of them."""
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for element in self._elements("xl/workbook.xml", "sheet"):
            if element.get("name") != sheet:
                continue
            target = next(targets[v] for k, v in element.items() if k.endswith("}id"))
            with self._zip.open("xl/" + target.lstrip("/").removeprefix("xl/")) as part:
                xml = b""
                while block := part.read(limits.MEGABYTE):
                    xml = xml[-_OVERLAP:] + block
                    yield xml

    def _elements(self, part: str, tag: str) -> list[ElementTree.Element]:
        if part not in self._zip.namelist():
            return []
        if self._zip.getinfo(part).file_size > _MAX_INDEX_BYTES:
            raise zipfile.BadZipFile
        return ElementTree.fromstring(self._zip.read(part)).findall(f".//{{*}}{tag}")


def check_extent(sheet: str, height: int, width: int) -> None:
    if height * width > limits.MAX_SHEET_CELLS:
        raise Problem(
            "Sheet “%(sheet)s” spans more than %(limit)s cells. "
            "Delete stray cells far from the table, or save the sheet as CSV.",
            sheet=sheet,
            limit=limits.MAX_SHEET_CELLS,
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))

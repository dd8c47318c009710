"""Facts from a workbook's zip package that the calamine reader does not expose."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from typing import IO, BinaryIO
from urllib.parse import unquote
from xml.etree import ElementTree

from xlsxwriter.utility import xl_col_to_name

from macroportal.files import limits
from macroportal.files.cells.rows import NUMBER_CELL
from macroportal.files.reading import xlsb_records
from macroportal.files.reading.ods_content import column_number, ods_facts
from macroportal.files.reading.sheet_facts import (
    BUILT_IN_FORMATS,
    MEANINGFUL_FORMAT,
    SheetFacts,
    formatted,
)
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
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})([1-9])(\d{0,6})"')
_PREFIXED_CELL = re.compile(rb":c[\s>]")
_UNNUMBERED_CELL = re.compile(_TAG + rb"c(?=[\s>])(?![^<>]*\br\s*=)")
_ROW = re.compile(_TAG + rb"""row\b(?:[^<>]*?\br\s*=\s*["'](\d+))?""")
_HIDDEN_ROW = re.compile(rb"""<row r="(\d+)"[^<>]* hidden="(?:1|true)"[^<>/]*>""")
_STYLED_NUMBER = (
    rb"""<c r="([A-Z]+)(\d+)" s="(%s)"(?: t="n")?>(?:<f\b[^<>]*(?:/>|>[^<]*</f>))?"""
    rb"""<v>(-?\d+(?:\.\d+)?(?:[eE]-\d+)?)</v>"""
)
_UNCOMPUTED = re.compile(
    rb"""<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"""
)
_ZERO_RESULT = re.compile(
    rb"""<c r="(\w+)"(?![^<>]*t="b")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)<v>0</v>"""
)
_COLUMN_SUM = re.compile(
    rb"""<c r="([A-Z]+)(\d+)"[^<>]*><f\b[^<>]*>\+?(?:(?:SUM\(|SUBTOTAL\((?:9|109),)"""
    rb"""\$?\1\$?\d+:\$?\1\$?\d+|SUBTOTAL\(109,\w*\[[^][<]+\])\)</f>"""
)


class Package:
    def __init__(self, file: BinaryIO, copy: IO[bytes]) -> None:
        """Unpack into `copy`, for calamine: it refuses harmless flaws, such as two timestamps that
        differ, and trusts a part that is larger than it claims."""
        with zipfile.ZipFile(file) as packed, zipfile.ZipFile(copy, "w") as plain:
            limits.check_unpacked_size(sum(part.file_size for part in packed.infolist()))
            for name in dict.fromkeys(packed.namelist()):
                with packed.open(name) as source, plain.open(name, "w") as target:
                    shutil.copyfileobj(source, target)
        copy.flush()
        self._zip = zipfile.ZipFile(copy)
        self._without_formulas: set[str] = set()
        self.is_ods = "content.xml" in self._zip.namelist()
        for name in self._zip.namelist():
            if found := re.fullmatch(r"xl/worksheets/(sheet\w*)\.bin", name):
                check_extent(found[1], *xlsb_records.extent(self._zip.read(name)))

    def text_columns(self) -> set[str]:
        return {
            unquote("".join(element.itertext()))
            for element in self._elements("docProps/custom.xml", "property")
            if element.get("name", "").startswith(TEXT_COLUMN_PROPERTY)
        }

    def facts(self, sheet: str, last: tuple[int, int]) -> SheetFacts:
        if self.is_ods:
            with self._zip.open("content.xml") as content:
                return ods_facts(content, sheet, last)
        if "xl/workbook.bin" in (parts := self._zip.namelist()):
            link = xlsb_records.sheet_links(self._zip.read("xl/workbook.bin"))[sheet]
            styles = self._zip.read("xl/styles.bin") if "xl/styles.bin" in parts else b""
            return xlsb_records.xlsb_facts(styles, self._zip.read(self._parts("bin")[link]))
        facts = SheetFacts(self._written_cells(sheet))
        for xml in self._sheet_xml(sheet):
            if b"hidden=" in xml:
                facts.hidden_lines.update(map(int, _HIDDEN_ROW.findall(xml)))
        for xml in self._formula_xml(sheet):
            facts.sum_lines.update(int(line) for _, line in _COLUMN_SUM.findall(xml))
        return facts

    def _written_cells(self, sheet: str) -> Iterator[tuple[int, int, str]]:
        properties = self._elements("docProps/custom.xml", "property")
        is_ours = any(element.get("name") == ALL_DIGITS_PROPERTY for element in properties)
        codes = BUILT_IN_FORMATS | {
            element.get("numFmtId", ""): element.get("formatCode", "")
            for element in self._elements("xl/styles.xml", "numFmts/{*}numFmt")
        }
        formats = {
            b"%d" % style: code
            for style, element in enumerate(self._elements("xl/styles.xml", "cellXfs/{*}xf"))
            if MEANINGFUL_FORMAT.fullmatch(code := codes.get(element.get("numFmtId", ""), ""))
        }
        return self._written(sheet, formats, is_ours) if formats or is_ours else iter(())

    def _written(
        self, sheet: str, formats: dict[bytes, str], is_ours: bool
    ) -> Iterator[tuple[int, int, str]]:
        pattern, last = _STYLED_NUMBER % (rb"\d+" if is_ours else b"|".join(formats)), (0, 0)
        for xml in self._sheet_xml(sheet):
            for letters, line, style, value in re.findall(pattern, xml):
                text = _as_written(value.decode(), formats.get(style))
                if text and (place := (int(line), column_number(letters) - 1)) > last:
                    last = place
                    yield *place, text

    def check_sheet(self, sheet: str) -> str | None:
        """Refuse a sheet too large to load. Return a cell whose formula has no saved result."""
        if not self._is_as_small_as_it_says(sheet):
            self._check_cells(sheet)
        found = (_UNCOMPUTED.search(xml) for xml in self._formula_xml(sheet))
        return next((match[1].decode() for match in found if match), None) or self._placeholder(
            sheet
        )

    def _is_as_small_as_it_says(self, sheet: str) -> bool:
        """One search for a cell outside its stated size is quicker than reading each address."""
        stated = _DIMENSION.search(next(self._sheet_xml(sheet), b""))
        if not stated:
            return False
        width, first, others = column_number(stated[1]), int(stated[2]), len(stated[3])
        if width > limits.MAX_COLUMNS or width * (first + 1) * 10**others > limits.MAX_SHEET_CELLS:
            return False
        names = (xl_col_to_name(position).encode() for position in range(width))
        inside = rb'r="(?:%s)(?:[0-%d]\d{%d}|\d{0,%d})"' % (b"|".join(names), first, others, others)
        # A tag that the end of a piece cuts is whole in the next.
        outside = re.compile(rb"<c[\s>](?!%s)(?=.{16})" % inside, re.DOTALL)
        return not any(
            outside.search(xml) or _PREFIXED_CELL.search(xml) for xml in self._sheet_xml(sheet)
        )

    def _check_cells(self, sheet: str) -> None:
        height, width, last_row = 0, 0, 0
        for xml in self._sheet_xml(sheet):
            if cells := _USED_CELL.findall(xml):
                letters, rows = map(set, zip(*cells, strict=True))
                height = max(height, *map(int, rows))
                width = max(width, *map(column_number, letters))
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

    def _placeholder(self, sheet: str) -> str | None:
        """The first formula that holds 0 in a workbook that asks to be recalculated. A program
        that cannot calculate writes that 0, which cannot be told from a result."""
        if not any(
            calculation.get("fullCalcOnLoad") in ("1", "true")
            or calculation.get("calcOnSave") == "0"
            for calculation in self._elements("xl/workbook.xml", "calcPr")
        ):
            return None
        found = (_ZERO_RESULT.search(xml) for xml in self._formula_xml(sheet))
        return next((match[1].decode() for match in found if match), None)

    def _formula_xml(self, sheet: str) -> Iterator[bytes]:
        """The pieces that hold a formula. A sheet with none is searched only once."""
        if sheet in self._without_formulas:
            return
        has_formula = False
        for xml in (xml for xml in self._sheet_xml(sheet) if b"<f" in xml):
            has_formula = True
            yield xml
        if not has_formula:
            self._without_formulas.add(sheet)

    def _sheet_xml(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, in pieces that overlap so that each tag is whole in one of them."""
        parts = self._parts("xml")
        for element in self._elements("xl/workbook.xml", "sheet"):
            if element.get("name") != sheet:
                continue
            target = next(parts[v] for k, v in element.items() if k.endswith("}id"))
            with self._zip.open(target) as part:
                xml = b""
                while block := part.read(limits.MEGABYTE):
                    xml = xml[-_OVERLAP:] + block
                    yield xml

    def _parts(self, extension: str) -> dict[str | None, str]:
        """The workbook's, by their ids."""
        links = self._elements(f"xl/_rels/workbook.{extension}.rels", "Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        return {key: "xl/" + path.lstrip("/").removeprefix("xl/") for key, path in targets.items()}

    def _elements(self, part: str, tag: str) -> list[ElementTree.Element]:
        if part not in self._zip.namelist():
            return []
        if self._zip.getinfo(part).file_size > _MAX_INDEX_BYTES:
            raise zipfile.BadZipFile
        return ElementTree.fromstring(self._zip.read(part)).findall(f".//{{*}}{tag}")


def _as_written(value: str, number_format: str | None) -> str | None:
    if number_format is None:
        return NUMBER_CELL + value[:-1] if re.fullmatch(r"-?\d+\.\d+0", value) else None
    return formatted(value, number_format)


def check_extent(sheet: str, height: int, width: int) -> None:
    if height * width > limits.MAX_SHEET_CELLS:
        raise Problem(
            "Sheet “%(sheet)s” spans more than %(limit)s cells. "
            "Delete stray cells far from the table, or save the sheet as CSV.",
            sheet=sheet,
            limit=limits.MAX_SHEET_CELLS,
        )

"""Facts from the records of an .xlsb file, as Microsoft's [MS-XLSB] describes them."""

import re
from collections.abc import Iterator
from struct import unpack_from

from macroportal.files.reading.sheet_facts import (
    BUILT_IN_FORMATS,
    MEANINGFUL_FORMAT,
    SheetFacts,
    formatted,
)
from macroportal.files.reading.xls_records import column_sum, short_number

_ROW, _SHORT_NUMBER, _NUMBER, _FORMULA, _LAST_CELL = 0, 2, 5, 9, 11
_FORMAT, _STYLE, _SHEET, _MERGED, _CELL_STYLES = 44, 47, 156, 176, 617
# A record starts with its type and its size, in groups of seven bits.
_HEAD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_COLUMN_SUM = column_sum(row_bytes=4)


def extent(sheet: bytes) -> tuple[int, int]:
    """Its height and width."""
    row = height = width = 0
    for kind, data in _records(sheet):
        if kind == _ROW:
            row = _integer(data)
        elif _SHORT_NUMBER <= kind <= _LAST_CELL:
            height, width = max(height, row + 1), max(width, _integer(data) + 1)
    return height, width


def sheet_links(workbook: bytes) -> dict[str, str]:
    """The id of each sheet's part, by the sheet's name."""
    listed = (data[8:] for kind, data in _records(workbook) if kind == _SHEET)
    return {_text(data[4 + 2 * _integer(data) :]): _text(data) for data in listed}


def xlsb_facts(styles: bytes, sheet: bytes) -> SheetFacts:
    formats, facts, written, line = _formats(styles), SheetFacts(), [], 0
    for kind, data in _records(sheet):
        if kind == _ROW:
            line = _integer(data) + 1
            facts.hidden_lines.update([line] if data[11] & 0x10 else [])
        elif kind == _MERGED:
            top, bottom, column = unpack_from("<3I", data)
            facts.merged += [(top, column, bottom)] if bottom > top else []
        elif kind in (_SHORT_NUMBER, _NUMBER, _FORMULA):
            column, style = _integer(data), _integer(data[4:7])
            summed = kind == _FORMULA and _COLUMN_SUM.fullmatch(data, 22, 22 + _integer(data[18:]))
            if summed and summed[1][0] == column:
                facts.sum_lines.add(line)
            if style in formats:
                [value] = unpack_from("<i" if kind == _SHORT_NUMBER else "<d", data, 8)
                value = short_number(value) if kind == _SHORT_NUMBER else value
                if text := formatted(f"{value:.17g}", formats[style]):
                    written.append((line, column, text))
    facts.written = sorted(written)
    return facts


def _formats(styles: bytes) -> dict[int, str]:
    codes, found = dict(BUILT_IN_FORMATS), list[str]()
    for kind, data in _records(styles):
        if kind == _FORMAT:
            codes[str(_integer(data[:2]))] = _text(data[2:])
        elif kind == _CELL_STYLES:
            # Those before it are the named styles.
            found = []
        elif kind == _STYLE:
            found.append(codes.get(str(_integer(data[2:4])), ""))
    return {n: code for n, code in enumerate(found) if MEANINGFUL_FORMAT.fullmatch(code)}


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while head := _HEAD.match(part, at):
        kind, size = (sum((b & 127) << 7 * n for n, b in enumerate(g)) for g in head.groups())
        yield kind, part[head.end() : (at := head.end() + size)]


def _integer(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


def _text(data: bytes) -> str:
    return data[4 : 4 + 2 * _integer(data)].decode("utf-16-le", "replace")

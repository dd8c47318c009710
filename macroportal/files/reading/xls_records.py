"""Facts from the records of an .xls file, as Microsoft's [MS-XLS] describes them."""

import re
from collections.abc import Iterator
from struct import iter_unpack, unpack_from
from typing import BinaryIO

from olefile import OleFileIO

from macroportal.files.reading.sheet_facts import (
    BUILT_IN_FORMATS,
    MEANINGFUL_FORMAT,
    SheetFacts,
    formatted,
)

_FORMULA, _END, _SHEET, _SHORT_NUMBERS, _STYLE = 0x06, 0x0A, 0x85, 0xBD, 0xE0
_NUMBER, _ROW, _SHORT_NUMBER, _FORMAT = 0x203, 0x208, 0x27E, 0x41E


def column_sum(row_bytes: int) -> re.Pattern[bytes]:
    """The tokens of SUM(range) or SUBTOTAL(9 or 109, range), where the range has one column."""
    return re.compile(
        rb"(?:\x1e[\x09\x6d]\0)?[\x25\x45\x65].{%d}(.).\1."
        rb"(?:\x19\x10..|[\x22\x42\x62](?:\x01\x04\0|\x02\x58\x01))\x12?" % (2 * row_bytes),
        re.DOTALL,
    )


_COLUMN_SUM = column_sum(row_bytes=2)


def xls_facts(file: BinaryIO, position: int) -> SheetFacts:
    with OleFileIO(file) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    # A format's text starts later since Excel 97, and may have two bytes for each character.
    text_start = 5 if stream[4:6] == b"\0\x06" else 3
    codes, styles, starts = dict(BUILT_IN_FORMATS), [], []
    for kind, data in _records(stream, 0):
        if kind == _FORMAT:
            code = data[text_start:].replace(b"\0", b"").decode("latin-1")
            codes[str(unpack_from("<H", data)[0])] = code
        elif kind == _STYLE:
            styles.append(codes.get(str(unpack_from("<H", data, 2)[0]), ""))
        elif kind == _SHEET:
            starts.append(unpack_from("<I", data)[0])
    formats = {n: code for n, code in enumerate(styles) if MEANINGFUL_FORMAT.fullmatch(code)}
    facts, written = SheetFacts(), []
    for kind, data in _records(stream, starts[position]):
        if kind == _ROW and data[12] & 0x20:
            facts.hidden_lines.add(unpack_from("<H", data)[0] + 1)
        elif kind in (_FORMULA, _NUMBER, _SHORT_NUMBER, _SHORT_NUMBERS):
            row, first = unpack_from("<HH", data)
            summed = kind == _FORMULA and _COLUMN_SUM.fullmatch(data, 22)
            if summed and summed[1][0] == first:
                facts.sum_lines.add(row + 1)
            for column, (style, value) in enumerate(_numbers(kind, data) if formats else (), first):
                if style in formats and (text := formatted(f"{value:.17g}", formats[style])):
                    written.append((row + 1, column, text))
    facts.written = sorted(written)
    return facts


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(stream) and (head := unpack_from("<HH", stream, at))[0] != _END:
        yield head[0], stream[at + 4 : (at := at + 4 + head[1])]


def _numbers(kind: int, data: bytes) -> Iterator[tuple[int, float]]:
    """Each cell's style and value. A formula's result that is no number reads as NaN."""
    if kind in (_FORMULA, _NUMBER):
        yield unpack_from("<Hd", data, 4)
        return
    for style, bits in iter_unpack("<Hi", data[4 : 10 if kind == _SHORT_NUMBER else -2]):
        yield style, short_number(bits)


def short_number(bits: int) -> float:
    """An integer or the top of a double, then a bit that says which, and one for hundredths."""
    top = ((bits & ~3) << 32).to_bytes(8, "little", signed=True)
    value: float = bits >> 2 if bits & 2 else unpack_from("<d", top)[0]
    return value / 100 if bits & 1 else value

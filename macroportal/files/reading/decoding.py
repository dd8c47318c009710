"""Bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import charset_normalizer

from macroportal.files import limits
from macroportal.messages import Problem

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK = 64 * 1024

# PostgreSQL cannot store a NUL, so one search finds both it and a byte that does not decode.
_AS_NUL = "macroportal.nul"
codecs.register_error(_AS_NUL, lambda error: ("\0", getattr(error, "end", 0)))


def detect_encoding(file: BinaryIO) -> str:
    # The library ranks by resemblance to prose, which puts cp1252 ahead of UTF-8 for a table full
    # of euro signs. So we only ask it which encodings fit, and rank them ourselves.
    block = _first_non_ascii_block(file)
    matches = charset_normalizer.from_bytes(
        block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    if not matches and b"\0" in block:
        raise Problem(
            "The file is neither a workbook nor text in UTF-8, UTF-16 or cp1252. "
            "If it is text, set its encoding (encoding)."
        )
    # Text that fits none is refused by `read_lines`, which can name the line.
    fitting = [match.encoding for match in matches] or _ENCODINGS
    return codecs.lookup(min(fitting, key=_ENCODINGS.index)).name


def _first_non_ascii_block(file: BinaryIO) -> bytes:
    """The first block that is not ASCII. The ones before it fit any encoding."""
    file.seek(0)
    while (block := file.read(_BLOCK)) and block.isascii():
        pass
    # End on a whole character.
    while block[-1:] > b"\x7f" and len(block) < 2 * _BLOCK and (more := file.read(2)):
        block += more
    return block


def read_lines(file: BinaryIO, encoding: str, *, detected: bool) -> Iterator[str]:
    """Every line with its ending. A byte that does not fit the encoding is refused."""
    lines = chain.from_iterable(_blocks_of_lines(file, encoding))
    return _refusing_utf8(lines) if detected and encoding == "cp1252" else lines


def _refusing_utf8(lines: Iterator[str]) -> Iterator[str]:
    """Nearly any bytes fit cp1252, so a line of UTF-8 would pass, with “é” read as “Ã©”."""
    for number, line in enumerate(lines, 1):
        if not line.isascii() and "\ufffd" not in line.encode("cp1252").decode(errors="replace"):
            raise Problem(
                "Line %(line)s is in UTF-8, but other lines are not. Save the whole file in one "
                "encoding, or set cp1252 (encoding) to read every line that way.",
                line=number,
            )
        yield line


def _blocks_of_lines(file: BinaryIO, encoding: str) -> Iterator[list[str]]:
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)(_AS_NUL)
    pending, done, ended = "", 0, False
    while not ended:
        data = file.read(_BLOCK)
        ended = not data
        try:
            text = pending + decoder.decode(data, ended)
        except UnicodeError:
            raise _undecodable(done + 1, encoding) from None
        if not done:
            text = text.removeprefix("\ufeff")
        if ended:
            text = text.removesuffix("\x1a")
        lines = io.StringIO(text, newline="").readlines()
        if "\0" in text:
            raise _undecodable(done + 1 + ["\0" in line for line in lines].index(True), encoding)
        pending = lines.pop() if lines and not ended else ""
        if len(pending) > limits.MAX_LINE_CHARACTERS:
            raise Problem(
                "Line %(line)s has more than %(limit)s characters. Check that the file is a table.",
                line=done + len(lines) + 1,
                limit=limits.MAX_LINE_CHARACTERS,
            )
        done += len(lines)
        yield lines


def _undecodable(line: int, encoding: str) -> Problem:
    return Problem(
        "Line %(line)s has a NUL or another byte that is not text in %(encoding)s. "
        "Remove it, set the right encoding (encoding), or save the file again as UTF-8.",
        line=line,
        encoding=encoding,
    )

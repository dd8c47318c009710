"""Bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

import charset_normalizer

from macroportal.files import limits
from macroportal.messages import Problem

_BLOCK = 64 * 1024


def detect_encoding(file: BinaryIO, usual: str) -> str:
    """UTF-8, UTF-16, or else the `usual` encoding of files that are not Unicode."""
    file.seek(0)
    # The blocks before the first that is not ASCII fit any encoding.
    while (block := file.read(_BLOCK)) and block.isascii():
        pass
    # End on a whole character.
    while block[-1:] > b"\x7f" and len(block) < 2 * _BLOCK and (more := file.read(2)):
        block += more
    # A table does not resemble prose, so the library is given none of it to judge that by.
    match = charset_normalizer.from_bytes(
        block,
        cp_isolation=["utf_8", "utf_16", usual],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise Problem(
            "The file is neither a workbook nor text in UTF-8, UTF-16 or %(usual)s. "
            "If it is text, set its encoding (encoding).",
            usual=usual,
        )
    return codecs.lookup(match.encoding).name


def read_lines(file: BinaryIO, encoding: str) -> Iterator[list[str]]:
    """The lines with their endings, in blocks. A byte that does not fit the encoding is refused."""
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    pending, done, ended = "", 0, False
    while not ended:
        data = file.read(_BLOCK)
        ended = not data
        try:
            text = pending + decoder.decode(data, ended)
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise _not_text(done, pending + good.decode(encoding, "ignore"), encoding) from None
        if "\0" in text:
            raise _not_text(done, text.partition("\0")[0], encoding)
        if not done:
            text = text.removeprefix("\ufeff")
        lines = _split(text.removesuffix("\x1a") if ended else text)
        pending = lines.pop() if lines and not ended else ""
        if len(pending) > limits.MAX_LINE_CHARACTERS:
            raise Problem(
                "Line %(line)s has more than %(limit)s characters. Check that the file is a table.",
                line=done + len(lines) + 1,
                limit=limits.MAX_LINE_CHARACTERS,
            )
        done += len(lines)
        yield lines


def _split(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _not_text(done: int, before: str, encoding: str) -> Problem:
    return Problem(
        "Line %(line)s has a NUL or another byte that is not text in %(encoding)s. "
        "Remove it, set the right encoding (encoding), or save the file again as UTF-8.",
        line=done + len(_split(before + "?")),
        encoding=encoding,
    )

"""What a cell looks like, before its column's type is known."""

import enum
import re
from functools import lru_cache

from macroportal.files.cells.dates import looks_like_date
from macroportal.files.cells.numbers import MARKS, read_number

_PLACEHOLDER = re.compile(
    r"[-–—?.]+|n[/.]?[adc]\.?|null|none|nan|-?inf(inity)?|\\n"
    r"|#(n/a|div/0!|[a-z_]+[!?])|#+"
)


class CellKind(enum.IntEnum):
    BLANK = enum.auto()
    PLACEHOLDER = enum.auto()  # N/A and the like, which say nothing of the column's type.
    NUMBER = enum.auto()
    CODE = enum.auto()
    DATE = enum.auto()
    BOOLEAN = enum.auto()
    TEXT = enum.auto()


VALUES = (CellKind.NUMBER, CellKind.CODE, CellKind.DATE)


def is_value(text: str) -> bool:
    return kind_of(text) in VALUES


def kind_of(text: str) -> CellKind:
    """Finding a header asks about the same cells many times, for each file of a folder."""
    return _cached_kind(text) if len(text) < 50 else _kind(text)


def _kind(text: str) -> CellKind:
    word = text.strip().lower()
    if not word:
        return CellKind.BLANK
    if word in ("true", "false", "vrai", "faux"):
        return CellKind.BOOLEAN
    if _PLACEHOLDER.fullmatch(word):
        return CellKind.PLACEHOLDER
    if not re.search("[-−–—0-9]", word):
        return CellKind.TEXT
    for mark in MARKS:
        if number := read_number(text, mark):
            return CellKind.CODE if number[1].code else CellKind.NUMBER
    return CellKind.DATE if re.search("[0-9]", word) and looks_like_date(text) else CellKind.TEXT


_cached_kind = lru_cache(maxsize=20_000)(_kind)

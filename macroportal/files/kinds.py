"""What a cell looks like, before its column's type is known."""

import enum
import re

from macroportal.files.dates import looks_like_date
from macroportal.files.numbers import MARKS, read_number

_PLACEHOLDER = re.compile(
    r"[-–—?.]+|n[/.]?[adc]\.?|null|none|nan|-?inf(inity)?|\\n"
    r"|#(n/a|div/0!|[a-z_]+[!?])|#+"
)


class Kind(enum.IntEnum):
    BLANK = enum.auto()
    PLACEHOLDER = enum.auto()  # N/A and the like, which say nothing of the column's type.
    NUMBER = enum.auto()
    CODE = enum.auto()
    DATE = enum.auto()
    BOOLEAN = enum.auto()
    TEXT = enum.auto()


VALUES = (Kind.NUMBER, Kind.CODE, Kind.DATE)


def kind_of(text: str) -> Kind:
    word = text.strip().lower()
    if not word:
        return Kind.BLANK
    if word in ("true", "false", "vrai", "faux"):
        return Kind.BOOLEAN
    if _PLACEHOLDER.fullmatch(word):
        return Kind.PLACEHOLDER
    if not re.search("[-−–—0-9]", word):
        return Kind.TEXT
    for mark in MARKS:
        if number := read_number(text, mark):
            return Kind.CODE if number[1].code else Kind.NUMBER
    return Kind.DATE if re.search("[0-9]", word) and looks_like_date(text) else Kind.TEXT

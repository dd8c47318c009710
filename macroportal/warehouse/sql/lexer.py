"""Cuts SQL where PostgreSQL would, so that a placeholder's surroundings are known for certain."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from macroportal.messages import Problem
from macroportal.warehouse.sql.placeholders import PLACEHOLDER


class TokenKind(StrEnum):
    SPACE = "space"
    COMMENT = "comment"
    STRING = "string"
    ESCAPE_STRING = "escape_string"
    UNICODE_QUOTE = "unicode_quote"
    DOLLAR_STRING = "dollar_string"
    QUOTED_NAME = "quoted_name"
    WORD = "word"
    PLACEHOLDER = "placeholder"
    SYMBOL = "symbol"


@dataclass(frozen=True, slots=True)
class Token:
    kind: TokenKind
    text: str


_LETTER = r"A-Za-z_\x80-\U0010ffff"
_STRING = r"'(?:[^']|'')*+'"
_NAME = r'"(?:[^"]|"")*+"'
_ESCAPED = r"'(?:[^'\\]|''|\\.)*+'"
# A string goes on after a line break, and an E'' string keeps its backslash escapes there.
_GAP = r"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*+[\n\r])*+"
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\n\r\f\v]+)
    |(?P<comment>--[^\n\r]*|/\*)
    |(?P<escape_string>[eE]{_ESCAPED}(?:{_GAP}{_ESCAPED})*+)
    |(?P<unicode_quote>[uU]&(?:{_STRING}(?:{_GAP}{_STRING})*+|{_NAME}))
    |(?P<string>{_STRING})
    |(?P<quoted_name>{_NAME})
    |(?P<dollar_string>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$)
    |(?P<unclosed>[eE]?'|")
    |(?P<word>[{_LETTER}][{_LETTER}0-9$]*+)
    |(?P<placeholder>{PLACEHOLDER})
    |(?P<symbol>::|:=|=>|[<>!]=|<>|[0-9]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def tokenize(text: str) -> Iterator[Token]:
    position = 0
    while found := _TOKEN.match(text, position):
        end: int | None = found.end()
        if found[0] == "/*":
            end = _end_of_comment(text, position)
        elif found.lastgroup == TokenKind.DOLLAR_STRING:
            closing = text.find(found[0], found.end())
            end = closing + len(found[0]) if closing >= 0 else None
        if end is None or found.lastgroup == "unclosed":
            raise Problem(
                "The %(mark)s on line %(line)s is never closed.",
                mark=found[0],
                line=text.count("\n", 0, position) + 1,
            )
        yield Token(TokenKind(str(found.lastgroup)), text[position:end])
        position = end


def _end_of_comment(text: str, start: int) -> int | None:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return None

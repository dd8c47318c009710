"""Where PostgreSQL would guess what a variable's text means, it is read here, or refused.

Beside something that has a type, text with no type takes that one, or the SQL fails. PostgreSQL
guesses in two places only: it compares such texts with each other by their letters, so that 9 is
more than 10, and it picks the year in a date such as 31/12/25.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from macroportal.messages import Problem
from macroportal.warehouse.sql.lexer import Token, TokenKind
from macroportal.warehouse.sql.values import UNCLEAR_DATE, UNTYPED, ScalarType, Value

_BY_SIZE = ("<", ">", "<=", ">=")
_EXTREMES = ("greatest", "least")
# These give back one of their arguments, so they add no type of their own.
_PICKING = ("coalesce", "nullif", *_EXTREMES)
_KEEPING_TEXT = (*_PICKING, "cast", "concat", "trim", "btrim", "ltrim", "rtrim")
_DATE_TYPES = ("date", "timestamp", "timestamptz")
# What may stand before and after a whole operand.
_JOINTS = ("", ",", ";", "and", "or", "when", "then", "else")
_BEFORE = (
    *(*_JOINTS, "(", "[", "=", ":=", "=>", "not", "select", "distinct", "where", "on", "having"),
    *("by", "case", "if", "elsif", "while", "assert", "return"),
)
_AFTER = (*_JOINTS, ")", "]")
_MAX_DEPTH = 32
_LOCAL_NUMBER = re.compile(r"\s*[+-]?\d[\d.]*([,\s][\d.]+)+\s*")
_SIX_DIGITS = re.compile(r"\s*\d{6}(?!\d)")


@dataclass(frozen=True)
class Literals:
    code: Sequence[Token]
    # By place in `code`: the text of each string and variable. One in quotes has no type.
    values: Mapping[int, Value]
    # The places that hold a variable.
    filled: Collection[int]

    def check_dates(self) -> None:
        for place in self.filled:
            text = self.values[place].label
            if (UNCLEAR_DATE.match(text) or _SIX_DIGITS.match(text)) and self._becomes_date(place):
                raise Problem(
                    "“%(value)s” can be read as several dates. Give the variable the type date, "
                    "or write its value as in 2026-01-31.",
                    value=text[:200],
                )

    def numbers(self) -> set[range]:
        """The operands to cast: those that have no type, meet no other, and are all numbers."""
        found: set[range] = set()
        if not any(self._is_untyped(place) for place in self.filled):
            return found
        for operands, by_size in self._comparisons():
            places = [place for span in operands for place in span if place in self.values]
            given = [self.values[place].label for place in places if place in self.filled]
            if not by_size:
                _check_equality(given)
            elif given and all(_number(text) is not None for text in self._texts(operands)):
                found.update(operands)
            else:
                _check_order(given)
        return found

    def _texts(self, operands: Sequence[range]) -> Iterator[str]:
        for span in operands:
            texts = (self.values[place].text for place in span if place in self.values)
            # As in nullif({x}, ''), where the empty text is never compared by size.
            yield from (text for text in texts if text or (text == "" and len(span) == 1))

    def _comparisons(self) -> Iterator[tuple[list[range], bool]]:
        for place, word in enumerate(self._words):
            if word in _EXTREMES and (span := self._extent(place, 1)):
                yield [range(p, p + 1) for p in span if p in self.values], True
                continue
            if word not in (*_BY_SIZE, "between", "=", "<>", "!=", "in"):
                continue
            left = self._operand(place - 1 - (self._word(place - 1) == "not"), -1)
            if left is None:
                continue
            starts = [place + 1 + (self._word(place + 1) == "symmetric")]
            if word == "between":
                ands = (p for p in self._level(place, 1) if self._word(p) == "and")
                starts.append(next(ands, len(self.code)) + 1)
            if rights := [span for start in starts if (span := self._operand(start, 1))]:
                yield [left, *rights], word in (*_BY_SIZE, "between")

    def _operand(self, start: int, step: int) -> range | None:
        """What has no type from here on, or from here back, if it is a whole operand."""
        span = self._extent(start, step)
        if span is None:
            return None
        if step < 0:
            return span if self._word(span.start - 1) in _BEFORE else None
        after = self._word(span.stop)
        is_keyword = after.isidentifier() and after not in ("collate", "at")
        return span if is_keyword or after in _AFTER else None

    def _extent(self, start: int, step: int) -> range | None:
        depth, place = 0, start
        while 0 <= depth < _MAX_DEPTH:
            word = self._word(place)
            depth += step * ((word == "(") - (word == ")"))
            if not (self._is_untyped(place) or word in ("(", ")", ",", "null", *_PICKING)):
                return None
            if depth == 0 and word not in _PICKING:
                place -= word == "(" and self._word(place - 1) in _PICKING
                return range(min(start, place), max(start, place) + 1)
            place += step
        return None

    def _becomes_date(self, place: int) -> bool:
        """Whether it is cast to a date, alone or inside parentheses that keep its text."""
        first = last = place
        for _ in range(_MAX_DEPTH):
            while self._word(last + 1) in ("::", "as") and self._word(last + 2) not in _DATE_TYPES:
                last += 2
            is_cast = self._word(last + 1) in ("::", "as") and self._word(last + 2) in _DATE_TYPES
            # `{d} as date` names a column, unless cast( stands before it.
            if is_cast and (self._word(last + 1) == "::" or self._word(last + 3) == ")"):
                return True
            if self._word(first - 1) in (*_DATE_TYPES, "zone"):
                return True
            inside = [*self._level(first, -1), *self._level(last, 1)]
            first, last = min([first, *inside]) - 1, max([last, *inside]) + 1
            caller = self._word(first - 1)
            if self._word(first) != "(" or {*map(self._word, inside)} & {"select", "when", "="}:
                return False
            if caller in _KEEPING_TEXT:
                first -= 1
            elif caller.isidentifier() and caller not in (*_BEFORE, *_DATE_TYPES, "between"):
                return False
        return False

    def _level(self, start: int, step: int) -> Iterator[int]:
        """The places from here to the parenthesis around, without the inside of other ones."""
        depth = 0
        for place in range(start + step, len(self.code) if step > 0 else -1, step):
            depth += step * ((self._words[place] == "(") - (self._words[place] == ")"))
            if depth < 0:
                return
            if depth == 0:
                yield place

    def _is_untyped(self, place: int) -> bool:
        return place in self.values and self.values[place].type == UNTYPED

    def _word(self, place: int) -> str:
        return self._words[place] if 0 <= place < len(self.code) else ""

    @cached_property
    def _words(self) -> list[str]:
        plain = (TokenKind.WORD, TokenKind.SYMBOL)
        return [token.text.lower() if token.kind in plain else "'" for token in self.code]


def _number(text: str) -> Decimal | None:
    with suppress(Problem):
        return Decimal(Value.parse(ScalarType.DECIMAL, text).label)
    return None


def _check_order(texts: Sequence[str]) -> None:
    for text in texts:
        if _LOCAL_NUMBER.fullmatch(text) or UNCLEAR_DATE.match(text):
            raise Problem(
                "“%(value)s” has no type, and would be compared in alphabetical order. Give the "
                "variable a type.",
                value=text[:200],
            )


def _check_equality(texts: Sequence[str]) -> None:
    """4010.1 and 4010.10 are two accounts, or one amount."""
    spellings: dict[Decimal, str] = {}
    for text in texts:
        if (number := _number(text)) is not None and spellings.setdefault(number, text) != text:
            raise Problem(
                "“%(first)s” and “%(second)s” have no type, and are equal as numbers but not as "
                "text. Give the variables a type.",
                first=spellings[number][:200],
                second=text[:200],
            )

"""What is typed above a column of the grid, as a condition on its cells."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.browsing.cells import as_text
from macroportal.warehouse.sql import text as texts
from macroportal.warehouse.sql.names import check_text
from macroportal.warehouse.sql.values import INTEGER_TYPES, TIMESTAMP, ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import TIMESTAMPS, read_as

CONTAINS = "~"
RANGE = ".."

_SIGNED = re.compile(r"(<>|!=|<=|>=|<|>|=|~)?\s*(.*)", re.DOTALL)
# Two dots and no more, so that an ellipsis is text.
_DOTS = re.compile(r"\s*(?<!\.)\.\.(?!\.)\s*")
_BY_SIZE = ("<", ">", "<=", ">=", RANGE)
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Filter:
    column: Column
    sign: str
    # Two for a range, of which one may be empty.
    operands: tuple[str, ...]

    @classmethod
    def parse(cls, column: Column, text: str) -> "Filter":
        check_text(text)
        found = _SIGNED.fullmatch(text.strip())
        assert found
        sign, operand = (found[1] or "").replace("!=", "<>"), found[2]
        ends = _DOTS.split(operand)
        if len(ends) == 2 and any(ends) and not sign:
            return cls(column, RANGE, tuple(ends))
        if len(ends) == 2 and sign in _BY_SIZE:
            raise Problem("Give either a sign or a range, as in >10 or 10..20.")
        if not operand and sign not in ("=", "<>"):
            raise Problem("Give a value after “%(sign)s”.", sign=sign)
        return cls(column, sign, (operand,))

    @property
    def type(self) -> str:
        """What the operands are read as."""
        return ScalarType.STRING if self.sign == CONTAINS else read_as(self.column.base_type)

    @property
    def is_on_text(self) -> bool:
        return self.type == ScalarType.STRING

    @property
    def compares_digits_as_text(self) -> bool:
        by_letters = self.is_on_text and self.sign in _BY_SIZE
        return by_letters and any(map(_NUMBER.fullmatch, self.operands))

    def rewritten(self, change: Callable[[str, str], str]) -> str:
        """Its text, with each operand as `change(type, operand)` gives it."""
        operands = [operand and change(self.type, operand) for operand in self.operands]
        return RANGE.join(operands) if self.sign == RANGE else self.sign + operands[0]

    @property
    def condition(self) -> sql.Composed:
        if self.sign == RANGE:
            ends = zip((">=", "<="), self.operands, strict=True)
            tests = [self._compared(sign, end) for sign, end in ends if end]
            self._check_order()
            return sql.SQL(" and ").join(tests)
        [operand] = self.operands
        if not operand:
            return sql.SQL("coalesce({}, '') {} ''").format(
                as_text(self.column), sql.SQL(self.sign)
            )
        if self.is_on_text and self.sign in ("", CONTAINS):
            return texts.contains(as_text(self.column), operand)
        return self._compared(self.sign or "=", operand)

    def _compared(self, sign: str, operand: str) -> sql.Composed:
        operator = sql.SQL("is distinct from" if sign == "<>" else sign)
        if self.is_on_text:
            if sign in _BY_SIZE:
                return texts.compared(as_text(self.column), sign, sql.Literal(operand))
            return sql.SQL("{} {} {}").format(as_text(self.column), operator, operand)
        parsed = self._parsed(operand)
        # A day stands for all its hours.
        by_day = self.type == TIMESTAMP and ":" not in parsed
        # Left to take the column's own type, unless that would refuse a fraction or its size.
        wider = "::bigint" if re.fullmatch(r"-?\d{1,18}", parsed) else "::numeric"
        return sql.SQL("t.{}{} {} {}{}").format(
            self.column.identifier,
            sql.SQL("::date" if by_day else ""),
            operator,
            parsed,
            sql.SQL(wider if self.column.base_type in INTEGER_TYPES else ""),
        )

    def _parsed(self, operand: str) -> str:
        if self.type != TIMESTAMP:
            return Value.parse(self.type, operand).label
        with suppress(ValueError):
            moment = datetime.fromisoformat(operand)
            # Against a column with no zone, PostgreSQL would drop the offset.
            if ":" in operand and (not moment.tzinfo or self.column.base_type == TIMESTAMPS[1]):
                return moment.isoformat()
        return Value.parse(ScalarType.DATE, operand).label

    def _check_order(self) -> None:
        least, greatest = self.operands
        if not (least and greatest):
            return
        if self.is_on_text:
            if least.isdecimal() and greatest.isdecimal() and least > greatest:
                raise Problem(
                    "The column holds text, and in alphabetical order “%(least)s” comes after "
                    "“%(greatest)s”. If it holds amounts, import it as decimal.",
                    least=least[:200],
                    greatest=greatest[:200],
                )
            return
        first, last = map(self._parsed, self.operands)
        is_number = self.type == ScalarType.DECIMAL
        if Decimal(first) > Decimal(last) if is_number else first[: len(last)] > last:
            raise Problem("The range ends before it starts. Put the lesser value first.")

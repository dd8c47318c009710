"""The values of variables and scalar ports.

A value is kept as PostgreSQL's text for it beside the name of its type, so a driver column of any
type reaches a call without passing through a Python type that could round it.
"""

import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

from psycopg import sql

from macroportal.messages import LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.sql.names import check_text


class ScalarType(LabelledEnum):
    STRING = "string", translatable("string")
    INTEGER = "integer", translatable("integer")
    DECIMAL = "decimal", translatable("decimal")
    BOOLEAN = "boolean", translatable("boolean")
    DATE = "date", translatable("date")

    @property
    def spoken(self) -> Message:
        """Its name inside a message, in the reader's language."""
        return Message(self.label)

    @property
    def sql_type(self) -> str:
        """The type of a column that holds such values."""
        return {"string": "text", "integer": "bigint", "decimal": "numeric"}.get(self, self.value)


# Text that came with no type, from JSON or a command line. PostgreSQL types it by its context.
UNTYPED = "unknown"
DIMENSION = "dimension"
# How a value for a column of timestamps is read: a date, and perhaps a time after it.
TIMESTAMP = "timestamp"
INTEGER_TYPES = ("smallint", "integer", "bigint")

PlainValue: TypeAlias = str | int | bool | None

_INTEGER = re.compile(r"([+-]?\d{1,30})(\.0*)?", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)([ T]00:00:00([+-][\d:]+)?)?", re.ASCII)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# The start of a text that PostgreSQL would read as a date whose year comes first.
UNCLEAR_DATE = re.compile(
    rf"""\s*(\d\d?(?P<mark>[-/. ])\d\d?(?P=mark)(\d\d)?
    |\d\d?[-/. ]*{_MONTH}[-/., ]*
    |{_MONTH}[-/. ]*\d\d?[-/., ]+)\d\d?(\s*$|[\sT]+\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_EXPECTED = {
    ScalarType.INTEGER: Message("an integer, such as 12"),
    ScalarType.DECIMAL: Message("a decimal, such as 12.5"),
    ScalarType.BOOLEAN: Message("a boolean: true or false"),
    ScalarType.DATE: Message("a date, such as 2026-01-31"),
}


@dataclass(frozen=True, slots=True)
class Value:
    # Goes into SQL as it is, so it comes from the catalog or from this module, never from a user.
    type: str
    text: str | None

    @classmethod
    def parse(cls, scalar_type: str, text: str | None) -> "Value":
        """Read text as a `ScalarType` or as a dimension. Nothing is rounded or guessed."""
        if text is not None:
            check_text(text)
        if scalar_type == DIMENSION:
            return cls(DIMENSION, text)
        wanted = ScalarType(scalar_type)
        if text is None or wanted is ScalarType.STRING:
            return cls("integer" if wanted is ScalarType.INTEGER else wanted.sql_type, text)
        if value := _read(wanted, text.strip()):
            return value
        raise Problem(
            "“%(value)s” is not %(expected)s.", value=text[:200], expected=_EXPECTED[wanted]
        )

    @classmethod
    def from_json(cls, data: object) -> "Value":
        """Read a JSON or YAML scalar, or `{"type", "value"}` for what JSON cannot say."""
        match data:
            case None:
                return cls(UNTYPED, None)
            case str():
                check_text(data)
                return cls(UNTYPED, data)
            case bool():
                return cls("boolean", str(data).lower())
            case int() if abs(data) < 2**63:
                return cls.parse(ScalarType.INTEGER, str(data))
            case int() | float() | Decimal():
                return cls.parse(ScalarType.DECIMAL, str(data))
            case date():
                return cls.parse(ScalarType.DATE, data.isoformat())
            case {"type": str(name), "value": inner, **rest} if not rest and (
                name in (*ScalarType, DIMENSION) and not isinstance(inner, dict)
            ):
                return cls.from_json(inner).converted(name)
        raise Problem(
            "A value is text, a number, true, false or null, or else a “type” (string, integer, "
            "decimal, boolean, date or dimension) with a “value”."
        )

    def to_json(self) -> PlainValue | float | dict[str, Any]:
        """What `from_json` reads back as the same value."""
        name = self.type_name
        if name is None or (self.text is not None and name in ("integer", "boolean")):
            return self.plain
        # jsonb would store 1e+16 as an integer, so only plain fractions go as JSON numbers.
        fraction = name == "decimal" and self.text and "e" not in self.text
        if self.text and fraction and repr(float(self.text)) == self.text:
            return float(self.text)
        return {"type": name, "value": self.text}

    @property
    def type_name(self) -> str | None:
        """The scalar type, or `dimension`, where the value has one."""
        if self.type in INTEGER_TYPES:
            return ScalarType.INTEGER.value
        named = {t.sql_type: t.value for t in ScalarType} | {DIMENSION: DIMENSION}
        return named.get(self.type)

    @property
    def plain(self) -> PlainValue:
        """The value as the API shows it: decimals as strings, dates in ISO form."""
        if self.text is None:
            return None
        if self.type in INTEGER_TYPES:
            return int(self.text)
        return self.text == "true" if self.type == "boolean" else self.text

    def converted(self, scalar_type: str) -> "Value":
        keep = scalar_type == DIMENSION or self.text is None
        return Value.parse(scalar_type, self.text if keep else self.label)

    def in_place_of(self, usual: "Value | None") -> "Value":
        """Text must fit the type of the variable that it is given for."""
        wanted = usual and usual.type_name
        return self.converted(wanted) if wanted and self.type == UNTYPED else self.widened(usual)

    def widened(self, usual: "Value | None") -> "Value":
        """A decimal variable that is given 5 must still divide as a decimal."""
        is_narrower = usual and usual.type == "numeric" and self.type in INTEGER_TYPES
        return Value("numeric", self.text) if is_narrower else self

    @property
    def label(self) -> str:
        """The value inside a name: empty for NULL, and for a dimension its member or its name."""
        if self.type == DIMENSION and self.text:
            dimension, colon, member = self.text.partition(":")
            return member if colon else dimension
        return self.text or ""

    def formatted(self, pattern: str) -> "Value":
        day = self.converted(ScalarType.DATE).text
        return Value("text", day and date.fromisoformat(day).strftime(pattern))

    @property
    def as_cell(self) -> "Value":
        """The value as a table holds it: a dimension by its member's name."""
        return self.converted(ScalarType.STRING) if self.type == DIMENSION else self

    @property
    def column_type(self) -> str:
        return "text" if self.type in (UNTYPED, DIMENSION) else self.type

    @property
    def literal(self) -> sql.SQL:
        text = "null" if self.text is None else sql.quote(self.text)
        # Left untyped beside a date, 31/12/25 would be read as a day in 2031.
        untyped = self.type == UNTYPED and not UNCLEAR_DATE.match(self.label)
        return sql.SQL(f"({text})" if untyped else f"({text}::{self.column_type})")


def _read(wanted: ScalarType, text: str) -> Value | None:
    match wanted:
        case ScalarType.INTEGER if found := _INTEGER.fullmatch(text):
            number = int(found[1])
            # round(), make_date() and date arithmetic take integer, and refuse bigint.
            size = "integer" if abs(number) < 2**31 else "bigint"
            return Value(size, str(number)) if -(2**63) <= number < 2**63 else None
        case ScalarType.DECIMAL if _DECIMAL.fullmatch(text):
            return Value("numeric", format(Decimal(text), "f"))
        case ScalarType.BOOLEAN if text.lower() in ("true", "false"):
            return Value("boolean", text.lower())
        case ScalarType.DATE if found := _DATE.fullmatch(text):
            try:
                return Value("date", date.fromisoformat(found[1]).isoformat())
            except ValueError:
                return None
    return None

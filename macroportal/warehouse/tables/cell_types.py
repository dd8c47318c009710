"""The types that a column can have in a table that is written out by hand, as in a macro's test."""

from contextlib import suppress
from datetime import datetime

from macroportal.messages import LabelledEnum, Problem, translatable
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.column_types import FLOATS, TEXTS, TIMESTAMPS


class CellType(LabelledEnum):
    STRING = "string", translatable("string")
    INTEGER = "integer", translatable("integer")
    DECIMAL = "decimal", translatable("decimal")
    BOOLEAN = "boolean", translatable("boolean")
    DATE = "date", translatable("date")
    TIMESTAMP = "timestamp", translatable("date and time")
    TIMESTAMPTZ = "timestamptz", translatable("date and time with a zone")
    # round(), make_date() and date arithmetic take these, and refuse the larger ones.
    SMALL_INTEGER = "small_integer", translatable("small integer")
    FLOAT = "float", translatable("floating point")

    @classmethod
    def of(cls, base_type: str) -> "CellType | None":
        return next((kind for kind, types in _SQL_TYPES.items() if base_type in types), None)

    @property
    def sql_type(self) -> str:
        return _SQL_TYPES[self][0]

    @property
    def is_number(self) -> bool:
        return self in (self.INTEGER, self.SMALL_INTEGER, self.DECIMAL, self.FLOAT)

    def parsed(self, text: str | None) -> Value:
        """Nothing is rounded or guessed. A time stays text."""
        if self in (self.TIMESTAMP, self.TIMESTAMPTZ):
            return Value.from_json(None if text is None else self._moment(text))
        like = {"small_integer": ScalarType.INTEGER, "float": ScalarType.DECIMAL}
        return Value.parse(like.get(self, self), text)

    def standard(self, text: str | None) -> str | None:
        """Text of this type, in standard notation."""
        return self.parsed(text).text

    def _moment(self, text: str) -> str:
        with suppress(ValueError):
            moment = datetime.fromisoformat(text.strip())
            if self is self.TIMESTAMPTZ or not moment.tzinfo:
                return str(moment)
        raise Problem(
            "“%(value)s” is no time that this column can hold. Write a time as in 09:30.",
            value=text[:200],
        )


# The first is the one that a column is made with.
_SQL_TYPES = {
    CellType.STRING: TEXTS,
    CellType.INTEGER: ("bigint",),
    CellType.DECIMAL: ("numeric",),
    CellType.BOOLEAN: ("boolean",),
    CellType.DATE: ("date",),
    CellType.TIMESTAMP: TIMESTAMPS[:1],
    CellType.TIMESTAMPTZ: TIMESTAMPS[1:],
    CellType.SMALL_INTEGER: ("integer", "smallint"),
    CellType.FLOAT: FLOATS[::-1],
}

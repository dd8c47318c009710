"""The control for a value: its text and its type."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from macroportal.messages import Problem
from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.sql.placeholders import is_identifier, names_in
from macroportal.warehouse.sql.values import DIMENSION, UNTYPED, ScalarType, Value
from macroportal.web import notation
from macroportal.web.controls import ABSENT, Line, Slot
from macroportal.web.errors import translated

NULL = "null"


@dataclass(frozen=True)
class Expected:
    """The type in which text that is taken as written, and holds no variable, is read."""

    now: str = UNTYPED
    # When the form opened, which is the type that the text was shown in.
    at_first: str = UNTYPED
    # A port or a variable declares its type, and the value takes it. A column's may change.
    is_declared: bool = False

    @classmethod
    def declared(cls, kind: str) -> "Expected":
        return cls(kind, kind, is_declared=True)


class TypedValue(Line):
    kind = "value"

    def __init__(self, slot: Slot, expected: Expected) -> None:
        self.expected = expected
        super().__init__(slot, list="value-list")
        self.types = {UNTYPED: _("as written")} | {
            key: str(label) for key, label in VALUE_TYPES.items() if key != UNTYPED
        }
        self.types[NULL] = "NULL"
        self.type = slot.posted.get(f"{slot.name}.type", _type_of(slot.initial))

    def show(self, value: Value) -> str:
        kind = value.type_name or self.expected.at_first
        return super().show(notation.shown_text(kind, value.text or ""))

    @property
    def blank(self) -> bool:
        return not self.text and self.type == UNTYPED

    def data(self) -> Any:
        same = self.type == _type_of(self.slot.initial)
        return super().data() if same and not self._is_moved else self.read()

    @property
    def _is_moved(self) -> bool:
        """Whether the text now goes with a column of another type, and must be read again."""
        return self.expected.now != self.expected.at_first and self.type != ScalarType.STRING

    def read(self) -> Any:
        if self.blank:
            return ABSENT
        try:
            return self._value()
        except Problem as problem:
            self.errors = [translated(problem.message)]
            return ABSENT

    def _value(self) -> Value:
        if self.type == NULL:
            if self.text:
                raise Problem("NULL has no text. Clear the text, or choose another type.")
            # Where the field is optional, a bare null would be read back as no value at all.
            return (
                Value.parse(ScalarType.STRING, None) if self.slot.optional else Value(UNTYPED, None)
            )
        if self.type != UNTYPED and self.type in self.types:
            return self._of_chosen_type()
        kind = self.expected.now
        if names_in(self.text) or kind == ScalarType.STRING:
            return Value.from_json(self.text)
        if kind == UNTYPED or self.expected.is_declared:
            return notation.typed_value(kind, self.text, empty_is_null=False)
        return Value.from_json(notation.typed_text(kind, self.text))

    def _of_chosen_type(self) -> Value:
        if any(is_identifier(name.replace(" ", "")) for name in names_in(self.text)):
            raise Problem(
                "A variable is filled in only in text that is taken “as written”. Choose that, and "
                "write {{name}} where you want the braces as text."
            )
        value = notation.typed_value(self.type, self.text, empty_is_null=False)
        is_text = self.type in (ScalarType.STRING, DIMENSION)
        if self.expected.now == ScalarType.STRING and not is_text and value.text != self.text:
            raise Problem(
                "Text is expected here, and this would become “%(text)s”. Choose “as written”.",
                text=value.label,
            )
        return value


def _type_of(value: Value | None) -> str:
    if value is None:
        return UNTYPED
    if value.text is None:
        return NULL
    return value.type_name or (UNTYPED if value.text else ScalarType.STRING.value)

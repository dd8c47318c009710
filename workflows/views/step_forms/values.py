"""The control for a value: its text and its type."""

from typing import Any

from django.utils.translation import gettext as _

from macroportal.messages import Problem
from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.sql.placeholders import names_in
from macroportal.warehouse.sql.values import UNTYPED, ScalarType, Value
from macroportal.web.controls import ABSENT, Line, Slot
from macroportal.web.errors import translated
from macroportal.web.notation import typed_value

NULL = "null"


class TypedValue(Line):
    kind = "value"
    # The bound port's type. Text that holds no variable is parsed as this type.
    expected: str = UNTYPED

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot, list="value-list")
        self.types = {UNTYPED: _("as written")} | {
            key: str(label) for key, label in VALUE_TYPES.items() if key != UNTYPED
        }
        self.types[NULL] = "NULL"
        self.type = slot.posted.get(f"{slot.name}.type", _type_of(slot.initial))

    def show(self, value: Value) -> str:
        return super().show(value.text or "")

    @property
    def blank(self) -> bool:
        return not self.text and self.type == UNTYPED

    def data(self) -> Any:
        return super().data() if self.type == _type_of(self.slot.initial) else self.read()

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
        kind = self.type if self.type in self.types else UNTYPED
        if kind == UNTYPED and not names_in(self.text):
            kind = self.expected
        return typed_value(kind, self.text, empty_is_null=False)


def _type_of(value: Value | None) -> str:
    if value is None:
        return UNTYPED
    if value.text is None:
        return NULL
    return value.type_name or (UNTYPED if value.text else ScalarType.STRING.value)

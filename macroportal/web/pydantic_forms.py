"""A form for a pydantic model, with a control for each field that follows from its type."""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from django.utils.translation import gettext as _
from pydantic import BaseModel

from macroportal.files.options import OPTION_LABELS
from macroportal.messages import Invalid, LabelledEnum, Problem
from macroportal.web.controls import (
    Checkbox,
    Choice,
    Control,
    Group,
    Line,
    Number,
    Pairs,
    Rows,
    Slot,
)
from macroportal.web.errors import translated

M = TypeVar("M", bound=BaseModel)


class PydanticForm(Generic[M]):
    """Override `control` to support more types."""

    def __init__(self, model: type[M], initial: Any, posted: Mapping[str, str]) -> None:
        self.model = model
        self.root = self.group(Slot("", model, initial, posted))

    def control(self, slot: Slot) -> Control:
        origin = get_origin(slot.type)
        if origin is list:
            return self._list(slot)
        if origin is dict:
            return self._dict(slot)
        if slot.holds(LabelledEnum):
            return Choice(slot, {member: _(member.label) for member in slot.type})
        if origin is Literal:
            labels = OPTION_LABELS.get(slot.name.rpartition(".")[2], {})
            return Choice(slot, {v: _(labels.get(v, v)) for v in get_args(slot.type)})
        if slot.holds(BaseModel):
            return self.group(slot)
        if slot.holds(bool):
            return Checkbox(slot)
        return Number(slot) if slot.holds(int | float) else Line(slot)

    def group(self, slot: Slot, keys: Iterable[str] | None = None) -> Group:
        fields = slot.fields()
        return Group(slot, {key: self.control(fields[key]) for key in keys or fields})

    def data(self) -> dict[str, Any] | None:
        """The data to validate, or None if some typed text cannot be parsed."""
        data: dict[str, Any] = self.root.data()
        return None if self.invalid_controls else data

    def add_problem(self, problem: Problem) -> None:
        errors = problem.errors if isinstance(problem, Invalid) else [((), problem.message)]
        for path, message in errors:
            control = self.root.find(path)
            # The model names the choices as a document spells them, which is not what a form shows.
            is_stale = isinstance(control, Choice) and "choices" in message.parameters
            control.errors.append(_("Choose from the list.") if is_stale else translated(message))

    @property
    def invalid_controls(self) -> list[Control]:
        return [control for control in self.root.walk() if control.errors]

    def _list(self, slot: Slot) -> Rows:
        [item] = get_args(slot.type)
        first = {str(index): value for index, value in enumerate(slot.initial or ())}
        rows = {
            key: self.control(slot.inner(key, item, first.get(key), label=slot.label))
            for key in Rows.keys_of(slot)
        }
        return Rows(slot, rows)

    def _dict(self, slot: Slot) -> Pairs:
        keys, values = get_args(slot.type)
        first = {str(index): pair for index, pair in enumerate((slot.initial or {}).items())}
        rows = {}
        for key in Rows.keys_of(slot):
            name, value = first.get(key, (None, None))
            row = slot.inner(key, dict, name)
            parts = {
                "key": self.control(row.inner("key", keys, name, label=_("Name"))),
                "value": self.control(row.inner("value", values, value, label=_("Value"))),
            }
            rows[key] = Group(row, parts)
        return Pairs(slot, rows)

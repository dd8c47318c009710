"""The parts of a form that is derived from a pydantic model.

A control holds the posted text, or else its initial value, and turns it into data for the model to
validate. An unchanged control returns the initial value itself, since browsers alter line breaks
and cannot tell empty text from None.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

from django.utils.translation import gettext as _
from pydantic import BaseModel

from macroportal.messages import FieldPath, Problem
from macroportal.warehouse.sql.values import ScalarType
from macroportal.web.errors import translated
from macroportal.web.notation import check_marks, shown_text, standard

# Returned by an empty control, so that the model uses its default or reports a missing field.
ABSENT: Any = object()
MAX_ROWS = 10_000
CELLS_IN_LINE = 3


def values_of(model: BaseModel) -> dict[str, Any]:
    # `dict(model)` would take a field that is called `keys` for a mapping's method.
    return dict(iter(model))


@dataclass(frozen=True)
class Slot:
    """A field or list item of a model: its type, its initial value and the posted data."""

    name: str
    annotation: Any
    initial: Any = None
    posted: Mapping[str, str] = field(default_factory=dict)
    label: str = ""
    help: str = ""
    default: Any = ABSENT
    # The field's `json_schema_extra`, merged over that of the enclosing fields.
    extra: Mapping[str, Any] = field(default_factory=dict)
    parent: "Slot | None" = None

    @property
    def type(self) -> Any:
        """The annotation without its metadata and its None."""
        inner = self.annotation
        while get_origin(inner) in (Annotated, Union, UnionType):
            inner = next(part for part in get_args(inner) if part is not NoneType)
        return inner

    @property
    def optional(self) -> bool:
        return NoneType in get_args(self.annotation)

    def holds(self, kinds: Any) -> bool:
        return isinstance(self.type, type) and issubclass(self.type, kinds)

    def inner(self, key: str, annotation: Any, initial: Any, **more: Any) -> "Slot":
        name = f"{self.name}.{key}" if self.name else key
        more.setdefault("extra", self.extra)
        return Slot(name, annotation, initial, self.posted, parent=self, **more)

    def fields(self) -> dict[str, "Slot"]:
        """A slot for each field of the model in this slot."""
        model: type[BaseModel] = self.type
        first, slots = self.initial or {}, {}
        values = first if isinstance(first, dict) else values_of(first)
        for key, info in model.model_fields.items():
            default = ABSENT if info.is_required() else info.get_default(call_default_factory=True)
            extra = info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}
            slots[key] = self.inner(
                key,
                info.annotation,
                values.get(key, None if default is ABSENT else default),
                label=_(info.title) if info.title else key,
                help=_(info.description) if info.description else "",
                default=default,
                extra={**self.extra, **extra},
            )
        return slots

    def but(self, **changes: Any) -> "Slot":
        return replace(self, **changes)


class Control:
    # The name of the partial that draws it.
    kind: ClassVar[str]

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.name, self.label, self.help = slot.name, slot.label, slot.help
        self.id = "field-" + slot.name.replace(".", "-")
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.attributes: dict[str, str] = {}
        self.children: Sequence[Control] = ()

    @property
    def blank(self) -> bool:
        """Whether it is empty or holds its default."""
        return all(child.blank for child in self.children)

    @property
    def in_use(self) -> bool:
        return not self.blank or any(part.errors or part.warnings for part in self.walk())

    def data(self) -> Any:
        """The value to validate. If the text cannot be parsed, `errors` says why."""
        raise NotImplementedError

    def find(self, path: FieldPath) -> "Control":
        """The innermost control on this error path."""
        return self

    def walk(self) -> Iterator["Control"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Line(Control):
    kind = "line"

    def __init__(self, slot: Slot, **attributes: str) -> None:
        super().__init__(slot)
        self.attributes = attributes
        self._shown = "" if slot.initial is None else self.show(slot.initial)
        self.text = re.sub(r"\r\n?", "\n", slot.posted.get(slot.name, self._shown))

    def show(self, value: Any) -> str:
        return "tab" if value == "\t" else re.sub(r"[\r\n]+", " ", value)

    def read(self) -> Any:
        if self.blank and self.slot.optional:
            return None
        return ABSENT if self.blank and self.slot.default is ABSENT else self.text

    @property
    def blank(self) -> bool:
        return not self.text

    def data(self) -> Any:
        untouched = self.text == self._shown and self.slot.initial is not None
        return self.slot.initial if untouched else self.read()


class Lines(Line):
    kind = "lines"

    def show(self, value: Any) -> str:
        return re.sub(r"\r\n?", "\n", value)

    @property
    def blank(self) -> bool:
        return not self.text.strip()


class Number(Line):
    kind = "number"

    def show(self, value: Any) -> str:
        return shown_text(ScalarType.DECIMAL, str(value).removesuffix(".0"))

    def read(self) -> Any:
        try:
            check_marks(self.text.strip())
        except Problem as problem:
            self.errors = [translated(problem.message)]
        return standard(self.text.strip()) or ABSENT

    @property
    def blank(self) -> bool:
        return self.text.strip() in ("", self.show(self.slot.default))


class Choice(Line):
    kind = "choice"

    def __init__(self, slot: Slot, labels: Mapping[Any, str], nothing: str = "—") -> None:
        super().__init__(slot)
        self._values = {self.show(value): value for value in labels}
        self.options = {self.show(value): label for value, label in labels.items()}
        if slot.optional or slot.default is ABSENT:
            self.options = {"": nothing, **self.options}
        # Keep a value that is no longer a choice, so that validation can report it.
        self.options.setdefault(self.text, self.text)

    def show(self, value: Any) -> str:
        text = str(getattr(value, "value", value))
        return text if text.strip() else repr(text)

    def read(self) -> Any:
        return self._values.get(self.text, self.text) if self.text else ABSENT

    @property
    def blank(self) -> bool:
        return self.text in ("", self.show(self.slot.default))


class Checkbox(Control):
    kind = "checkbox"

    def __init__(self, slot: Slot) -> None:
        super().__init__(slot)
        self.checked = bool(slot.posted.get(slot.name, slot.initial))

    @property
    def blank(self) -> bool:
        return self.checked == (self.slot.default is True)

    def data(self) -> Any:
        if self.checked == bool(self.slot.initial):
            return self.slot.initial if self.slot.optional else self.checked
        return self.checked


class Group(Control):
    kind = "group"

    def __init__(self, slot: Slot, parts: Mapping[str, Control]) -> None:
        super().__init__(slot)
        self.parts = parts
        self.children = list(parts.values())

    @property
    def foldable(self) -> bool:
        return self.slot.default is not ABSENT

    def data(self) -> Any:
        if self.slot.optional and self.blank and self.slot.initial is None:
            return None
        found = {key: part.data() for key, part in self.parts.items()}
        return {key: value for key, value in found.items() if value is not ABSENT}

    def find(self, path: FieldPath) -> Control:
        part = self.parts.get(str(path[0])) if path else None
        return part.find(path[1:]) if part else self


class Rows(Control):
    """A list. A row keeps its key when others are added, removed or moved."""

    kind = "rows"

    def __init__(self, slot: Slot, rows: Mapping[str, Control]) -> None:
        super().__init__(slot)
        self.rows = rows
        self.children = list(rows.values())

    @staticmethod
    def keys_of(slot: Slot) -> list[str]:
        """The rows to show, after the `action` that a row's button asked for."""
        first = len(slot.initial or ())
        keys = [str(key) for key in range(first or int(slot.default is ABSENT))]
        if slot.name in slot.posted:
            keys = list(dict.fromkeys(re.findall(r"\b[0-9]{1,6}\b", slot.posted[slot.name])))
        verb, _space, target = slot.posted.get("action", "").partition(" ")
        name, _dot, key = target.rpartition(".")
        if verb == "add" and target == slot.name:
            keys.append(str(max([first - 1, *map(int, keys)]) + 1))
        elif name == slot.name and key in keys and verb in ("up", "down", "remove"):
            place = keys.index(key)
            keys.remove(key)
            if verb != "remove":
                keys.insert(max(place - 1, 0) if verb == "up" else place + 1, key)
        return keys[:MAX_ROWS]

    @property
    def cells(self) -> Sequence[Control]:
        """The controls of the first row, if rows have several."""
        first = self.children[0] if self.children else None
        return first.children if isinstance(first, Group) else ()

    @property
    def as_cards(self) -> bool:
        return len(self.cells) > CELLS_IN_LINE

    @property
    def filled(self) -> list[Control]:
        return [row for row in self.children if not row.blank or _was_blank(row)]

    def data(self) -> Any:
        return [row.data() for row in self.filled] or self._none([])

    def find(self, path: FieldPath) -> Control:
        if path and isinstance(path[0], int) and path[0] < len(self.filled):
            return self.filled[path[0]].find(path[1:])
        return self

    def _none(self, empty: Any) -> Any:
        return None if self.slot.optional and self.slot.initial != empty else empty


class Pairs(Rows):
    """A dict, whose rows are groups of a `key` and a `value`."""

    def data(self) -> Any:
        found = {}
        for row in self.filled:
            pair = row.data()
            for part in {"key", "value"} - pair.keys():
                missing = row.find((part,))
                missing.errors = missing.errors or [_("This is required.")]
            if pair.get("key") in found:
                row.find(("key",)).errors.append(_("This is given twice."))
            found[pair.get("key", "")] = pair.get("value")
        return found or self._none({})

    def find(self, path: FieldPath) -> Control:
        for row in self.filled if path else ():
            if row.find(("key",)).data() == path[0]:
                return row.find(("value", *path[1:]) if path[1:] else ("key",))
        return self


def _was_blank(row: Control) -> bool:
    """An empty string in the initial list is a value, not an unused row."""
    return bool(row.slot.initial == "")

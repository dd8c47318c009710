"""The controls that bind a macro's ports: a row for each port, and one for each broken binding."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from django.utils.translation import gettext as _

from macroportal.messages import FieldPath
from macroportal.projects.forms import VALUE_TYPES
from macroportal.web.controls import Checkbox, Control, Group, Rows, Slot
from macroportal.web.errors import translated
from macroportal.web.notation import shown_text
from workflows.definition.bindings import mismatches
from workflows.definition.ports import Direction, Port, PortKind
from workflows.models import KINDS
from workflows.views.step_forms.definitions import PORT_TYPE, DefinitionForm


class PortBinding(Group):
    kind = "port"

    def __init__(self, port: Port, group: Group) -> None:
        super().__init__(group.slot, group.parts)
        self.port = port
        self.port_kind = KINDS[port.kind]
        self.port_type = VALUE_TYPES[port.value_type] if port.kind is PortKind.SCALAR else ""
        for part in self.children:
            part.help = ""
        if port.default and port.default.text:
            hint = _("By default: %(value)s") % {
                "value": shown_text(port.value_type, port.default.text)
            }
            self.parts["value"].attributes["placeholder"] = hint
        if isinstance(columns := self.parts.get("columns"), Rows) and not columns.rows:
            columns.help = _("All of them if none is chosen.")
        if tag := self.parts.get("tag"):
            for row in tag.children:
                row.attributes["list"] = "variable-list"


class BrokenBinding(Checkbox):
    """A binding that no longer fits a port. It is kept until it is removed or replaced."""

    kind = "broken"

    def __init__(self, slot: Slot, port: str, binding: Any, reason: str) -> None:
        super().__init__(slot)
        self.port, self.binding, self.reason = port, binding, reason


class Bindings(Control):
    kind = "bindings"

    def __init__(
        self,
        form: DefinitionForm[Any],
        slot: Slot,
        ports: Sequence[Port],
        direction: Direction,
        *,
        to_variables: bool = False,
    ) -> None:
        super().__init__(slot)
        self._first: Mapping[str, Any] = slot.initial or {}
        given = (dict(self._first), {}) if direction is Direction.INPUT else ({}, dict(self._first))
        self._broken: dict[str, BrokenBinding] = {}
        for path, message in mismatches(list(ports), *given):
            name = str(path[-1])
            removal = slot.inner(f"{name}.remove", bool, False)
            self._broken[name] = BrokenBinding(
                removal, name, self._first[name], translated(message)
            )
        self._rows: dict[str, PortBinding] = {}
        for port in ports:
            if port.direction is direction:
                first = None if port.name in self._broken else self._first.get(port.name)
                extra = {**slot.extra, PORT_TYPE: port.value_type}
                binding = get_args(slot.type)[1]
                row = slot.inner(port.name, binding, first, label=port.name, extra=extra)
                self._rows[port.name] = PortBinding(
                    port, form.group(row, _keys(port, to_variables))
                )
        self.children = [*self._rows.values(), *self._broken.values()]

    def data(self) -> dict[str, Any]:
        found = {name: row.binding for name, row in self._broken.items() if not row.checked}
        found |= {name: row.data() for name, row in self._rows.items() if not row.blank}
        return {name: found[name] for name in (*self._first, *found) if name in found}

    def find(self, path: FieldPath) -> Control:
        name = str(path[0]) if path else ""
        row = self._rows.get(name)
        if name in self._broken and (row is None or row.blank):
            return self._broken[name]
        return row.find(path[1:]) if row else self


def _keys(port: Port, to_variables: bool) -> list[str]:
    if port.direction is Direction.INPUT:
        return ["table", "filter", "columns"] if port.kind is PortKind.TABLE else ["value"]
    variable = ["variable"] if to_variables and port.kind is not PortKind.TABLE else []
    return [*variable, "table", "mode", "tag"]

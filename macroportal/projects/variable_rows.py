"""A variable as a list shows it, be it a project's or a workflow's."""

from dataclasses import dataclass

from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.values import UNTYPED, ScalarType, Value
from macroportal.web.notation import localizable


@dataclass(frozen=True)
class VariableRow:
    name: str
    type: str
    value: object


def variable_row(name: str, value: Value) -> VariableRow:
    kind = value.type_name or UNTYPED
    shown = value.plain if kind == ScalarType.BOOLEAN else localizable(value.text, value.type)
    return VariableRow(name, str(VALUE_TYPES[kind]), shown)

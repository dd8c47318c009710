"""A row in the list of a project's or a workflow's variables."""

from dataclasses import dataclass

from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.browsing.cells import read_cell
from macroportal.warehouse.sql.values import UNTYPED, Value


@dataclass(frozen=True)
class VariableRow:
    name: str
    type: str
    value: object


def variable_row(name: str, value: Value) -> VariableRow:
    kind = value.type_name or UNTYPED
    return VariableRow(name, str(VALUE_TYPES[kind]), read_cell(value.type, value.text))

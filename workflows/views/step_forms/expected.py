"""The type that a value in a step's form is read in, which the fields around it decide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.sql.placeholders import fill, names_in
from macroportal.warehouse.sql.values import UNTYPED, ScalarType
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.column_types import read_as
from macroportal.web.controls import Slot
from workflows.definition.document import Document
from workflows.definition.fields import TableName
from workflows.steps.compare import Compare
from workflows.steps.parts.conditions import Operator, RowCondition
from workflows.steps.parts.formulas import Formula
from workflows.steps.parts.operations import ARITHMETIC, SHIFTS, Operation
from workflows.steps.set_variable import SetVariable
from workflows.steps.update_rows import Assignment

_BY_OPERATOR: dict[str, str] = {
    Operator.CONTAINS: ScalarType.STRING,
    Operator.STARTS_WITH: ScalarType.STRING,
    Operator.WITHIN: ScalarType.STRING,
    Operator.IN_MONTH: ScalarType.DATE,
}
_BY_OPERATION: dict[str, str] = {
    **dict.fromkeys((*ARITHMETIC, *SHIFTS, Operation.ROUND), ScalarType.DECIMAL),
    **dict.fromkeys((Operation.JOIN_TEXTS, Operation.REPLACE, Operation.PAD), ScalarType.STRING),
    Operation.DAYS_BETWEEN: ScalarType.DATE,
}


@dataclass(frozen=True)
class Surroundings:
    # By table and column, as far as they are known.
    column_types: Callable[[str], Mapping[str, str]]
    # Whether to go by the fields as they were posted, or as the form opened.
    posted: bool

    def expected(self, owner: Slot, key: str) -> str:
        """For a field of the model in this slot."""
        given = {key: self.text(slot) for key, slot in owner.fields().items()}
        if owner.holds(SetVariable):
            return given["as_type"] if given["as_type"] in tuple(ScalarType) else UNTYPED
        if owner.holds(RowCondition):
            return _BY_OPERATOR.get(given["operator"]) or self._like(owner, given["column"])
        if owner.holds(Compare):
            return ScalarType.DECIMAL
        if key == "otherwise":
            column = "name" if owner.holds(Assignment) else "column"
            return UNTYPED if given["operation"] else self._like(owner, given[column])
        if owner.holds(Formula) and given["operation"] in _BY_OPERATION:
            return _BY_OPERATION[given["operation"]]
        if owner.holds(Formula) and given["operation"] == Operation.IF_BLANK:
            return self._like(owner, given["column"])
        if owner.holds(Assignment) and not given["operation"]:
            return self._like(owner, given["name"])
        return UNTYPED

    def text(self, slot: Slot) -> str:
        first = slot.initial if isinstance(slot.initial, str) else ""
        return slot.posted.get(slot.name, first) if self.posted else first

    def _like(self, owner: Slot, column: str) -> str:
        table = table_of(owner)
        return self.column_types(self.text(table)).get(column, UNTYPED) if table else UNTYPED


def table_of(slot: Slot) -> Slot | None:
    """The field that names this column's table, looked for in the enclosing models."""
    key, owner = slot.extra.get("x-columns-of"), slot.parent
    while key and owner:
        table = owner.fields().get(key) if owner.holds(BaseModel) else None
        if table and table.holds(TableName):
            return table
        owner = owner.parent
    return None


def column_types(project: Project, document: Document, table: str) -> dict[str, str]:
    """Of a table as it is today, or in a macro as its port declares them."""
    found: dict[str, str] = {}
    if document.is_macro:
        declared = (c for port in document.ports if port.name == table for c in port.columns)
        found = {column.name: column.type.sql_type for column in declared if column.type}
    elif not names_in(table):
        with sessions.reading(project.database) as session:
            columns = catalog.columns(session, PROJECT_SCHEMA, fill(table, {})) or []
        found = {column.name: column.base_type for column in columns}
    return {name: read_as(sql_type) for name, sql_type in found.items()}

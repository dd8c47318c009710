"""What a calling step gives to each port, and where each output goes."""

from collections.abc import Iterator
from typing import Annotated, Any

import pydantic

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.warehouse.tables.publishing import Mode
from workflows.definition.fields import (
    AssignedVariable,
    Calculation,
    ColumnName,
    Given,
    Model,
    NewColumn,
    SourceTable,
    TargetTable,
    field,
)
from workflows.definition.ports import Direction, Port, PortKind
from workflows.definition.sorting import SortKey


class Renaming(Model):
    source: ColumnName = field("Column")
    target: NewColumn = field("Renamed to")


def _spelled_out(item: object) -> object:
    if isinstance(item, dict) and "source" in item:
        return {"target": item["source"], **item}
    return {"source": item, "target": item} if isinstance(item, str) else item


def _shortened(item: Renaming) -> str | dict[str, str]:
    return str(item.source) if str(item.source) == item.target else item.model_dump()


# A column's name, or `{source: a, target: b}`.
SelectedColumn = Annotated[
    Renaming,
    pydantic.BeforeValidator(_spelled_out, json_schema_input_type=str | Renaming),
    pydantic.PlainSerializer(_shortened),
]


class Selection(Model):
    """Some columns and rows of a table."""

    table: SourceTable | None = field("Source table", default=None)
    columns: list[SelectedColumn] = field(
        "Columns", "All of them if none is chosen.", default=[], max_length=1600, of="table"
    )
    filter: Calculation | None = field("Filter", "A SQL condition.", default=None, of="table")

    @property
    def renamings(self) -> list[tuple[str, str]]:
        return [(column.source, column.target) for column in self.columns]

    def check(self) -> None:
        if len({column.target for column in self.columns}) < len(self.columns):
            raise Invalid([(("columns",), Message("Two columns have the same name."))])


class DriverTable(Selection):
    table: SourceTable = field("Table", "One call for each of its rows.")


class LoopTable(DriverTable):
    table: SourceTable = field("Table", "One turn for each of its rows.")
    sort: list[SortKey] = field(
        "Sort by",
        "The order of the turns. Give it whenever a turn builds on the one before.",
        default=[],
        max_length=50,
        of="table",
    )


class InputBinding(Selection):
    value: Given | None = field("Value", "For a scalar or a dimension.", default=None)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _keep_null(cls, data: Any) -> Any:
        """`value: null` binds NULL, which for a required port is not the same as its default."""
        if isinstance(data, dict) and data.get("value", 0) is None and not data.get("table"):
            return {**data, "value": {"type": "string", "value": None}}
        return data

    def check(self) -> None:
        super().check()
        if (self.table is None) == (self.value is None):
            raise Problem("Give either a value or a table.")
        if self.table is None and (self.columns or self.filter):
            raise Problem("Columns and a filter go with a table, not with a value.")


class OutputBinding(Model):
    table: TargetTable | None = field("Destination", default=None)
    variable: AssignedVariable | None = field("Variable", default=None)
    mode: Mode = field("Mode", default=Mode.REPLACE)
    tag: list[NewColumn] = field(
        "Tag", "Variables or driver columns to add as columns.", default=[], max_length=20
    )

    def check(self) -> None:
        if (self.table is None) == (self.variable is None):
            raise Problem("Give either a table or a variable.")
        if self.variable and (self.tag or self.mode is not Mode.REPLACE):
            raise Problem("A mode and a tag go with a table, not with a variable.")
        if self.mode is Mode.REPLACE_MATCHING and not self.tag:
            message = Message("“replace_matching” needs a tag, to know which rows to replace.")
            raise Invalid([(("tag",), message)])


def mismatches(
    ports: list[Port], inputs: dict[str, InputBinding], outputs: dict[str, OutputBinding]
) -> Iterator[tuple[FieldPath, Message]]:
    """The bindings that do not fit the macro's ports, as happens when the ports change."""
    kinds = {(port.direction, str(port.name)): port.kind for port in ports}
    for name, given in inputs.items():
        kind = kinds.get((Direction.INPUT, name))
        if kind is None:
            yield ("inputs", name), Message("The macro has no input “%(port)s”.", port=name)
        elif kind is PortKind.TABLE and given.table is None:
            yield ("inputs", name), Message("The input “%(port)s” takes a table.", port=name)
        elif kind is not PortKind.TABLE and given.table is not None:
            yield ("inputs", name), Message("The input “%(port)s” takes a value.", port=name)
    for name, taken in outputs.items():
        kind = kinds.get((Direction.OUTPUT, name))
        if kind is None:
            yield ("outputs", name), Message("The macro has no output “%(port)s”.", port=name)
        elif kind is PortKind.TABLE and taken.table is None:
            yield ("outputs", name), Message("The output “%(port)s” goes to a table.", port=name)

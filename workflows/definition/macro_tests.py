"""A macro's tests: small inputs, and the outputs or the failure that they must give."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pydantic

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.warehouse.dimensions import hierarchies
from macroportal.warehouse.dimensions.loading import checked_dimension
from macroportal.warehouse.dimensions.members import Member
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.cell_types import CellType
from workflows.definition.fields import AnyKey, Given, Key, Model, Name, NewColumn, Text, field
from workflows.definition.ports import Direction, Port, PortKind
from workflows.definition.validation import validate

MAX_TESTS = 50
# Of one table.
MAX_ROWS = 1000
MAX_COLUMNS = 100
# Of all the tests of one macro.
MAX_CELLS = 10_000
MAX_CHARACTERS = 500_000

NULL = Value.from_json(None)


def value_type(port: Port) -> CellType:
    """For a scalar or a dimension."""
    return CellType.STRING if port.kind is PortKind.DIMENSION else CellType(port.value_type)


def declared_types(port: Port) -> dict[str, CellType | None]:
    return {name: CellType(kind) if kind else None for name, kind in port.declared.items()}


class DataColumn(Model):
    name: NewColumn = field("Name")
    type: CellType | None = field("Type", default=None)


class PortData(Model):
    """What a port is given, or must give. Nothing in it is read as `{name}`."""

    value: Given | None = field("Value", "For a scalar or a dimension.", default=None)
    columns: list[DataColumn] = field(
        "Columns",
        "Their types, or those of a table with no rows.",
        default=[],
        max_length=MAX_COLUMNS,
    )
    rows: list[dict[AnyKey, Given]] | None = field(
        "Rows", "For a table. A cell that is left out is NULL.", default=None, max_length=MAX_ROWS
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _keep_null(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("value", 0) is None and data.get("rows") is None:
            return {**data, "value": {"type": "string", "value": None}}
        return data

    @property
    def types(self) -> dict[str, CellType | None]:
        """Each column, with its type where `columns` gives one."""
        listed: dict[str, CellType | None] = {str(c.name): c.type for c in self.columns}
        return listed | {str(n): None for row in self.rows or () for n in row if n not in listed}

    def types_for(self, port: Port) -> dict[str, CellType | None]:
        """The same, where a column with no type takes the one that the port declares."""
        declared = declared_types(port)
        return {name: kind or declared.get(name) for name, kind in self.types.items()}

    def cells(self, column: str) -> list[Value]:
        return [row.get(column, NULL) for row in self.rows or ()]

    def check(self) -> None:
        if (self.value is None) == (self.rows is None) or (self.value and self.columns):
            raise Problem("Give either a value or rows.")
        if len({column.name for column in self.columns}) < len(self.columns):
            raise Invalid([(("columns",), Message("Two columns have the same name."))])
        if len(self.types) > MAX_COLUMNS:
            raise Problem("A test’s table has at most %(limit)s columns.", limit=MAX_COLUMNS)
        types = {str(column.name): column.type for column in self.columns if column.type}
        for index, row in enumerate(self.rows or ()):
            for name in filter(types.__contains__, row):
                try:
                    types[name].standard(row[name].text)
                except Problem as problem:
                    raise Invalid([(("rows", index, name), problem.message)]) from None


class DataMember(Model):
    member: Text = field("Member")
    parent: Text | None = field("Parent", default=None)


class MacroTest(Model):
    name: Name = field("Name")
    inputs: dict[Key, PortData] = field("Inputs", default={}, max_length=100)
    outputs: dict[Key, PortData] = field(
        "Outputs", "One that is left out is not checked.", default={}, max_length=100
    )
    fails_with: Text = field(
        "Fails with", "In place of outputs: words that the error must hold.", default=""
    )
    variables: dict[Key, Given] = field(
        "Variables",
        "In place of the project’s, which a test does not see.",
        default={},
        max_length=100,
    )
    dimensions: dict[AnyKey, list[DataMember]] = field(
        "Dimensions",
        "In place of the project’s, which a test does not see.",
        default={},
        max_length=20,
    )

    def members(self, dimension: str) -> list[Member]:
        pairs = ((row.member, row.parent) for row in self.dimensions[dimension])
        return hierarchies.tree(hierarchies.parents_of(hierarchies.links_of_pairs(pairs)))

    def texts(self) -> Iterator[str | None]:
        """One for each cell, including those that a row leaves out."""
        yield from (value.text for value in self.variables.values())
        for members in self.dimensions.values():
            yield from (name for row in members for name in (row.member, row.parent))
        for data in (*self.inputs.values(), *self.outputs.values()):
            yield from [data.value.text] if data.value else ()
            yield from (cell.text for column in data.types for cell in data.cells(column))

    def mismatches(self, ports: list[Port]) -> Iterator[tuple[FieldPath, Message]]:
        """What does not fit the macro's ports. It fails the test, and stops no save."""
        inputs, outputs = (
            {str(p.name): p.kind is PortKind.TABLE for p in ports if p.direction is direction}
            for direction in Direction
        )
        for name in sorted(self.inputs.keys() - inputs.keys()):
            yield ("inputs", name), Message("The macro has no input “%(port)s”.", port=name)
        for name in sorted(self.outputs.keys() - outputs.keys()):
            yield ("outputs", name), Message("The macro has no output “%(port)s”.", port=name)
        for side, are_tables in (("inputs", inputs), ("outputs", outputs)):
            for name, data in getattr(self, side).items():
                if are_tables.get(name) is True and data.value:
                    yield (side, name), Message("The port “%(port)s” takes rows.", port=name)
                elif are_tables.get(name) is False and not data.value:
                    yield (side, name), Message("The port “%(port)s” takes a value.", port=name)

    def with_ports_renamed(self, renames: Mapping[str, str]) -> "MacroTest":
        def key(port: str) -> str:
            # What was meant for a port that is gone must not pass to the one that took its name.
            if port not in renames and port in renames.values():
                while port in {*self.inputs, *self.outputs, *renames.values()}:
                    port += "_"
            return renames.get(port, port)

        inputs, outputs = ({key(p): d for p, d in s.items()} for s in (self.inputs, self.outputs))
        return validate(MacroTest, dict(self) | {"inputs": inputs, "outputs": outputs})

    def check(self) -> None:
        if self.fails_with and (self.outputs or not self.fails_with.strip()):
            message = Message("Give either the outputs, or words that the error must hold.")
            raise Invalid([(("fails_with",), message)])
        for name in self.dimensions:
            try:
                self.members(checked_dimension(name))
            except Problem as problem:
                raise Invalid([(("dimensions", name), problem.message)]) from None


def written(kind: CellType | None, text: str | None) -> Value:
    """A cell of a column that has this type, in the form that reads best in a document."""
    value = kind.parsed(text) if kind else Value.from_json(text)
    # Text is shorter than a type with a value, which 10.50 and dates would need.
    return Value.from_json(value.text) if isinstance(value.to_json(), dict) else value


def too_large(tests: Sequence[MacroTest]) -> Iterator[tuple[FieldPath, Message]]:
    cells = characters = 0
    for text in (text for test in tests for text in test.texts()):
        cells, characters = cells + 1, characters + len(text or "")
        if cells > MAX_CELLS or characters > MAX_CHARACTERS:
            yield (
                ("tests",),
                Message(
                    "A macro’s tests hold at most %(cells)s cells and %(characters)s characters "
                    "in all. Keep only the rows that show something.",
                    cells=MAX_CELLS,
                    characters=MAX_CHARACTERS,
                ),
            )
            return

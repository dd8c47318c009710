"""The form of a macro's test: a field for each scalar port, and grids for all that has rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.cell_types import CellType
from runs.forms.test_cells import shown_cell, typed_cell
from workflows.definition.document import Document
from workflows.definition.macro_tests import (
    MAX_CELLS,
    NULL,
    MacroTest,
    PortData,
    declared_types,
    value_type,
)
from workflows.definition.ports import Direction, Port, PortKind
from workflows.definition.validation import validate

T = TypeVar("T")
VARIABLES, DIMENSIONS = "variables", "dimensions"


class Heading(BaseModel):
    name: str
    type: CellType | None = None


class Grid(BaseModel):
    """As the page holds and posts it. Rows and columns that are wholly empty do not count."""

    columns: list[Heading]
    rows: list[list[str]] = Field(max_length=MAX_CELLS)

    def filled(self) -> Iterator[tuple[int, list[str]]]:
        return ((index, row) for index, row in enumerate(self.rows) if any(row))

    def is_like(self, other: "Grid") -> bool:
        own, others = ([row for _, row in grid.filled()] for grid in (self, other))
        return (self.columns, own) == (other.columns, others)


@dataclass(frozen=True)
class Mistake:
    message: Message
    # The name of the form's field, and for a grid the place in it.
    field: str = ""
    row: int | None = None
    column: int | None = None


@dataclass(frozen=True)
class PortField:
    port: Port
    data: PortData | None

    @property
    def name(self) -> str:
        return f"port-{self.port.name}"

    @property
    def kind(self) -> CellType:
        return value_type(self.port)

    @property
    def text(self) -> str:
        return shown_cell(self.kind, (self.data and self.data.value) or NULL)

    @property
    def grid(self) -> Grid:
        data = self.data or PortData(rows=[])
        types = data.types or dict.fromkeys(self.port.declared)
        kinds = data.types_for(self.port)
        cells = [[shown_cell(kinds.get(name), cell) for cell in data.cells(name)] for name in types]
        rows = [list(row) if any(row) else ["NULL"] * len(row) for row in zip(*cells, strict=True)]
        return Grid(columns=[Heading(name=n, type=kind) for n, kind in types.items()], rows=rows)


class MacroTestForm:
    def __init__(self, macro: Document, test: MacroTest | None) -> None:
        self.test = test
        # What it holds for ports that are gone is not shown, and goes with the next save.
        self.misfits = dict(test.mismatches(macro.ports)) if test else {}
        self.inputs = [self._field("inputs", port) for port in macro.inputs]
        self.outputs = [self._field("outputs", port) for port in macro.outputs]
        self.mistakes: list[Mistake] = []

    def _field(self, side: str, port: Port) -> PortField:
        if self.test:
            fits = (side, port.name) not in self.misfits
            return PortField(port, getattr(self.test, side).get(port.name) if fits else None)
        if port.direction is Direction.INPUT and (port.default or not port.required):
            return PortField(port, None)
        empty = PortData(rows=[]) if port.kind is PortKind.TABLE else PortData(value=NULL)
        return PortField(port, empty)

    @property
    def grids(self) -> dict[str, Grid]:
        """By the name of the field that posts each."""
        variables = self.test.variables if self.test else {}
        dimensions = self.test.dimensions if self.test else {}
        tables = (f for f in (*self.inputs, *self.outputs) if f.port.kind is PortKind.TABLE)
        return {field.name: field.grid for field in tables} | {
            VARIABLES: _fixed(2, [[name, shown_cell(None, v)] for name, v in variables.items()]),
            DIMENSIONS: _fixed(
                3,
                [
                    [name, row.member, row.parent or ""]
                    for name, members in dimensions.items()
                    for row in members
                ],
            ),
        }

    def read(self, posted: Mapping[str, Any]) -> MacroTest | None:
        """None where it has noted mistakes. Raises `Invalid` for those of the test as a whole."""
        fails = posted.get("expects") == "failure"
        data = {
            "name": posted.get("name", "").strip(),
            "inputs": self._ports(self.inputs, posted),
            "outputs": {} if fails else self._ports(self.outputs, posted),
            "fails_with": posted.get("fails_with", "").strip() if fails else "",
            VARIABLES: self._variables(self._grid(VARIABLES, posted)),
            DIMENSIONS: self._dimensions(self._grid(DIMENSIONS, posted)),
        }
        if not data["name"]:
            self.mistakes.append(Mistake(Message("Give the test a name."), "name"))
        if fails and not data["fails_with"]:
            said = Message("Give some words that the error must hold.")
            self.mistakes.append(Mistake(said, "fails_with"))
        return None if self.mistakes else validate(MacroTest, data)

    def _ports(self, fields: list[PortField], posted: Mapping[str, Any]) -> dict[str, Any]:
        found: dict[str, PortData | None] = {}
        for field in (field for field in fields if f"use-{field.name}" in posted):
            if field.port.kind is PortKind.TABLE:
                found[field.port.name] = self._table(field, self._grid(field.name, posted))
            elif (text := posted.get(field.name, "")) == field.text and field.data:
                found[field.port.name] = field.data
            else:
                value = self._tried((field.name,), typed_cell, field.kind, text)
                found[field.port.name] = PortData(value=value or NULL)
        return found

    def _table(self, field: PortField, grid: Grid) -> PortData | None:
        if field.data and field.data.types and grid.is_like(field.grid):
            return field.data
        headings = {
            place: heading
            for place, heading in enumerate(grid.columns)
            if heading.name or any(row[place] for row in grid.rows)
        }
        if not all(heading.name for heading in headings.values()):
            self.mistakes.append(Mistake(Message("Give each column a name."), field.name))
            return None
        declared = declared_types(field.port)
        kinds = {place: h.type or declared.get(h.name) for place, h in headings.items()}
        rows = [
            {
                h.name: self._tried(
                    (field.name, index, place), typed_cell, kinds[place], row[place]
                )
                for place, h in headings.items()
            }
            for index, row in grid.filled()
        ]
        data = {"columns": [heading.model_dump() for heading in headings.values()], "rows": rows}
        return self._tried((field.name,), validate, PortData, data)

    def _variables(self, grid: Grid) -> dict[str, Value | None]:
        found: dict[str, Value | None] = {}
        for index, (name, text) in grid.filled():
            old = self.test.variables.get(name) if self.test else None
            if name in found:
                said = Message("The name “%(name)s” is used twice.", name=name)
                self.mistakes.append(Mistake(said, VARIABLES, index, 0))
            elif old and shown_cell(None, old) == text:
                found[name] = old
            else:
                found[name] = self._tried((VARIABLES, index, 1), typed_cell, None, text)
        return found

    def _dimensions(self, grid: Grid) -> dict[str, Any]:
        if self.test and grid.is_like(self.grids[DIMENSIONS]):
            return self.test.dimensions
        found: dict[str, Any] = {}
        for _, (name, member, parent) in grid.filled():
            members = found.setdefault(name, [])
            members += [{"member": member, "parent": parent or None}] if member else []
        return found

    def _grid(self, name: str, posted: Mapping[str, Any]) -> Grid:
        unread = Problem("The page did not send its rows whole. Reload it.")
        try:
            grid = Grid.model_validate_json(posted.get(name, ""))
        except ValidationError:
            raise unread from None
        width = {VARIABLES: 2, DIMENSIONS: 3}.get(name, len(grid.columns))
        if any(len(row) != width for row in grid.rows):
            raise unread
        return grid

    def _tried(self, where: tuple[Any, ...], read: Callable[..., T], *given: Any) -> T | None:
        try:
            return read(*given)
        except Problem as problem:
            self.mistakes.append(Mistake(problem.message, *where))
            return None


def _fixed(width: int, rows: list[list[str]]) -> Grid:
    """The page has its headings."""
    return Grid(columns=[Heading(name="")] * width, rows=rows)

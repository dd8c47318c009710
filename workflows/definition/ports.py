"""A macro's inputs and outputs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum

from macroportal.messages import Invalid, Message, Problem
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.values import DIMENSION, ScalarType, Value
from workflows.definition.fields import Given, Identifier, Model, NewColumn, Text, field


class Direction(StrEnum):
    INPUT = "input"
    OUTPUT = "output"


class PortKind(StrEnum):
    TABLE = "table"
    SCALAR = "scalar"
    DIMENSION = "dimension"


class PortColumn(Model):
    name: NewColumn = field("Name")
    type: ScalarType | None = field("Type", "Any type fits where none is given.", default=None)


class Port(Model):
    name: Identifier = field("Name")
    direction: Direction = field("Direction")
    kind: PortKind = field("Kind")
    type: ScalarType | None = field("Type", "For a scalar; string if left out.", default=None)
    required: bool = field("Required", default=True)
    default: Given | None = field("Default", "For a scalar or dimension input.", default=None)
    columns: list[PortColumn] = field(
        "Columns", "For a table: checked at each call.", default=[], max_length=1600
    )
    memo: Text = field("Memo", "Shown to whoever binds the port.", default="")

    @property
    def value_type(self) -> str:
        return DIMENSION if self.kind is PortKind.DIMENSION else self.type or ScalarType.STRING

    @property
    def declared(self) -> dict[str, ScalarType | None]:
        return {column.name: column.type for column in self.columns}

    def fit(self, value: Value | None) -> Value:
        """A value for this input, or its default, in the port's type."""
        if value is None or value.text is None:
            value = self.default if value is None or not self.required else None
        if value is None and self.required:
            raise Problem(
                "The required input “%(port)s” has no value. Bind one that is not NULL, or make "
                "the port optional.",
                port=self.name,
            )
        with self.blamed():
            return (value or Value.from_json(None)).converted(self.value_type)

    @contextmanager
    def blamed(self, session: Session | None = None) -> Iterator[None]:
        """Name this port in any problem, keeping the problem's class."""
        try:
            with session.explained() if session else nullcontext():
                yield
        except Problem as problem:
            message = Message("Port “%(port)s”: %(reason)s", port=self.name, reason=problem.message)
            raise type(problem).of(message) from problem

    def check(self) -> None:
        if self.type and self.kind is not PortKind.SCALAR:
            raise Invalid([(("type",), Message("Only a scalar port has a type."))])
        if self.columns and self.kind is not PortKind.TABLE:
            raise Invalid([(("columns",), Message("Only a table port has columns."))])
        if len(self.declared) < len(self.columns):
            raise Invalid([(("columns",), Message("Two columns have the same name."))])
        if self.default is None:
            return
        if self.kind is PortKind.TABLE or self.direction is Direction.OUTPUT:
            message = Message("Only a scalar or dimension input has a default.")
            raise Invalid([(("default",), message)])
        try:
            self.default.converted(self.value_type)
        except Problem as problem:
            raise Invalid([(("default",), problem.message)]) from None

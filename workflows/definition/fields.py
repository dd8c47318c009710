"""The kinds of field that a workflow is written with.

A field's type says what its text is for. Validation, the form's widget, the variables that a step
uses and the tables that it reads and writes all follow from that.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

import pydantic
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema
from pydantic_core import CoreSchema, core_schema

from macroportal.messages import FieldPath, Problem
from macroportal.warehouse.sql import placeholders, templates
from macroportal.warehouse.sql.division import dividing_exactly
from macroportal.warehouse.sql.names import check_text, checked_name
from macroportal.warehouse.sql.values import DIMENSION, UNTYPED, ScalarType, Value

T = TypeVar("T")
_MARKS = {"of": "x-columns-of", "shown_if": "x-shown-if"}


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @pydantic.model_validator(mode="after")
    def _checked(self) -> Self:
        for_pydantic(type(self).check)(self)
        return self

    def check(self) -> None:
        """Raise a `Problem`, or an `Invalid` with paths from here, if the fields do not agree."""


def for_pydantic(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """pydantic gives a path only to a ValueError."""

    def validator(value: Any) -> T:
        try:
            return function(value)
        except Problem as problem:
            raise ValueError(problem) from None

    return validator


def field(title: str, help_text: str | None = None, /, **options: Any) -> Any:
    """A field with its label and help, which are extracted for translation.

    `of` names the field that holds the table whose columns this field's picker offers.
    `shown_if` names a field beside it, and the choices there that this one goes with. None stands
    for a list that has a row.
    """
    extra = {mark: options.pop(key) for key, mark in _MARKS.items() if key in options} or None
    return pydantic.Field(title=title, description=help_text, json_schema_extra=extra, **options)


class Text(str):
    """Free text, taken as it is."""

    min_length: ClassVar[int] = 0
    max_length: ClassVar[int] = 2000

    def check(self) -> None:
        check_text(self)

    @property
    def variables(self) -> set[str]:
        return set()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        def validate(text: str) -> "Text":
            value = cls(text)
            value.check()
            return value

        schema = core_schema.str_schema(min_length=cls.min_length, max_length=cls.max_length)
        return core_schema.no_info_after_validator_function(for_pydantic(validate), schema)


class Name(Text):
    """What a step or a workflow is called."""

    min_length = 1
    max_length = 100

    def check(self) -> None:
        super().check()
        if self != self.strip() or not self.isprintable() or "/" in self or not self.strip("."):
            raise Problem(
                "A name cannot hold a slash or a line break, start or end with a space, or be "
                "dots alone."
            )


class WorkflowName(Name):
    """An ordinary workflow of the same project."""


class MacroName(Name):
    """A macro of the same project, or one that another shares."""


class ProjectSlug(Text):
    """The project that shares a macro."""

    min_length = 1
    max_length = 200


class Identifier(Text):
    """The name of a port or a variable."""

    min_length = 1

    def check(self) -> None:
        if not placeholders.is_identifier(self):
            raise Problem(
                "“%(name)s” cannot be used: take letters, digits and underscores only, and do "
                "not start with a digit.",
                name=self,
            )
        checked_name(self)


# An identifier as the key of a dict, which plain text can look up.
if TYPE_CHECKING:
    Key: TypeAlias = str
else:
    Key = Identifier


class AssignedVariable(Identifier):
    """A variable that the step sets."""


class ColumnName(Text):
    """A column that exists already."""

    min_length = 1

    def check(self) -> None:
        checked_name(self)


class NewColumn(Text):
    """A column that the step makes."""

    min_length = 1

    def check(self) -> None:
        checked_name(self)


# The same for the name of a variable that may stand for a driver's column.
if TYPE_CHECKING:
    AnyKey: TypeAlias = str
else:
    AnyKey = NewColumn


class Template(Text):
    """Text in which `{name}` is filled in."""

    @property
    def variables(self) -> set[str]:
        return placeholders.names_in(self)


class TableName(Template):
    min_length = 1

    def check(self) -> None:
        super().check()
        if not self.variables:
            checked_name(placeholders.fill(self, {}))


class SourceTable(TableName):
    """A table that the step reads."""


class TargetTable(TableName):
    """A table that the step makes or replaces."""


class ChangedTable(TableName):
    """A table that the step reads and changes."""


class DocumentPath(Template):
    min_length = 1


class TargetDocument(DocumentPath):
    """A document that the step makes or replaces."""


class DimensionName(Template):
    min_length = 1


class Sql(Text):
    min_length = 1
    max_length = 200_000

    @property
    def template(self) -> templates.SqlTemplate:
        return templates.fragment(self)

    def check(self) -> None:
        _ = self.template

    @property
    def variables(self) -> set[str]:
        return set(self.template.names)


class Query(Sql):
    """One SELECT."""


class Expression(Sql):
    """One SQL expression, by PostgreSQL's own rules."""


class Calculation(Expression):
    """An expression in a step that otherwise needs no SQL. Its `/` never cuts off a fraction."""

    @property
    def template(self) -> templates.SqlTemplate:
        return dividing_exactly(self)


class Script(Sql):
    """Any number of statements."""

    @property
    def template(self) -> templates.SqlTemplate:
        return templates.script(self)


_PLAIN = {"type": ["string", "number", "boolean", "null"]}
_TYPED = {
    "type": "object",
    "properties": {"type": {"enum": [*ScalarType, DIMENSION]}, "value": _PLAIN},
    "required": ["type", "value"],
    "additionalProperties": False,
}

# A value as an author writes it. In a binding or a step, its text may hold `{name}`.
Given = Annotated[
    Value,
    PlainValidator(for_pydantic(lambda v: v if isinstance(v, Value) else Value.from_json(v))),
    PlainSerializer(Value.to_json),
    WithJsonSchema({"anyOf": [_PLAIN, _TYPED]}),
]


def texts(thing: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Text]]:
    """Every text inside a model, with its path."""
    match thing:
        case Text():
            yield path, thing
        case Value(text=str(text)) if thing.type == UNTYPED:
            yield path, Template(text)
        case BaseModel() | dict():
            for key, inner in thing.items() if isinstance(thing, dict) else thing:
                yield from texts(inner, (*path, key))
        case list():
            for index, inner in enumerate(thing):
                yield from texts(inner, (*path, index))

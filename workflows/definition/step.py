"""What every step has. A step type is one subclass, in one module of `workflows.steps`."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import Any, ClassVar, Self

from macroportal.messages import FieldPath, Invalid, Message, translatable
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.sql.mentions import mentions
from workflows.definition.context import StepContext
from workflows.definition.fields import (
    AssignedVariable,
    Calculation,
    ChangedTable,
    Model,
    Name,
    Script,
    SourceTable,
    Sql,
    TargetTable,
    Text,
    field,
    texts,
)

# These fields have no say in what a step gives.
IMMATERIAL = {
    *("name", "position", "after", "retries", "time_limit", "continue_on_error"),
    *("project", "macro", "workflow", "revision", "concurrency", "on_error"),
}
_BY_ORDER = re.compile(
    r"\b(limit|offset|fetch|row_number|ntile|lag|lead|\w+_value|\w*agg|array|ctid|distinct\s+on"
    r"|rows\s+(between|current|\S+\s+preceding))\b",
    re.IGNORECASE,
)
_SORTS = re.compile(r"\border\s+by\b", re.IGNORECASE)


class Group(Enum):
    """The sections of the palette, in their order."""

    TABLES = translatable("Tables")
    CONTROL = translatable("Control")
    FILES = translatable("Files")
    MACROS = translatable("Macros")
    DIMENSIONS = translatable("Dimensions")
    DOCUMENTS = translatable("Documents")
    SUB_WORKFLOWS = translatable("Sub-workflows")


class Effect(Enum):
    """Ways to reach past a scratch schema. A macro may hold no step that has one."""

    DIMENSIONS = Message("it changes a dimension, which belongs to the whole project")
    DOCUMENTS = Message("it changes the project's documents")
    MAIL = Message("it sends mail, which cannot be taken back")
    SUB_WORKFLOW = Message("it runs a workflow, which is not isolated")
    FAN_OUT = Message("it starts calls of its own")


class Position(Model):
    x: int = field("x", ge=-100_000, le=100_000)
    y: int = field("y", ge=-100_000, le=100_000)


def condition_field() -> Any:
    return field(
        "Condition", "The step is skipped unless this SQL condition is true.", default=None
    )


class Step(Model):
    types: ClassVar[dict[str, "type[Step]"]] = {}

    label: ClassVar[str]
    help: ClassVar[str]
    group: ClassVar[Group]
    # The type's own fields, as they would stand in a workflow document.
    example: ClassVar[dict[str, Any]]
    effect: ClassVar[Effect | None] = None
    # False for a step that commits its work in parts, and so opens its own transactions.
    atomic: ClassVar[bool] = True
    # An outside database has no versions, so what was read from it is never known to be up to date.
    reads_outside: ClassVar[bool] = False

    name: Name = field("Name")
    type: str
    after: list[Name] = field("After", "The steps that must end first.", default=[], max_length=500)
    disabled: bool = field("Disabled", "A disabled step is skipped.", default=False)
    condition: Calculation | None = condition_field()
    continue_on_error: bool = field(
        "Continue on error", "Later steps run even if this one fails.", default=False
    )
    retries: int = field("Retries", "Further tries after a failure.", default=0, ge=0, le=10)
    time_limit: float | None = field(
        "Time limit", "In seconds, for each try.", default=None, gt=0, le=7 * 86400
    )
    position: Position | None = field("Position", "Its place on the canvas.", default=None)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if isinstance(name := cls.model_fields["type"].default, str):
            Step.types[name] = cls

    @classmethod
    def of_type(cls, data: object) -> "Step":
        """Validate a step as the type that it names."""
        if isinstance(data, Step) or not isinstance(data, dict):
            return Step.model_validate(data)
        name = data.get("type")
        if not isinstance(name, str) or name not in cls.types:
            message = Message("Choose one of: %(choices)s.", choices=", ".join(sorted(cls.types)))
            raise Invalid([(("type",), message)])
        return cls.types[name].model_validate(data)

    def run(self, context: StepContext) -> int | None:
        """Do the work, and return the number of rows written where there is one."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        """`model_copy` may give it other values, so it keeps nothing that was worked out."""
        copy = super().__copy__()
        for name in vars(self).keys() - type(self).model_fields.keys():
            del vars(copy)[name]
        return copy

    @cached_property
    def essence(self) -> str:
        """As JSON, its fields that have a say in what it gives."""
        return self.model_dump_json(exclude=IMMATERIAL, exclude_defaults=True)

    @cached_property
    def texts(self) -> list[tuple[FieldPath, Text]]:
        return list(texts(self))

    def variables_used(self) -> Iterator[tuple[FieldPath, str]]:
        """The variables that must exist before the step runs."""
        for path, text in self.texts:
            yield from ((path, name) for name in sorted(text.variables))

    @property
    def variables_set(self) -> set[str]:
        return {text for _, text in self.texts if isinstance(text, AssignedVariable)}

    @property
    def reads(self) -> set[str]:
        """Table names as they are written, `{name}` and all. Those found in SQL are a hint."""
        return set(self._reads)

    @property
    def writes(self) -> set[str]:
        return set(self._writes)

    @cached_property
    def _reads(self) -> set[str]:
        named = {text for _, text in self.texts if isinstance(text, SourceTable | ChangedTable)}
        return set[str]().union(named, *(mentions(text).reads for text in self.sql_texts))

    @cached_property
    def _writes(self) -> set[str]:
        named = {text for _, text in self.texts if isinstance(text, TargetTable | ChangedTable)}
        return set[str]().union(named, *(mentions(text).writes for text in self.sql_texts))

    @property
    def writing(self) -> How:
        """How it seems that it will write its tables."""
        changes = any(isinstance(text, ChangedTable) for _, text in self.texts)
        return How.CHANGED if changes else How.REPLACED

    @property
    def empties(self) -> set[str]:
        """The tables of which it keeps no row."""
        return set()

    @property
    def minds_order(self) -> bool:
        """Whether the order of the rows that it reads may change more than that of its own."""
        return any(isinstance(text, Script) or _BY_ORDER.search(text) for text in self.sql_texts)

    @property
    def takes_rows_unsorted(self) -> bool:
        """Whether its figures go by the order of the rows that it reads, and it sorts none."""
        return any(_BY_ORDER.search(text) and not _SORTS.search(text) for text in self.sql_texts)

    @property
    def sql_texts(self) -> list[Sql]:
        return [text for _, text in self.texts if isinstance(text, Sql)]

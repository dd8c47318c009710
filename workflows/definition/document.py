"""A workflow as one document: JSON in the API, YAML in an export, and the content of a revision."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from graphlib import CycleError
from itertools import pairwise
from typing import Annotated, Any

from pydantic import PlainValidator, SerializeAsAny

from macroportal.messages import FieldPath, Invalid, Message
from workflows.definition import formats
from workflows.definition.fields import Given, Key, Model, Name, Text, field, for_pydantic
from workflows.definition.graph import Graph, in_order
from workflows.definition.macro_tests import MAX_TESTS, MacroTest, too_large
from workflows.definition.ports import Direction, Port
from workflows.definition.step import Step
from workflows.definition.validation import validate

MAX_STEPS = 500
MAX_PORTS = 100


class WorkflowType(StrEnum):
    STANDARD = "standard"
    ADVANCED = "advanced"
    MACRO = "macro"


class Document(Model):
    name: Name = field("Name")
    type: WorkflowType = field("Workflow Type", default=WorkflowType.STANDARD)
    format_version: int = field(
        "Format version", "1 if left out.", default_factory=formats.latest, ge=1
    )
    description: Text = field("Description", default="")
    variables: dict[Key, Given] = field("Variables", default={}, max_length=500)
    # A demoted macro keeps them, for its next conversion.
    ports: list[Port] = field("Ports", default=[], max_length=MAX_PORTS)
    steps: list[Annotated[SerializeAsAny[Step], PlainValidator(for_pydantic(Step.of_type))]] = (
        field("Steps", default=[], max_length=MAX_STEPS)
    )
    # A demoted macro keeps these too.
    tests: list[MacroTest] = field("Tests", default=[], max_length=MAX_TESTS)

    @property
    def is_macro(self) -> bool:
        return self.type is WorkflowType.MACRO

    @property
    def has_tests(self) -> bool:
        return self.is_macro and bool(self.tests)

    @cached_property
    def graph(self) -> Graph:
        if self.type is not WorkflowType.STANDARD:
            return {step.name: step.after for step in self.steps}
        names = ["", *(step.name for step in self.steps)]
        return {name: [before] if before else [] for before, name in pairwise(names)}

    @cached_property
    def steps_by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @cached_property
    def ordered_steps(self) -> list[Step]:
        return [self.steps_by_name[name] for name in in_order(self.graph)]

    @cached_property
    def inputs(self) -> list[Port]:
        return [port for port in self.ports if port.direction is Direction.INPUT]

    @cached_property
    def outputs(self) -> list[Port]:
        return [port for port in self.ports if port.direction is Direction.OUTPUT]

    def to_json(self, *, brief: bool = False) -> dict[str, Any]:
        """With `brief`, as a person would write it: nothing that has its default value."""
        data = self.model_dump(
            mode="json", exclude={"steps", "tests"}, exclude_none=True, exclude_defaults=brief
        )
        steps = [dump_step(step, brief=brief) for step in self.steps]
        if self.type is WorkflowType.STANDARD:
            for step in steps:
                step.pop("after", None)
        head = {"name": str(self.name), "type": self.type.value, formats.KEY: self.format_version}
        tests = [
            t.model_dump(mode="json", exclude_none=True, exclude_defaults=True) for t in self.tests
        ]
        return {**head, **data, "steps": steps} | ({"tests": tests} if tests or not brief else {})

    def changed(self, **changes: Any) -> "Document":
        """A copy with other values for some keys, validated again. Raises `Invalid`."""
        own = {name: getattr(self, name) for name in Document.model_fields}
        return validate(Document, own | changes)

    def check(self) -> None:
        errors = [*_repeated("ports", self.ports), *_repeated("steps", self.steps), *self._edges()]
        errors += [*_repeated("tests", self.tests), *too_large(self.tests)]
        if errors:
            raise Invalid(errors)
        try:
            in_order(self.graph)
        except CycleError as error:
            cycle = error.args[1]
            path = ("steps", list(self.graph).index(cycle[0]), "after")
            message = Message("These steps form a cycle: %(steps)s.", steps=" → ".join(cycle))
            raise Invalid([(path, message)]) from None

    def _edges(self) -> Iterator[tuple[FieldPath, Message]]:
        for index, step in enumerate(self.steps):
            path = ("steps", index, "after")
            if step.after and self.type is WorkflowType.STANDARD:
                yield path, Message("A standard workflow runs in list order, and has no “after”.")
            for name in step.after:
                if name not in self.steps_by_name:
                    yield path, Message("There is no step “%(name)s”.", name=name)


def read_document(data: object) -> Document:
    """From a file, a request or the database, where it may be in any format. Raises `Invalid`."""
    return validate(Document, formats.migrated(data))


def dump_step(step: Step, *, brief: bool = False) -> dict[str, Any]:
    data = step.model_dump(mode="json", exclude_none=True, exclude_defaults=brief)
    options = {key: data.pop(key) for key in Step.model_fields if key in data}
    after = {"after": options["after"]} if "after" in options else {}
    return {"name": options["name"], "type": step.type, **after, **data, **options}


def _repeated(
    key: str, items: Sequence[Port | Step | MacroTest]
) -> Iterator[tuple[FieldPath, Message]]:
    seen = set()
    for index, item in enumerate(items):
        if item.name in seen:
            yield (
                (key, index, "name"),
                Message("The name “%(name)s” is used twice.", name=item.name),
            )
        seen.add(item.name)

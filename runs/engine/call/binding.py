"""A calling step's bindings, resolved for one call."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.placeholders import Placeholder, Variables, evaluate, fill
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.publishing import Mode
from runs.engine.run.records import MAX_SQL_LENGTH, pairs, types
from workflows.definition.calling import Calling, MacroCall
from workflows.definition.document import Document
from workflows.definition.library import Definition, Library, reference
from workflows.definition.ports import PortKind
from workflows.definition.rules import step_breaches
from workflows.definition.scopes import Scope


@dataclass(frozen=True)
class Destination:
    mode: Mode
    tags: dict[str, Value]
    ports: tuple[str, ...]


@dataclass(frozen=True)
class BoundCall:
    step: MacroCall
    macro: Document
    driver: Mapping[str, Value]
    # The scalar and dimension inputs.
    inputs: dict[str, Value]
    # What filters and destinations see: the inputs, then the driver row, then the caller's.
    scope: Variables
    # Why an input does not fit. The call will fail, so a destination that it shares stays as it is.
    problem: Problem | None

    def scope_inside(self, caller: Scope, values: Variables) -> Scope:
        return caller.of_macro(self.macro.variables, values, is_shared=bool(self.step.project))

    def source(self, port: str) -> str | None:
        binding = self.step.inputs.get(port)
        return checked_name(fill(binding.table, self.scope)) if binding and binding.table else None

    def selection(self, port: str) -> dict[str, Any]:
        """For the record: a bound table input's source, and the values in its filter."""
        binding = self.step.inputs[port]
        used = sorted(binding.filter.variables) if binding.filter else []
        values = {name: self.scope[name] for name in used if name in self.scope}
        return {
            "port": port,
            "table": self.source(port),
            "columns": binding.renamings,
            "filter": (binding.filter or "")[:MAX_SQL_LENGTH],
            "variables": pairs(values),
            "variable_types": types(values),
        }

    @cached_property
    def destinations(self) -> dict[str, Destination]:
        found: dict[str, Destination] = {}
        for port, binding in self.step.outputs.items():
            if binding.table is None:
                continue
            name = checked_name(fill(binding.table, self.scope))
            tags = {str(tag): Placeholder(tag, None).value(self.scope) for tag in binding.tag}
            other = found.get(name, Destination(binding.mode, tags, ()))
            if (other.mode, other.tags) != (binding.mode, tags):
                raise modes_differ(name)
            found[name] = Destination(binding.mode, tags, (*other.ports, port))
        return found


def modes_differ(table: str) -> Problem:
    return Problem(
        "Two outputs go to “%(name)s” with different modes or tags. Give them the same, or "
        "another destination.",
        name=table,
    )


def callee_of(step: Calling, holder: Document, library: Library) -> Definition:
    """What a step calls, once the rules have been checked again."""
    for _, message in step_breaches(step, holder, library):
        raise Problem.of(message)
    definition = library(reference(step))
    assert definition
    return definition


def bind(
    step: MacroCall, macro: Document, variables: Variables, driver: Mapping[str, Value]
) -> BoundCall:
    outer = {**variables, **driver}
    inputs: dict[str, Value] = {}
    problem = None
    for port in macro.inputs:
        if port.kind is PortKind.TABLE:
            continue
        binding = step.inputs.get(port.name)
        given = evaluate(binding.value, outer) if binding and binding.value else None
        try:
            inputs[port.name] = port.fit(given)
        except Problem as misfit:
            problem = problem or misfit
            inputs[port.name] = given or Value.from_json(None)
    # An input left unbound must not hide the driver column or the variable that a filter names.
    visible = {name: v for name, v in inputs.items() if name in step.inputs or name not in outer}
    return BoundCall(step, macro, driver, inputs, outer | visible, problem)

"""All that a fan-out can know before its first call: where each call's results go."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.sql.placeholders import Variables, fill
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.column_types import TEXTS
from macroportal.warehouse.tables.publishing import Mode
from runs.engine.call.binding import BoundCall, bind, modes_differ
from runs.engine.fan_out.driver import Driver
from runs.engine.run.records import described
from workflows.definition.calling import FanOut
from workflows.definition.document import Document
from workflows.definition.exports import handled_paths
from workflows.definition.fields import TargetDocument, texts
from workflows.definition.passing import check_bindings
from workflows.definition.paths import could_read, fill_path
from workflows.definition.ports import PortKind
from workflows.definition.scopes import Scope


@dataclass
class PlannedDestination:
    """A destination, and the driver rows whose calls write to it."""

    mode: Mode
    calls: list[int] = field(default_factory=list)
    # For `replace_matching`, those of each call.
    tags: list[dict[str, Value]] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    step: FanOut
    macro: Document
    scope: Variables
    driver: Driver
    # Whether the order of its inputs' rows can show in the macro's figures.
    minds_order: bool = True

    def call(self, index: int) -> BoundCall:
        return bind(self.step, self.macro, self.scope, self.driver.variables(index))

    @cached_property
    def varying(self) -> set[str]:
        """The names whose values come from the driver row."""
        columns = {column.name for column in self.driver.columns}
        return columns | {
            port
            for port, binding in self.step.inputs.items()
            if any(text.variables & columns for _, text in texts(binding.value))
        }

    @property
    def bound_cells(self) -> set[str]:
        """The driver's texts that inputs are given or filtered by."""
        names = {name for _, text in texts(self.step.inputs) for name in text.variables}
        return {
            text
            for place, column in enumerate(self.driver.columns)
            if column.name in names and column.base_type in TEXTS
            for row in self.driver.rows
            if (text := row[place])
        }

    @cached_property
    def alike(self) -> list[int]:
        """For each driver row, the first whose call surely has the same sources, dimensions,
        destinations, tags and exports. What is planned for that one holds for this one too."""
        inputs, outputs = self.step.inputs, self.step.outputs.values()
        tables = [*(one.table for one in inputs.values()), *(one.table for one in outputs)]
        names = set[str]().union(
            *(table.variables for table in tables if table),
            *(binding.tag for binding in outputs),
            (port.name for port in self.macro.inputs if port.kind is PortKind.DIMENSION),
        )
        for port in names & inputs.keys():
            names.update(*(text.variables for _, text in texts(inputs[port].value)))
        columns = enumerate(self.driver.columns)
        places = [place for place, c in columns if c.name in names or self._export_paths]
        first: dict[tuple[str | None, ...], int] = {}
        return [
            first.setdefault(tuple(row[place] for place in places), index)
            for index, row in enumerate(self.driver.rows)
        ]

    def destinations(
        self, caller: Scope, stop: StopSignal | None = None
    ) -> dict[str, PlannedDestination]:
        """Raises a problem where a name is too long, or two calls export to one path."""
        found: dict[str, PlannedDestination] = {}
        exported: set[str] = set()
        check_bindings(self.step, [column.name for column in self.driver.columns])
        for index, first in enumerate(self.alike):
            if stop:
                stop.check()
            try:
                call = self.call(first)
                for name, destination in call.destinations.items():
                    planned = found.setdefault(name, PlannedDestination(destination.mode))
                    if planned.mode is not destination.mode:
                        raise modes_differ(name)
                    planned.calls.append(index)
                    if planned.mode is Mode.REPLACE_MATCHING:
                        planned.tags.append(destination.tags)
                paths = set(self.exports(call, caller))
                for path in paths & exported:
                    raise exported_twice(path)
                exported |= paths
            except Problem as problem:
                reason = described(self.driver.variables(index), problem.message)
                raise Problem("No call was made. %(reason)s", reason=reason) from None
        # With no call they are emptied, so that old figures never pass for new.
        fixed = () if self.driver.rows else sorted(self._fixed_destinations())
        return found | {name: PlannedDestination(Mode.REPLACE) for name in fixed}

    def blind_exports(self, caller: Scope) -> list[str]:
        """The documents that its calls are sure to replace, and sure not to read first."""
        reads = {text for step in self.macro.steps for text in handled_paths(step)}
        indexes = range(len(self.driver.rows) if self._export_paths else 0)
        paths = (path for index in indexes for path in self.exports(self.call(index), caller))
        return [path for path in paths if not any(could_read(text, path) for text in reads)]

    def _fixed_destinations(self) -> set[str]:
        """Those that a run replaces whatever its driver holds."""
        blank = {column.name: Value(column.base_type, None) for column in self.driver.columns}
        scope = bind(self.step, self.macro, self.scope, blank).scope
        return {
            fill(binding.table, scope)
            for binding in self.step.outputs.values()
            if binding.table
            and binding.mode is Mode.REPLACE
            and not binding.table.variables & self.varying
        }

    @cached_property
    def _export_paths(self) -> list[TargetDocument]:
        """The paths that depend on nothing that happens inside the call."""
        assigned = {name for step in self.macro.steps for name in step.variables_set}
        return [
            text
            for step in self.macro.steps
            if not step.disabled and not step.condition
            for _, text in step.texts
            if isinstance(text, TargetDocument) and not text.variables & assigned
        ]

    def exports(self, call: BoundCall, caller: Scope) -> Iterator[str]:
        for path in self._export_paths if call.problem is None else ():
            yield Documents.checked_path(fill_path(path, call.scope_inside(caller, call.inputs)))


def exported_twice(path: str) -> Problem:
    return Problem(
        "Two calls export to “%(path)s”. Put an input that tells them apart in the path.", path=path
    )

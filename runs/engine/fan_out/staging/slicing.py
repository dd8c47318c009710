"""How one table input is cut into the calls' slices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql import filters
from macroportal.warehouse.sql.templates import SqlTemplate
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall
from runs.engine.call.inputs import condition
from runs.engine.fan_out.plan import Plan
from workflows.definition.bindings import InputBinding


@dataclass(frozen=True)
class Slicing:
    plan: Plan
    port: str
    table: str
    # The indexes of the driver rows whose calls read this table through this port.
    calls: list[int]

    @property
    def binding(self) -> InputBinding:
        return self.plan.step.inputs[self.port]

    @cached_property
    def parts(self) -> list[SqlTemplate]:
        """The filter, as conditions that must all hold."""
        whole = self.binding.filter.template if self.binding.filter else None
        try:
            return filters.conjuncts(whole) if whole else []
        except Problem:
            return [whole] if whole else []

    @cached_property
    def common(self) -> list[SqlTemplate]:
        """The parts that select the same rows for every call."""
        return [p for p in self.parts if not p.names & self.plan.varying and filters.is_pure(p)]

    @cached_property
    def own(self) -> list[SqlTemplate]:
        """The other parts, in which the calls may differ."""
        return [part for part in self.parts if part not in self.common]

    @property
    def pack_filter(self) -> str | None:
        """Its own parts, if one holds a subquery, which PostgreSQL tests only after unpacking."""
        if not any("select" in part.words for part in self.own):
            return None
        texts = ("".join(token.text for token in part.tokens) for part in self.own)
        return " and ".join(f"({text})" for text in texts)

    @property
    def splits(self) -> bool:
        return any(part.names & self.plan.varying for part in self.parts)

    @property
    def is_pure(self) -> bool:
        return all(map(filters.is_pure, self.parts))

    @cached_property
    def names(self) -> set[str]:
        """Every name in the filter: of columns, of tables, or of nothing."""
        return {name for part in self.parts for name in part.identifiers}

    def checksum(self, columns: Sequence[Column]) -> Checksum:
        """Of those of the source's columns that the calls are given."""
        names = {source for source, _ in self.binding.renamings}
        taken = [column for column in columns if not names or column.name in names]
        return Checksum(taken, self.plan.minds_order)

    def conditions(
        self, parts: list[SqlTemplate], reader: Workspace, calls: list[int]
    ) -> Iterator[str]:
        """A call with a bad input runs none."""
        bound = map(self.plan.call, calls)
        return (all_of(parts, reader, call) for call in bound if call.problem is None)


def slicings(plan: Plan, pending: list[int]) -> Iterator[Slicing]:
    for port, binding in plan.step.inputs.items():
        if binding.table is None:
            continue
        by_table: dict[str, list[int]] = {}
        varies = binding.table.variables & plan.varying
        for calls in ([index] for index in pending) if varies else [pending]:
            try:
                by_table.setdefault(str(plan.call(calls[0]).source(port)), []).extend(calls)
            except Problem:
                # The same fault fails the calls, which report it.
                continue
        yield from (Slicing(plan, port, table, calls) for table, calls in by_table.items())


def slicings_to_stage(plan: Plan, pending: list[int]) -> list[Slicing]:
    """A copy's form follows from its calls, and decides the order of a slice's rows. Where that
    order counts, each source is therefore staged as for a full run."""
    found, rows = list(slicings(plan, pending)), list(range(len(plan.driver.rows)))
    if not plan.minds_order or len(pending) == len(rows):
        return found
    needed = {(slicing.port, slicing.table) for slicing in found}
    return [slicing for slicing in slicings(plan, rows) if (slicing.port, slicing.table) in needed]


def all_of(parts: list[SqlTemplate], reader: Workspace, call: BoundCall) -> str:
    """Some parts of a filter, as one call would run them."""
    return f"({' and '.join(condition(part, call.scope, reader) for part in parts) or 'true'})"


def any_of(conditions: Iterator[str]) -> sql.Composable:
    return sql.SQL(f"({' or '.join(dict.fromkeys(conditions)) or 'false'})")

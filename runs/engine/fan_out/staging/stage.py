"""A fan-out's *stage*: copies of its sources, made once, that all its calls then read.

Each call runs its unchanged filter on the copy, so the copy's form never changes a result.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from psycopg import sql
from pydantic import TypeAdapter

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.sql.templates import fragment
from macroportal.warehouse.staging.copies import Copy
from macroportal.warehouse.staging.packing import PACK
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall
from runs.engine.call.inputs import Selected, Sources, all_rows, check_labels, condition, filtered
from workflows.definition.bindings import Selection
from workflows.definition.ports import Port

STAGED_MEMBERS = "macroportal members"


@dataclass(frozen=True)
class Staged:
    copy: Copy
    columns: Sequence[Column]
    # Whether a call's input can be a view on it: no step modifies it, and the filter is pure.
    viewed: bool
    # The rows of the source, if the copy has only those that pass the filter's common parts.
    source_rows: int | None = None
    # Whether it has only the rows that some call takes.
    exact: bool = False
    # Of the rows that its calls take, if they all take the same.
    checksum: str | None = None
    # The parts of the filter that pick a call's packs, where PostgreSQL would unpack them all.
    pack_filter: str | None = None


@dataclass(frozen=True)
class Stage:
    schema: str
    # By port, then by source table. A source that only one call reads is not staged.
    inputs: dict[str, dict[str, Staged]] = field(default_factory=dict)
    # Whether it has whole copies, under their own names, of tables that filters read.
    has_tables: bool = False
    has_members: bool = False
    # What the calls' inputs read: for each source table, and besides for all of them.
    reads: dict[str, list[str]] = field(default_factory=dict)
    shared_reads: list[str] = field(default_factory=list)
    # The content of those, and of each dimension, when it was made.
    contents: dict[str, int] = field(default_factory=dict)
    # Whether the inputs use the clock or the like.
    is_volatile: bool = False
    # Whether a call may use more than `reads` and `shared_reads` say: see `live_reads`.
    may_read_more: bool = False

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Stage":
        return TypeAdapter(cls).validate_python(data)

    def staged(self, port: str, table: str) -> Staged | None:
        return self.inputs.get(port, {}).get(table)

    def contents_read(self, tables: Iterable[str]) -> dict[Item, int]:
        own = (item for table in tables for item in self.reads.get(table, ()))
        return {Item(item): self.contents[item] for item in (*self.shared_reads, *own)}

    def reader(self, session: Session) -> Workspace:
        """The project's workspace, for filters to run in."""
        space = Workspace.of_project(session)
        if self.has_tables:
            space.search_path = f"{self.schema}, {PROJECT_SCHEMA}"
        if self.has_members:
            space.members = sql.Identifier(self.schema, STAGED_MEMBERS)
        return space

    def relation(self, name: str, table: str) -> sql.Composed:
        """A copy under its source's name, by which a filter may call it."""
        return sql.SQL("{} as {}").format(sql.Identifier(self.schema, name), sql.Identifier(table))


class StagedSources(Sources):
    def __init__(self, session: Session, stage: Stage) -> None:
        super().__init__(Workspace.of_project(session))
        self._stage = stage
        self.reader = stage.reader(session)
        self.caller.members = self.reader.members
        self._queries: dict[str, Selected] = {}

    def _bring_in(self, scratch: Scratch, port: Port, call: BoundCall, table: str) -> None:
        staged = self._stage.staged(port.name, table)
        binding = call.step.inputs[port.name]
        if staged:
            source = RowSet(self._stage.relation(staged.copy.name, table), tuple(staged.columns))
            query, columns = self._all_rows(staged.copy.name, source, port, binding)
        else:
            source = RowSet.of_table(self.caller, table)
            query, columns = all_rows(source, binding, port.declared)
        check_labels(source, binding, call.scope, self.reader)
        query = filtered(query, binding, call.scope, self.reader)
        if staged and staged.copy.packs and staged.pack_filter and not self._stage.is_volatile:
            query = sql.SQL("{} and {} = any (array(select ctid from {} where {}))").format(
                query,
                PACK,
                self._stage.relation(staged.copy.packs, table),
                sql.SQL(condition(fragment(staged.pack_filter), call.scope, self.reader)),
            )
        if staged and staged.viewed:
            scratch.view_in(port.name, self.reader, query, sliced=binding.filter is not None)
        else:
            scratch.copy_in(port.name, self.reader, query)
        scratch.note_totals(scratch.table(port.name), columns)

    def _all_rows(self, name: str, source: RowSet, port: Port, binding: Selection) -> Selected:
        """The same for every call, since a copy serves one port."""
        if name not in self._queries:
            query, columns = all_rows(source, binding, port.declared)
            self._queries[name] = Selected(sql.SQL(query.as_string()), columns)
        return self._queries[name]

"""A fan-out reads each source once, into a *stage* that all its calls then read.

The stage has the columns that the calls need, and an index on those that their filters compare
with driver values. Each call runs its unchanged filter on that copy.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse import catalog, dimensions, filters
from macroportal.warehouse.brakes import Brake
from macroportal.warehouse.failures import Disconnected
from macroportal.warehouse.ledger import Ledger, drop_schema
from macroportal.warehouse.names import PROJECT_SCHEMA
from macroportal.warehouse.pieces import Piece, comma
from macroportal.warehouse.scratch import Scratch
from macroportal.warehouse.sessions import Session
from macroportal.warehouse.values import DIMENSION
from macroportal.warehouse.workspace import Workspace
from runs.engine.binding import BoundCall
from runs.engine.inputs import Sources, select
from runs.engine.plan import Plan
from workflows.definition.document import Document
from workflows.definition.fields import Script
from workflows.definition.ports import Kind, Port

MEMBERS = "macroportal members"
# With fewer calls, or fewer rows, reading the whole copy for each call is quicker than indexing.
INDEX_FROM_CALLS = 6
INDEX_FROM_ROWS = 500


@dataclass(frozen=True)
class Stage:
    schema: str
    # The tables copied to it, under their own names.
    tables: list[str] = field(default_factory=list)
    # The ports whose input can be a view on the copy.
    viewed: list[str] = field(default_factory=list)
    # Whether filters may read other tables, and so must find the copies by name.
    whole: bool = False
    has_members: bool = False

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Stage":
        return cls(**data)

    def reader(self, session: Session) -> Workspace:
        """The project's workspace, for filters to run in."""
        space = Workspace.of_project(session)
        if self.whole:
            space.search_path = f"{self.schema}, {PROJECT_SCHEMA}"
        if self.has_members:
            space.members = sql.Identifier(self.schema, MEMBERS)
        return space


class StagedSources(Sources):
    def __init__(self, session: Session, stage: Stage) -> None:
        super().__init__(Workspace.of_project(session))
        self._stage = stage
        self._reader = stage.reader(session)
        self.caller.members = self._reader.members
        self._staged = set(stage.tables)
        self._pieces: dict[str, Piece] = {}

    def begin(self) -> None:
        self._reader.rolled_back()

    def end(self) -> None:
        self._reader.drop_relations()

    def piece(self, table: str) -> Piece:
        if table not in self._staged:
            return Piece.of_table(self.caller, table)
        if table not in self._pieces:
            copies = Workspace(self.caller.session, self._stage.schema)
            self._pieces[table] = Piece.of_table(copies, table)
        return self._pieces[table]

    def _bring_in(self, scratch: Scratch, port: Port, call: BoundCall, table: str) -> None:
        binding = call.step.inputs[port.name]
        query = select(self.piece(table), binding, call.scope, self._reader, port.declared)
        has_relation = any(call.scope[n].type == DIMENSION for n in _filter_names(call, port))
        if table in self._staged and port.name in self._stage.viewed and not has_relation:
            scratch.view_in(port.name, self._reader, query)
        else:
            scratch.copy_in(port.name, self._reader, query)


@contextmanager
def staged(
    session: Session,
    ledger: Ledger,
    plan: Plan,
    pending: list[int],
    destinations: Collection[str],
) -> Iterator[Stage]:
    schema = ledger.new_stage_schema()
    uses = _uses(plan, pending)
    try:
        yield session.atomically(lambda: _fill(session, schema, plan, uses, destinations))
    finally:
        # After a lost connection, it goes with the run's other leftovers.
        with suppress(Disconnected), session.braked(Brake()):
            drop_schema(session, schema)


def _uses(plan: Plan, pending: list[int]) -> dict[str, Counter[str]]:
    """For each source table, how many calls read it through each port."""
    uses: dict[str, Counter[str]] = {}
    for port, binding in plan.step.inputs.items():
        if binding.table is None:
            continue
        varies = bool(binding.table.variables & plan.varying)
        for index in pending if varies else pending[:1]:
            with suppress(Problem):
                table = str(plan.call(index).source(port))
                uses.setdefault(table, Counter())[port] += 1 if varies else len(pending)
    return uses


def _fill(
    session: Session,
    schema: str,
    plan: Plan,
    uses: dict[str, Counter[str]],
    destinations: Collection[str],
) -> Stage:
    project = Workspace.of_project(session)
    conditions = {port: b.filter.template for port, b in plan.step.inputs.items() if b.filter}
    impure = {port for port, condition in conditions.items() if not filters.is_pure(condition)}
    wanted = {t for t, ports in uses.items() if max(ports.values()) > 1 or t in destinations}
    wanted |= {name for port in impure for name in conditions[port].identifiers}
    tables = catalog.snapshot(session, wanted)
    stage = Stage(
        schema,
        tables,
        viewed=[p for p in plan.step.inputs if p not in impure and not _may_modify(plan.macro, p)],
        whole=bool(impure),
        has_members=any(port.kind is Kind.DIMENSION for port in plan.macro.ports),
    )
    flow, name = session.database.role("flow"), sql.Identifier(schema)
    session.execute(sql.SQL("create schema {0}; grant all on schema {0} to {1}").format(name, flow))
    if stage.has_members:
        copy = sql.SQL("create table {0} as table {1}; create index on {0} (dimension, member)")
        session.execute(copy.format(sql.Identifier(schema, MEMBERS), dimensions.MEMBERS))
    for table in tables:
        _copy(project, stage, plan, table, uses.get(table, Counter()))
    return stage


def _copy(project: Workspace, stage: Stage, plan: Plan, table: str, ports: Counter[str]) -> None:
    names = [column.name for column in project.columns(table)]
    needed: set[str] = set()
    indexes = set()
    for port, calls in ports.items():
        binding = plan.step.inputs[port]
        needed |= {source for source, _ in binding.renamings} or set(names)
        if binding.filter:
            condition = binding.filter.template
            needed |= set(names) if table in condition.identifiers else condition.identifiers
            if calls >= INDEX_FROM_CALLS:
                indexes.add(tuple(filters.compared_columns(condition, names, plan.varying)))
    # With every column kept where one is missing, the call's error can list them all.
    everything = stage.whole or any(
        source not in names for p in ports for source, _ in plan.step.inputs[p].renamings
    )
    kept = comma(sql.Identifier(name) for name in names if everything or name in needed)
    copy = sql.Identifier(stage.schema, table)
    rows = project.run(
        sql.SQL("create table {} as select {} from {}").format(copy, kept, project.table(table))
    )
    for keys in filter(None, indexes) if rows >= INDEX_FROM_ROWS else ():
        index = sql.SQL("create index on {} ({})").format(copy, comma(map(sql.Identifier, keys)))
        # Some types, and very long values, cannot be indexed. The calls then read the whole copy.
        with suppress(Problem), project.session.transaction():
            project.run(sql.SQL("set local maintenance_work_mem = '256MB'; {}").format(index))
    project.analyze(copy, rows, least=INDEX_FROM_ROWS)


def _may_modify(macro: Document, port: str) -> bool:
    """Whether a step might need the input to be a real table. Any script might."""
    unusual = {"insert", "update", "delete", "merge", "share", "ctid", "tablesample", "regclass"}
    for step in macro.steps:
        if step.disabled:
            continue
        if any(name == port or "{" in name for name in step.writes):
            return True
        if any(isinstance(t, Script) or t.template.words & unusual for t in step.sql_texts):
            return True
    return False


def _filter_names(call: BoundCall, port: Port) -> set[str]:
    condition = call.step.inputs[port.name].filter
    return condition.variables if condition else set()

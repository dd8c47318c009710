"""Making a fan-out's stage: which sources, columns and rows to copy, and in what form."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import WITHOUT_WAITING_FOR_DISK, Session
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.dimensions.members import MEMBERS, dimension_names
from macroportal.warehouse.ledger import unlocked, versions
from macroportal.warehouse.ledger.entries import drop_schema
from macroportal.warehouse.ledger.functions import functions
from macroportal.warehouse.ledger.locked import bring_in_more, locked
from macroportal.warehouse.sql import filters
from macroportal.warehouse.staging.copies import Copier, Copy
from macroportal.warehouse.staging.packing import Packer
from macroportal.warehouse.staging.parallel_readers import Opener, ParallelReaders
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.table_uses import may_modify
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.staging.slicing import Slicing, any_of
from runs.engine.fan_out.staging.stage import STAGED_MEMBERS, Stage, Staged
from runs.engine.fan_out.staging.sums import InputSums
from runs.engine.fan_out.worker import spare_threads
from runs.engine.run.environment import Environment
from workflows.definition.ports import PortKind

# With so few calls, the copy takes just their rows, and each reads all of it.
FEW_CALLS = 5
SAMPLE_PAGES = 30


@contextmanager
def staged(
    environment: Environment,
    session: Session,
    plan: Plan,
    slicings: list[Slicing],
    destinations: Collection[str],
) -> Iterator[Stage]:
    """Make a stage, and drop it afterwards."""
    has_dimension = any(port.kind is PortKind.DIMENSION for port in plan.macro.ports)
    stage = Stage(environment.ledger.new_stage_schema(), has_members=has_dimension)
    try:
        # Committed first, for parallel readers to write in.
        session.execute(
            WITHOUT_WAITING_FOR_DISK,
            sql.SQL("create schema {0}; grant all on schema {0} to {1}").format(
                sql.Identifier(stage.schema), session.database.role("flow")
            ),
        )
        yield session.atomically(
            lambda: _fill(session, environment.session, stage, slicings, destinations)
        )
    finally:
        # After a lost connection, it goes with the run's other leftovers.
        with suppress(Disconnected), session.stopped_by(StopSignal()):
            drop_schema(session, stage.schema)


def _fill(
    session: Session,
    open_session: Opener,
    stage: Stage,
    slicings: list[Slicing],
    destinations: Collection[str],
) -> Stage:
    shared = [s for s in slicings if len(s.calls) > 1 or s.table in destinations]
    looked_up = {name for slicing in slicings if not slicing.is_pure for name in slicing.names}
    present = catalog.snapshot(session, {slicing.table for slicing in shared} | looked_up)
    stage = replace(stage, inputs={}, has_tables=bool(looked_up.intersection(present)))
    readers = ParallelReaders.of(session, open_session)
    if stage.has_members:
        copy = sql.SQL("create table {0} as table {1}; create index on {0} (dimension, member)")
        session.execute(copy.format(sql.Identifier(stage.schema, STAGED_MEMBERS), MEMBERS))
    project = Workspace.of_project(session)
    for table in looked_up.intersection(present):
        Copier(project, stage.schema, table, project.columns(table)).plain(name=table)
    for slicing in shared:
        if slicing.table in present:
            copier = _copier(project, stage, slicing)
            stage.inputs.setdefault(slicing.port, {})[slicing.table] = _stage(
                copier, slicing, readers
            )
    stage = _with_reads(session, stage, slicings, looked_up, destinations)
    for slicing in () if stage.is_volatile or stage.may_read_more else shared:
        if (whole := stage.staged(slicing.port, slicing.table)) and not slicing.splits:
            [checksum] = InputSums(stage.reader(session), stage, slicing).of(slicing.calls[:1])
            stage.inputs[slicing.port][slicing.table] = replace(whole, checksum=checksum)
    session.defer(WITHOUT_WAITING_FOR_DISK)
    return stage


def _with_reads(
    session: Session,
    stage: Stage,
    slicings: list[Slicing],
    looked_up: set[str],
    destinations: Collection[str],
) -> Stage:
    """Under the snapshot of the copies, so that the contents are just those that were copied."""
    used, views, known = locked(session), catalog.views(session), functions(session)
    under = {s.table: catalog.under_views([s.table], views) for s in slicings}
    tables = set[str]().union(*under.values())
    texts = {str(s.binding.filter) for s in slicings if s.binding.filter}.union(used.views)
    traits = unlocked.traits(
        texts.union(views[name].query for name in tables & views.keys()), known, used.reads
    )
    # A source that filters or functions may also read counts for every call.
    only_sources = set() if traits.functions else tables - catalog.under_views(looked_up, views)
    shared = used.reads - set(map(Item.table, only_sources))
    if traits.reads_unseen:
        # A function that catches an error loses its locks, so its words must tell.
        named = (
            item.name
            for item in versions.current(session)
            if item.kind == "table" and item.name.lower() in traits.words
        )
        shared.update(map(Item.table, catalog.under_views(named, views)))
    unstaged = (under[s.table] for s in slicings if not stage.staged(s.port, s.table))
    by_port = {slicing.port: slicing for slicing in slicings}
    may_read_more = (
        bool(traits.functions)
        or any(function.users for function in known.values())
        or any(filters.is_opaque(part) for slicing in by_port.values() for part in slicing.parts)
        or bring_in_more(session, set[str]().union(*unstaged), destinations)
    )
    items = {*shared, *map(Item.table, tables), *map(Item.dimension, dimension_names(session))}
    contents: dict[str, int] = {i: v.content for i, v in versions.current(session, items).items()}
    return replace(
        stage,
        reads={table: [*map(Item.table, names)] for table, names in under.items()},
        shared_reads=[*shared, *traits.functions],
        contents=contents | {item: known[item].content for item in traits.functions},
        is_volatile=traits.is_volatile or used.is_volatile,
        may_read_more=may_read_more,
    )


def _copier(project: Workspace, stage: Stage, slicing: Slicing) -> Copier:
    columns = project.columns(slicing.table)
    return Copier(
        project,
        stage.schema,
        slicing.table,
        _needed(columns, slicing),
        slicing.checksum(columns),
        filtered=[column.name for column in columns if column.name in slicing.names],
    )


def _needed(columns: list[Column], slicing: Slicing) -> list[Column]:
    taken = {source for source, _ in slicing.binding.renamings}
    opaque = slicing.table in slicing.names or any(map(filters.is_opaque, slicing.parts))
    # Where a column is missing, all are kept, so that the call's error can list them.
    if not taken or not taken <= {column.name for column in columns} or opaque:
        return columns
    return [c for c in columns if c.name in taken | slicing.names or c.total_labels]


def _stage(copier: Copier, slicing: Slicing, readers: ParallelReaders) -> Staged:
    project = copier.space
    viewed = slicing.is_pure and not may_modify(slicing.plan.macro, slicing.port)
    few = len(slicing.calls) <= FEW_CALLS and not _split_most_of_a_large_table(copier, slicing)
    exact = few and bool(slicing.parts) and slicing.is_pure

    def copy(copier: Copier) -> Copy:
        return copier.plain() if few or not slicing.splits else _by_slice(copier, slicing, readers)

    if exact or slicing.common:
        # A condition may raise an error on rows that no call selects. All rows are copied then.
        with suppress(Problem), project.session.transaction():
            parts, calls = (
                (slicing.parts, slicing.calls)
                if exact
                else (slicing.common, _one_valid_call(slicing))
            )
            made = copy(replace(copier, where=any_of(slicing.conditions(parts, project, calls))))
            total = project.count(sql.SQL("table {}").format(copier.source))
            return Staged(
                made, copier.columns, viewed, total, exact, pack_filter=slicing.pack_filter
            )
    pack_filter = None if slicing.common else slicing.pack_filter
    return Staged(copy(copier), copier.columns, viewed, pack_filter=pack_filter)


def _split_most_of_a_large_table(copier: Copier, slicing: Slicing) -> bool:
    """Where a few calls do, packing every row is quicker than picking out theirs."""
    project, packer = copier.space, Packer(copier, _keys(copier, slicing))
    if not (slicing.splits and slicing.is_pure and packer.is_large):
        return False
    with suppress(Problem), project.session.transaction():
        query = sql.SQL(
            "select (avg(({} is true)::int) > 0.5)::text from {} tablesample system ({})"
        ).format(
            any_of(slicing.conditions(slicing.parts, project, slicing.calls)),
            copier.source,
            min(100 * SAMPLE_PAGES / packer.pages, 100),
        )
        return project.texts(query) == ["true"] and packer.suits(len(slicing.calls))
    return False


def _one_valid_call(slicing: Slicing) -> list[int]:
    """One call whose inputs fit, to stand for all."""
    return next(([i] for i in slicing.calls if slicing.plan.call(i).problem is None), [])


def _keys(copier: Copier, slicing: Slicing) -> list[str]:
    columns = {column.name for column in copier.columns}
    if any(
        filters.is_opaque(p) or filters.uses_row(p, slicing.table, columns) for p in slicing.parts
    ):
        return []
    return sorted(columns & {name for part in slicing.own for name in part.identifiers})


def _by_slice(copier: Copier, slicing: Slicing, readers: ParallelReaders) -> Copy:
    session, packer = copier.space.session, Packer(copier, _keys(copier, slicing))
    index = filters.compared_columns(slicing.own, {column.name for column in copier.columns})
    if packer.suits(len(slicing.calls)):
        with spare_threads(slicing.plan.step.concurrency if packer.is_large else 0) as threads:
            if threads > 1:
                # Readers may find no free connection, or a writer waiting for the source.
                with suppress(Problem), session.transaction():
                    return packer.pack(index, replace(readers, size=threads))
        # An array holds at most 1 GB, which values that were stored compressed can pass.
        with suppress(Problem), session.transaction():
            return packer.pack(index)
    return copier.plain(index)

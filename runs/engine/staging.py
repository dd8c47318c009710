"""Making a fan-out's stage: which sources, columns and rows to copy, and in what form."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse import catalog, dimensions, filters
from macroportal.warehouse.brakes import Brake
from macroportal.warehouse.copies import Copier, Copy
from macroportal.warehouse.failures import Disconnected
from macroportal.warehouse.ledger import drop_schema
from macroportal.warehouse.sessions import Session
from macroportal.warehouse.workspace import Workspace
from runs.engine.inputs import may_modify
from runs.engine.slicing import Slicing, any_of
from runs.engine.stage import MEMBERS, Stage, Staged

# With so few calls, the copy takes just their rows, and each reads all of it.
FEW_CALLS = 5
EVERY_ROW = sql.SQL("true")


@contextmanager
def staged(
    session: Session,
    schema: str,
    slicings: list[Slicing],
    destinations: Collection[str],
    members: bool,
) -> Iterator[Stage]:
    try:
        yield session.atomically(
            lambda: _fill(session, Stage(schema, has_members=members), slicings, destinations)
        )
    finally:
        # After a lost connection, it goes with the run's other leftovers.
        with suppress(Disconnected), session.braked(Brake()):
            drop_schema(session, schema)


def _fill(
    session: Session, stage: Stage, slicings: list[Slicing], destinations: Collection[str]
) -> Stage:
    shared = [s for s in slicings if len(s.calls) > 1 or s.table in destinations]
    looked_up = {name for slicing in slicings if not slicing.is_pure for name in slicing.names}
    present = catalog.snapshot(session, {slicing.table for slicing in shared} | looked_up)
    stage = replace(stage, has_tables=bool(looked_up.intersection(present)))
    session.execute(
        sql.SQL("create schema {0}; grant all on schema {0} to {1}").format(
            sql.Identifier(stage.schema), session.database.role("flow")
        )
    )
    if stage.has_members:
        copy = sql.SQL("create table {0} as table {1}; create index on {0} (dimension, member)")
        session.execute(copy.format(sql.Identifier(stage.schema, MEMBERS), dimensions.MEMBERS))
    project = Workspace.of_project(session)
    for table in looked_up.intersection(present):
        Copier(project, stage.schema, table, project.columns(table), EVERY_ROW).plain(name=table)
    for slicing in shared:
        if slicing.table in present:
            stage.inputs.setdefault(slicing.port, {})[slicing.table] = _stage(
                project, stage, slicing
            )
    return stage


def _stage(project: Workspace, stage: Stage, slicing: Slicing) -> Staged:
    viewed = slicing.is_pure and not may_modify(slicing.plan.macro, slicing.port)
    exact = bool(slicing.parts) and slicing.is_pure and len(slicing.calls) <= FEW_CALLS
    if exact or slicing.common:
        # A condition may fail on rows that no call would have put it to. All rows are copied then.
        with suppress(Problem), project.session.transaction():
            parts, calls = (
                (slicing.parts, slicing.calls) if exact else (slicing.common, _sound(slicing))
            )
            where = any_of(slicing.conditions(parts, project, calls))
            copy = _copy(project, stage, slicing, where)
            total = project.count(sql.SQL("table {}").format(project.table(slicing.table)))
            return Staged(copy, viewed, total, exact)
        project.rolled_back()
    return Staged(_copy(project, stage, slicing, EVERY_ROW), viewed)


def _sound(slicing: Slicing) -> list[int]:
    """One call whose inputs fit, to stand for all."""
    return next(([i] for i in slicing.calls if slicing.plan.call(i).problem is None), [])


def _copy(project: Workspace, stage: Stage, slicing: Slicing, where: sql.Composable) -> Copy:
    columns = project.columns(slicing.table)
    names = {column.name for column in columns}
    taken = {source for source, _ in slicing.binding.renamings}
    opaque = slicing.table in slicing.names or any(map(filters.is_opaque, slicing.parts))
    # Where a column is missing, all are kept, so that the call's error can list them.
    if taken and taken <= names and not opaque:
        columns = [column for column in columns if column.name in taken | slicing.names]
    copier = Copier(project, stage.schema, slicing.table, columns, where)
    if len(slicing.calls) <= FEW_CALLS or not slicing.splits:
        return copier.plain()
    keys = sorted(names & {name for part in slicing.own for name in part.identifiers})
    index = filters.compared_columns(slicing.own, names)
    if not any(map(filters.is_opaque, slicing.parts)) and copier.can_pack(keys, len(slicing.calls)):
        # An array holds at most 1 GB, which values that were stored compressed can pass.
        with suppress(Problem), project.session.transaction():
            return copier.packed(keys, index)
    return copier.plain(index)

"""Making and dropping the table that holds a snapshot's rows. Each gives it a new version."""

import json
from dataclasses import dataclass
from uuid import UUID

from psycopg import errors, sql

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.versions import ABSENT, Write
from macroportal.warehouse.snapshots.records import Cause, Snapshot, reference_of
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import locks
from macroportal.warehouse.tables.built_in import built_in_columns
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.set_aside import STANDS_ALONE
from macroportal.warehouse.tables.workspace import ANALYZE_FROM_ROWS, Workspace

_IS_MOVABLE = """
    select {} and relpersistence = 'p' and relacl is null and not relrowsecurity
        and not exists (select from pg_attribute where attrelid = c.oid and attacl is not null)
        and not exists (select from pg_depend where classid = c.tableoid and objid = c.oid
            and refclassid <> 'pg_namespace'::regclass and refobjid >= 16384)
    from pg_class c where oid = {}::regclass"""


@dataclass(frozen=True)
class NewSnapshot:
    """The caller has reserved its reference."""

    table: str
    name: str
    taken_by: str
    cause: Cause | None = None
    run: UUID | None = None

    @property
    def reference(self) -> str:
        return reference_of(self.table, self.name)

    @property
    def source(self) -> sql.Identifier:
        return sql.Identifier(PROJECT_SCHEMA, self.table)

    @property
    def target(self) -> sql.Identifier:
        return sql.Identifier(PROJECT_SCHEMA, self.reference)


def copy(session: Session, new: NewSnapshot) -> None:
    """Users' role reads the rows, since a view or a cast may run their code. It never owns the
    copy, so that code can attach nothing to it."""
    columns = built_in_columns(session, new.source)
    declared, cells = [], []
    for name, _, held, collation in columns:
        declared.append(sql.Identifier(name) + sql.SQL(f" {held} {collation}"))
        cells.append(sql.Identifier(name) + sql.SQL(f"::{held}"))
    flow = session.database.role("flow")
    session.defer(
        sql.SQL("create table {0} ({1}); grant insert on {0} to {2}").format(
            new.target, comma(declared), flow
        )
    )
    space = Workspace.of_project(session)
    space.note_totals(new.target, space.columns(new.table))
    rows = space.run(
        sql.SQL("{}; insert into {} select {} from {}").format(
            sql.SQL(STORED_ORDER), new.target, comma(cells), new.source
        )
    )
    session.defer(sql.SQL("revoke insert on {} from {}").format(new.target, flow))
    if rows >= ANALYZE_FROM_ROWS:
        session.defer(sql.SQL("analyze {}").format(new.target))
    _enter(session, new, rows, {name: own for name, own, held, _ in columns if own != held})


def move(session: Session, new: NewSnapshot) -> bool:
    """Make the table itself the snapshot, unless it has anything besides rows of built-in types.
    The caller has excluded its readers."""
    if not session.scalar(sql.SQL(_IS_MOVABLE).format(STANDS_ALONE, new.source.as_string())):
        return False
    rows = session.scalar(
        sql.SQL("alter table {} owner to current_user").format(new.source),
        sql.SQL("alter table {} rename to {}").format(new.source, sql.Identifier(new.reference)),
        sql.SQL("select count(*) from {}").format(new.target),
    )
    _enter(session, new, rows, {})
    return True


def drop(session: Session, snapshot: Snapshot, *, wait: bool) -> bool:
    """False while a view or the like depends on it; and without `wait`, while it is being read."""
    if not session.scalar(
        sql.SQL("select true from macroportal.snapshots where id = {} for update").format(
            snapshot.id
        )
    ):
        return True
    if wait:
        locks.exclude_readers(session, [snapshot.reference])
    if not session.succeeds(
        sql.SQL("set local lock_timeout = {}").format(locks.SHORT_WAIT),
        sql.SQL("drop table if exists {}; reset lock_timeout").format(snapshot.identifier),
        unless=(errors.DependentObjectsStillExist, errors.LockNotAvailable),
    ):
        return False
    session.defer(sql.SQL("delete from macroportal.snapshots where id = {}").format(snapshot.id))
    versions.record(session, {Item.table(snapshot.reference): Write(How.DROPPED, ABSENT)})
    return True


def _enter(session: Session, new: NewSnapshot, rows: int, own_types: dict[str, str]) -> None:
    item = Item.table(new.reference)
    named = [new.table, new.name, new.reference, new.cause and new.cause.value]
    values = [*named, new.run, new.taken_by, rows, json.dumps(own_types)]
    session.defer(
        sql.SQL("grant select on {} to {}").format(new.target, session.database.role("flow")),
        sql.SQL(
            """insert into macroportal.snapshots
                (table_name, name, reference, cause, run, taken_by, row_count, own_types, size)
            values ({}, pg_table_size({}))"""
        ).format(comma(map(sql.Literal, values)), new.target.as_string()),
    )
    versions.record(session, {item: Write(How.REPLACED, versions.new_content())})
    session.accesses.snapshots.add(item)

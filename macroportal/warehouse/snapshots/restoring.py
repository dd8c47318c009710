"""Putting a snapshot's rows back in its table."""

from collections.abc import Sequence

from psycopg import sql

from macroportal.messages import Conflict
from macroportal.warehouse.browsing.comparison import Comparison
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.snapshots.automatic import KeepingWorkspace
from macroportal.warehouse.snapshots.records import Snapshot
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.row_sets import RowSet, comma


def restore(space: KeepingWorkspace, snapshots: Sequence[Snapshot]) -> None:
    """Inside `locked.changing`, which gives the tables their new versions."""
    session = space.session
    space.reserve(snapshot.table for snapshot in snapshots)
    views = catalog.views(session)
    for snapshot in snapshots:
        if snapshot.table in views:
            raise Conflict(
                "“%(name)s” is a view, and restoring would lose its query. Delete it first.",
                name=snapshot.table,
            )
        session.execute(sql.SQL("lock table {} in access share mode").format(snapshot.identifier))
        if not records.find(session, snapshot.table, str(snapshot.id)):
            raise Conflict("The snapshot “%(name)s” has just been deleted.", name=snapshot.name)
        session.defer(STORED_ORDER)
        columns = space.columns(snapshot.reference)
        space.replace_table(snapshot.table, _rows(space, snapshot, columns))
        space.note_totals(space.table(snapshot.table), columns)
        _check_refilled(space, snapshot)


def _check_refilled(space: KeepingWorkspace, snapshot: Snapshot) -> None:
    """A table that a view reads keeps its triggers and rules, which may change what is put in."""
    query = sql.SQL("select relhastriggers or relhasrules from pg_class where oid = {}::regclass")
    if space.session.scalar(query.format(space.table(snapshot.table).as_string())):
        kept, now = (RowSet.of_table(space, name) for name in (snapshot.reference, snapshot.table))
        if Comparison(space, kept, now).differences(limit=1):
            raise Conflict(
                "A trigger or a rule on “%(name)s” changes the snapshot’s rows, so nothing was "
                "restored. Drop it first.",
                name=snapshot.table,
            )


def _rows(space: KeepingWorkspace, snapshot: Snapshot, columns: list[Column]) -> sql.Composed:
    """With the types of a script's making that they had, where those still exist."""
    query = sql.SQL("select t from unnest({}::text[]) t where to_regtype(t) is not null")
    own = snapshot.own_types
    present = {name for (name,) in space.session.execute(query.format([*own.values()]))}
    cells = (
        sql.SQL("{0}::{1} as {0}").format(column.identifier, sql.SQL(own[column.name]))
        if own.get(column.name) in present
        else column.identifier
        for column in columns
    )
    return sql.SQL("select {} from {}").format(comma(cells), snapshot.identifier)

"""Keeping a table's state before an upload, an edit or a restore changes it."""

from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.snapshots import records, storing
from macroportal.warehouse.snapshots.records import AUTOMATIC_PREFIX, Cause
from macroportal.warehouse.snapshots.storing import NewSnapshot
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import locks
from macroportal.warehouse.tables.workspace import Workspace

KEPT_PER_TABLE = 5

_SIZE = """
    with recursive parts (part) as (
        select to_regclass({0})::oid
        union select inhrelid from pg_inherits join parts on inhparent = part)
    select relkind = 'v', (select sum(pg_table_size(part)) from parts)
    from pg_class where oid = to_regclass({0})"""


@dataclass(frozen=True)
class Keeping:
    cause: Cause
    by: str
    most_megabytes: int

    def obstacle(self, session: Session, table: str) -> Message | None:
        """Why this table's state cannot be kept."""
        query = sql.SQL(_SIZE).format(sql.Identifier(PROJECT_SCHEMA, table).as_string())
        is_view, size = session.execute(query).fetchone() or (False, 0)
        if is_view:
            return Message("No snapshot of “%(name)s” is kept, since it is a view.", name=table)
        if (size or 0) > self.most_megabytes * 2**20:
            return Message(
                "No snapshot of the earlier rows of “%(name)s” is kept: they take more than "
                "%(most)s MB, the limit for automatic snapshots.",
                name=table,
                most=self.most_megabytes,
            )
        return None


class KeepingWorkspace(Workspace):
    """The project's workspace, where a table that is replaced becomes an automatic snapshot."""

    def __init__(self, session: Session, keeping: Keeping, warnings: list[Message]) -> None:
        super().__init__(session)
        self._keeping = keeping
        # Gains a message for each table whose state was not kept.
        self._warnings = warnings

    def keep(self, table: str) -> None:
        """Call this before changing a table's rows in place, in the same transaction."""
        if self.reserve([table]) and (new := self._next(table)):
            storing.copy(self.session, new)
            self._prune(table)

    def move_in(self, schema: str, spare: str, name: str, *, replacing: bool) -> None:
        if replacing and (new := self._next(name)):
            if storing.move(self.session, new):
                replacing = False
            else:
                storing.copy(self.session, new)
            self._prune(name)
        super().move_in(schema, spare, name, replacing=replacing)

    def _next(self, table: str) -> NewSnapshot | None:
        session, keeping = self.session, self._keeping
        if obstacle := keeping.obstacle(session, table):
            self._warnings.append(obstacle)
            return None
        while True:
            number = session.scalar("select nextval('macroportal.snapshot_numbers')")
            new = NewSnapshot(table, f"{AUTOMATIC_PREFIX}{number}", keeping.by, keeping.cause)
            if not locks.reserve(session, [new.reference]):
                return new

    def _prune(self, table: str) -> None:
        """One that is in use stays until a later time."""
        automatic = [one for one in records.listed(self.session, table) if one.cause]
        for snapshot in automatic[KEPT_PER_TABLE:]:
            storing.drop(self.session, snapshot, wait=False)

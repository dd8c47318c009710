"""The list of a project's snapshots, and their names."""

import re
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from psycopg import sql

from macroportal.messages import LabelledEnum, Problem, translatable
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, PROJECT_SCHEMA, digest

MAX_NAME_LENGTH = 100
AUTOMATIC_PREFIX = "auto-"


class Cause(LabelledEnum):
    UPLOAD = "upload", translatable("before an upload")
    RESTORE = "restore", translatable("before a restore")
    EDIT = "edit", translatable("before an edit")


@dataclass(frozen=True)
class Snapshot:
    id: UUID
    table: str
    name: str
    # The table name by which its rows are read.
    reference: str
    # None unless it is automatic.
    cause: Cause | None
    # The run, where it was taken with that run's other tables.
    run: UUID | None
    taken_by: str
    taken_at: datetime
    row_count: int
    size: int
    own_types: dict[str, str]
    table_exists: bool

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(PROJECT_SCHEMA, self.reference)


def checked_snapshot_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise Problem(
            "A snapshot needs a name of 1 to %(most)s printable characters.", most=MAX_NAME_LENGTH
        )
    if re.fullmatch(rf"{AUTOMATIC_PREFIX}\d+", name):
        raise Problem("Names such as “%(name)s” are for automatic snapshots.", name=name)
    return name


def reference_of(table: str, name: str) -> str:
    """`sales@January`. One that is too long for a table's name is cut, and ends in a hash."""
    whole = f"{table}@{name}"
    if len(whole.encode()) <= MAX_NAME_BYTES:
        return whole
    ending = f"@{digest(whole, 10)}"
    return whole.encode()[: MAX_NAME_BYTES - len(ending)].decode(errors="ignore") + ending


def listed(session: Session, table: str | None = None) -> list[Snapshot]:
    """Those of one table or of all, newest first."""
    return _select(session, sql.SQL("coalesce(table_name = {}, true)").format(table))


def find(session: Session, table: str, id_or_name: str) -> Snapshot | None:
    condition = sql.SQL("table_name = {} and {} in (id::text, name)").format(table, id_or_name)
    found = _select(session, condition)
    return min(found, key=lambda one: str(one.id) != id_or_name, default=None)


def by_reference(session: Session, reference: str) -> Snapshot | None:
    if "@" not in reference:
        return None
    return next(iter(_select(session, sql.SQL("reference = {}").format(reference))), None)


def taken_with(session: Session, snapshot: Snapshot) -> list[Snapshot]:
    """This one, and those of its run's other tables."""
    condition = sql.SQL("id = {} or (run = {} and name = {})")
    found = _select(session, condition.format(snapshot.id, snapshot.run, snapshot.name))
    return sorted(found, key=lambda one: one.table)


def _select(session: Session, condition: sql.Composable) -> list[Snapshot]:
    query = sql.SQL(
        """select id, table_name, name, reference, cause, run, taken_by, taken_at, row_count, size,
            own_types, to_regclass(format('%I.%I', {}, table_name)) is not null
        from macroportal.snapshots where {} order by taken_at desc"""
    ).format(PROJECT_SCHEMA, condition)
    return [
        Snapshot(id, table, name, reference, cause and Cause(cause), *rest)
        for id, table, name, reference, cause, *rest in session.execute(query)
    ]

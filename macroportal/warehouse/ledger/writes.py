"""The log of writes. `versions.record` adds to it, in the transaction that writes."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.versions import Write

KEPT_PER_ITEM = 20


@dataclass(frozen=True, slots=True)
class StepWrite:
    run: UUID
    step: str
    written_at: datetime


@dataclass(frozen=True, slots=True)
class LoggedWrite:
    item: Item
    key: tuple[str, str]
    write: Write
    lineage: UUID | None
    run: UUID | None
    step: str
    version: int
    content: int
    before_version: int
    before_content: int


def last_writes(session: Session, table: str) -> list[StepWrite]:
    """The latest writes of runs to a table, newest first."""
    query = sql.SQL(
        "select run, step, max(written_at) from macroportal.writes where item = {} "
        "and run is not null group by run, step order by 3 desc limit {}"
    ).format(str(Item.table(table)), KEPT_PER_ITEM)
    return [StepWrite(*row) for row in session.execute(query)]


def last_write(session: Session, table: str) -> StepWrite | None:
    """None unless it was a run that wrote the table last."""
    query = sql.SQL(
        "select run, step, written_at from macroportal.writes where item = {} "
        "order by version desc limit 1"
    ).format(str(Item.table(table)))
    return next((StepWrite(*row) for row in session.execute(query) if row[0]), None)


def since_lineage(session: Session, lineage: UUID) -> list[LoggedWrite]:
    """All writes to each item that these tries of a run wrote, from their first one on."""
    source = sql.SQL(
        """join (select item, min(version) as first from macroportal.writes
        where lineage = {} group by 1) own using (item) where version >= first"""
    )
    return _logged(session, source.format(lineage))


def of_runs(session: Session, runs: Collection[UUID]) -> list[LoggedWrite]:
    source = sql.SQL("where record is not null and run = any ({}::uuid[])")
    return _logged(session, source.format(list(runs))) if runs else []


def write_of(data: list[Any]) -> Write:
    how, content, before, tags = data
    return Write(How(how), content, before, tuple(tags))


def _logged(session: Session, source: sql.Composable) -> list[LoggedWrite]:
    query = sql.SQL(
        "select item, lineage, run, step, version, content, before_version, before_content, record "
        "from macroportal.writes {} order by version"
    )
    rows = session.execute(query.format(source))
    return [
        LoggedWrite(Item(item), tuple(record["key"]), write_of(record["write"]), *rest)
        for item, *rest, record in rows
    ]


def prune_writes(session: Session, before: datetime) -> None:
    """Recent ones all stay, for a retry to look at."""
    session.execute(
        sql.SQL(
            """delete from macroportal.writes where written_at < {} and ctid in (select ctid from (
                select ctid, row_number() over (partition by item order by written_at desc)
                from macroportal.writes) ranked where row_number > {})"""
        ).format(before, KEPT_PER_ITEM)
    )

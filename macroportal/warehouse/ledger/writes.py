"""Who wrote each table, document and dimension, recorded in the transaction that writes it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import MAX_NAME_BYTES

KEPT_PER_TABLE = 20


@dataclass(frozen=True, slots=True)
class Write:
    run: UUID
    step: str
    written_at: datetime


def apart_from_tables(name: str) -> str:
    """A document's path or a dimension's name, padded to a length that no table's name has."""
    return name.ljust(MAX_NAME_BYTES + 1)


def is_table(name: str) -> bool:
    return len(name) <= MAX_NAME_BYTES


def last_writes(session: Session, table: str) -> list[Write]:
    """The latest writes to a table, newest first."""
    query = sql.SQL(
        "select run, step, max(written_at) from macroportal.writes where table_name = {} "
        "group by run, step order by 3 desc limit {}"
    ).format(table, KEPT_PER_TABLE)
    return [Write(*row) for row in session.execute(query)]


def overwritten(
    session: Session, tries: list[UUID], rivals: list[UUID], prefix: str, step: str
) -> list[str]:
    """What a step, or one under it, wrote in these tries of a run, and the rivals wrote after it.
    The tries' own steps under the same prefix are no rivals."""
    query = sql.SQL(
        """select table_name from (
            select table_name, max(written_at) as at from macroportal.writes
            where run = any ({tries}::uuid[]) and starts_with(step || '/', {path}) group by 1) own
        where exists (select from macroportal.writes later
            where later.table_name = own.table_name and written_at > at
            and run = any ({rivals}::uuid[])
            and not (run = any ({tries}::uuid[]) and starts_with(step, {prefix})))"""
    ).format(tries=tries, rivals=rivals, prefix=prefix, path=f"{prefix}{step}/")
    return [name for (name,) in session.execute(query)]


def prune_writes(session: Session, before: datetime) -> None:
    """Recent ones all stay, for a retry to look at."""
    session.execute(
        sql.SQL(
            """delete from macroportal.writes where written_at < {} and ctid in (select ctid from (
                select ctid, row_number() over (partition by table_name order by written_at desc)
                from macroportal.writes) ranked where row_number > {})"""
        ).format(before, KEPT_PER_TABLE)
    )

"""Which table a session is waiting for, and who is using it. Another session asks."""

from collections.abc import Collection
from dataclasses import dataclass

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

_BLOCKED = sql.SQL("select pid from pg_stat_activity where wait_event_type = 'Lock'")
# One that waits for a row holds the lock `tuple`.
_WAIT = sql.SQL(
    """with locks as (select * from pg_locks
        where database = (select oid from pg_database where datname = current_database())),
    tables as (select oid, relname::text from pg_class
        where relnamespace = to_regnamespace({schema}))
    select array(select distinct relname from locks join tables on oid = relation
            where pid = {pid} and (not granted or locktype = 'tuple')),
        coalesce(nullif(pg_blocking_pids({pid}), '{{}}'), array(
            select pid from locks join tables on oid = relation
            where granted and pid <> {pid} and relname = any ({wanted}::text[])))"""
)


@dataclass(frozen=True)
class Wait:
    session: Session
    # Empty where it waits for something else, such as another transaction's end.
    tables: list[str]
    # The server's processes that it waits for.
    pids: list[int]


def waits(asking: Session, sessions: Collection[Session]) -> list[Wait]:
    blocked = {pid for (pid,) in asking.execute(_BLOCKED)}
    found = []
    for session in sessions:
        if (wanted := list(session.wanted)) or session.pid in blocked:
            query = _WAIT.format(schema=PROJECT_SCHEMA, pid=session.pid, wanted=wanted)
            [(tables, pids)] = asking.execute(query)
            found += [Wait(session, tables or wanted, pids)] if pids else []
    return found

"""Locks on a project's tables, taken so that writers neither race nor hold up readers."""

import random
from collections.abc import Iterable
from itertools import count

from psycopg import errors, sql

from macroportal.messages import Conflict
from macroportal.warehouse.connection.failures import read_only_snapshot
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

SHORT_WAIT = "100ms"
# Past PostgreSQL's deadlock_timeout, so that two writers who each read the other's target are
# found out, and one of them runs again.
LONG_WAIT = "1300ms"
SHORT_WAITS_PER_LONG = 10
# How long a page that reads waits for a writer.
PATIENCE_SECONDS = 10


def reserve(session: Session, names: Iterable[str]) -> list[str]:
    """Wait for other writers of these names, in one order for all. Returns the names in use.

    A snapshot's is refused.
    """
    ordered = sorted(set(names))
    session.execute(
        sql.SQL(
            "select pg_advisory_xact_lock(hashtextextended(n, 0)) from unnest({}::text[]) n"
        ).format(ordered),
        sql.SQL(
            "select n, exists (select from macroportal.snapshots where reference = n) "
            "from unnest({}::text[]) n where to_regclass(format('%I.%I', {}, n)) is not null"
        ).format(ordered, PROJECT_SCHEMA),
    )
    in_use = dict(session.cursor.fetchall())
    for name, is_snapshot in in_use.items():
        if is_snapshot:
            raise Conflict.of(read_only_snapshot(name).message)
    return list(in_use)


def exclude_readers(session: Session, names: list[str]) -> None:
    """Wait in short tries, since a waiting writer blocks every reader that comes after it."""
    if not names:
        return
    tables = sql.SQL(", ").join(sql.Identifier(PROJECT_SCHEMA, name) for name in names)
    for attempt in count(1):
        wait = SHORT_WAIT if attempt % SHORT_WAITS_PER_LONG else LONG_WAIT
        if session.succeeds(
            sql.SQL("set local lock_timeout = {}").format(wait),
            sql.SQL("lock table {} in access exclusive mode; reset lock_timeout").format(tables),
            unless=(errors.LockNotAvailable,),
        ):
            return
        session.stop.sleep(random.uniform(0.02, 0.15))

"""Locks on a project's tables, taken so that writers neither race nor hold up readers."""

import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from psycopg import errors, sql

from macroportal.messages import Conflict
from macroportal.warehouse.connection.failures import read_only_snapshot
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import catalog

SHORT_WAIT = "100ms"
# Past PostgreSQL's deadlock_timeout, so that two writers who each read the other's target are
# found out, and one of them runs again.
LONG_WAIT = "1300ms"
SHORT_WAITS_PER_LONG = 10

_READERS = sql.SQL(
    """select virtualtransaction from pg_locks
    where granted and pid <> pg_backend_pid() and relation in (
        select to_regclass(format('%I.%I', {}, n)) from unnest({}::text[]) n)
    and database = (select oid from pg_database where datname = current_database())"""
)


def reserve(session: Session, names: Iterable[str]) -> list[str]:
    """Wait for other writers of these names, in one order for all. Returns the names in use.

    A snapshot's is refused.
    """
    ordered = sorted(set(names))
    listed = session.text(sql.Literal(ordered))
    with _waiting_for(session, ordered):
        session.execute(
            *([session.lock_timeout] if session.patience else []),
            f"select pg_advisory_xact_lock(hashtextextended(n, 0)) from unnest({listed}::text[]) n",
            f"select n from unnest({listed}::text[]) n "
            f"where to_regclass('{PROJECT_SCHEMA}.' || quote_ident(n)) is not null",
        )
    in_use = [name for (name,) in session.cursor.fetchall()]
    snapshot = sql.SQL("select true from macroportal.snapshots where reference = {}")
    for name in in_use:
        if "@" in name and session.scalar(snapshot.format(name)):
            raise Conflict.of(read_only_snapshot(name).message)
    return in_use


def exclude_readers(session: Session, names: list[str]) -> None:
    """Wait in short tries, since a waiting writer blocks every reader that comes after it.

    Once the readers that came first have ended, it does block later ones, or they could keep it
    waiting for ever.
    """
    if not names:
        return
    tables = sql.SQL(", ").join(sql.Identifier(PROJECT_SCHEMA, name) for name in names)
    lock = sql.SQL("lock table {} in access exclusive mode; reset lock_timeout").format(tables)
    began = time.monotonic()
    earlier: set[str] | None = None
    with _waiting_for(session, names):
        for attempt in count(1):
            wait = SHORT_WAIT if attempt % SHORT_WAITS_PER_LONG or session.patience else LONG_WAIT
            timeout = sql.SQL("set local lock_timeout = {}").format(wait)
            if session.succeeds(timeout, lock, unless=(errors.LockNotAvailable,)):
                return
            readers = _readers(session, names)
            earlier = readers if earlier is None else earlier & readers
            if not earlier:
                session.execute(session.lock_timeout, lock)
                return
            if 0 < session.patience < time.monotonic() - began:
                raise errors.LockNotAvailable
            session.stop.sleep(random.uniform(0.02, 0.15))


def _readers(session: Session, names: list[str]) -> set[str]:
    """Their transactions. Locking a view also locks what it reads."""
    locked = catalog.under_views(names, catalog.views(session, with_queries=False))
    return {one for (one,) in session.execute(_READERS.format(PROJECT_SCHEMA, list(locked)))}


@contextmanager
def _waiting_for(session: Session, names: list[str]) -> Iterator[None]:
    session.wanted = names
    try:
        yield
    except errors.LockNotAvailable:
        raise Conflict(
            "A run or another request is using “%(name)s”, so nothing was changed. Try again when "
            "it has ended.",
            name="”, “".join(names),
        ) from None
    finally:
        session.wanted = ()

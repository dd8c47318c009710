"""Answers that take a pass over a large table, kept for as long as the table stays as it is."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar, cast

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.database import APPLICATION

T = TypeVar("T")

MOST_ANSWERS = 128
# Versions miss what other programs write, so the statistics count too. A session reports those
# late, but before it leaves, so none may be connected.
_STATE = sql.SQL(
    """select case when relkind = 'r' and not (relhassubclass or relrowsecurity)
        and current_setting('transaction_read_only') = 'on'
        and current_setting('track_counts') = 'on'
        and not exists (select from pg_stat_activity where datname = current_database()
            and usesysid is not null and application_name <> {application})
        and not exists (select from pg_attribute where attrelid = c.oid and atttypid >= 16384)
    then concat_ws(' ', (select max(version) from macroportal.versions where relation = c.oid),
        c.oid, relfilenode, pg_relation_size(c.oid), pg_stat_get_tuples_inserted(c.oid),
        pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid)) end
    from pg_class c where oid = {table}::regclass"""
)

_answers = OrderedDict[tuple[str, str, str], Any]()
_lock = threading.Lock()


def state_of(session: Session, table: sql.Identifier) -> str | None:
    """A text that changes with the table's rows. None where something else can change what they
    show."""
    query = _STATE.format(application=APPLICATION, table=table.as_string())
    # A transaction would otherwise go on seeing the statistics as it first read them.
    state: str | None = session.scalar("select pg_stat_clear_snapshot()", query)
    return state


def remembered(
    session: Session, state: str | None, query: sql.Composable, answer: Callable[[], T]
) -> T:
    """`answer` runs the query, unless this process has run it on the table in this state."""
    if state is None:
        return answer()
    key = session.database.conninfo, state, session.text(query)
    with _lock:
        if key in _answers:
            _answers.move_to_end(key)
            return cast(T, _answers[key])
    found = answer()
    with _lock:
        _answers[key] = found
        if len(_answers) > MOST_ANSWERS:
            _answers.popitem(last=False)
    return found

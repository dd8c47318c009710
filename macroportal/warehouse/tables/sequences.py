"""Undoing what SQL does to a project's sequences, which a rollback by itself leaves done."""

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

# Altering a sequence, even to what it is, gives the transaction a copy of its own.
_ALTERING = sql.SQL(
    """select format('alter sequence if exists %s increment %s', seqrelid::regclass, seqincrement)
    from pg_sequence join pg_class on oid = seqrelid
    where relnamespace = to_regnamespace({}) order by seqrelid"""
).format(PROJECT_SCHEMA)


def hold_sequences(session: Session) -> None:
    """Make the transaction's rollback put them all back, since any SQL may reach any of them.

    It waits for other transactions that have used one, and later ones wait for it.
    """
    if statements := [statement for (statement,) in session.execute(_ALTERING)]:
        session.execute(*statements)

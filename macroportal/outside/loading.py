"""A query's rows, streamed into a new table of the project's database."""

import re

import psycopg
from psycopg import sql

from macroportal.messages import Problem
from macroportal.outside.drivers.base import Result
from macroportal.warehouse.connection.sessions import Session


def load(session: Session, table: sql.Identifier, result: Result) -> int:
    """Returns their number. The table has built-in types alone, so no user's code runs."""
    declared = (sql.Identifier(name) + sql.SQL(f" {kind}") for name, kind in result.columns)
    creation = sql.SQL("create table {} ({})").format(table, sql.SQL(", ").join(declared))
    copying = sql.SQL("copy {} from stdin (format {})").format(table, sql.SQL(result.format))
    cursor = session.execute(creation)
    try:
        with cursor.copy(copying) as copy:
            result.send(copy)
    except psycopg.DataError as error:
        place = re.sub(r"^COPY \w+, ", "", error.diag.context or "")
        raise Problem(
            "The query gives a value that a table cannot hold. Replace it in the query, with "
            "nullif() for instance. %(reason)s",
            reason=place[:500] or str(error),
        ) from None
    return cursor.rowcount

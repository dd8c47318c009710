"""The numbered changes to a project's database. To make one, add the next `NNNN_name.sql` here.

A file runs as the project's login role, in one transaction with its record. In it, `{login}`,
`{flow}` and `{macro}` stand for the project's roles. A released file is never edited.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from macroportal.messages import Conflict

FILES = sorted(Path(__file__).parent.glob("*.sql"))

# Users' SQL cannot name this schema. A lock that is not free soon means another try later.
_RECORD = """
    set local lock_timeout = '10s';
    create table if not exists macroportal.migrations (
        number integer primary key, applied_at timestamptz not null default now());
    insert into macroportal.migrations values ({})
"""


def latest() -> int:
    return len(FILES)


def version(connection: psycopg.Connection[Any]) -> int:
    """The first migration leaves no record."""
    [(table,)] = connection.execute("select to_regclass('macroportal.migrations')")
    if table is None:
        return 1
    [(number,)] = connection.execute("select max(number) from macroportal.migrations")
    return int(number)


def apply(
    connection: psycopg.Connection[Any], roles: Mapping[str, sql.Identifier], *, after: int
) -> None:
    _refuse_newer(after)
    for number, file in enumerate(FILES[after:], after + 1):
        script = file.read_text(encoding="utf-8")
        for name, role in roles.items():
            script = script.replace(f"{{{name}}}", role.as_string())
        with connection.transaction():
            if number > 1:
                connection.execute(sql.SQL(_RECORD).format(number))
            connection.execute(script)


def require_latest(connection: psycopg.Connection[Any]) -> None:
    found = version(connection)
    _refuse_newer(found)
    if found < latest():
        raise Conflict(
            "This project's database has not been upgraded yet. Try again in a minute; if it "
            "goes on, ask an administrator to read the log."
        )


def _refuse_newer(found: int) -> None:
    if found > latest():
        raise Conflict(
            "This project's database was upgraded by a newer macroportal. Ask an administrator "
            "to install that version."
        )

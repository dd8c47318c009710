"""What a PostgreSQL server must offer to hold the application or projects."""

import psycopg
from psycopg import sql

from macroportal.launcher.binaries import OLDEST_VERSION
from macroportal.messages import Problem


def check_server(connection: psycopg.Connection) -> None:
    version = connection.info.server_version // 10_000
    if version < OLDEST_VERSION:
        raise Problem(
            "This is PostgreSQL %(version)s. Use %(oldest)s or later.",
            version=version,
            oldest=OLDEST_VERSION,
        )
    [(may_create,)] = connection.execute(
        "select rolsuper or rolcreatedb and rolcreaterole from pg_roles"
        " where rolname = current_user"
    )
    if not may_create:
        raise Problem(
            "This role cannot create projects’ databases and roles. Have it changed with: "
            "ALTER ROLE %(role)s CREATEDB CREATEROLE",
            role=sql.Identifier(connection.info.user).as_string(),
        )


def reason_of(error: Exception) -> str:
    """The line of a driver's error that says what went wrong."""
    return str(error).partition("\n")[0].removeprefix("connection failed: ")

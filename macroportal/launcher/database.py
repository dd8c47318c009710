"""Getting the application's database ready for a command, whether it is embedded or not."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from psycopg import sql

from macroportal.launcher.binaries import OLDEST_VERSION
from macroportal.launcher.errors import LaunchError
from macroportal.launcher.postgres import EmbeddedPostgres

SETUP_LOCK = int.from_bytes(b"set up")


@contextmanager
def running_database() -> Iterator[EmbeddedPostgres | None]:
    embedded = EmbeddedPostgres(settings.MACROPORTAL_HOME) if settings.EMBEDDED_DATABASE else None
    with embedded.running() if embedded else nullcontext():
        _check_server()
        try:
            yield embedded
        finally:
            connections.close_all()


@contextmanager
def setup_turn() -> Iterator[psycopg.Connection]:
    """Commands that start together, on any host, set the database up one after another."""
    with _connect() as turn:
        turn.execute("SELECT pg_advisory_lock(%s)", [SETUP_LOCK])
        yield turn


def migrate() -> None:
    with setup_turn() as turn:
        # This only warns when the role does not own the database.
        turn.execute(
            sql.SQL("REVOKE CONNECT ON DATABASE {} FROM PUBLIC").format(
                sql.Identifier(turn.info.dbname)
            )
        )
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            try:
                call_command("migrate", interactive=False, verbosity=0)
            except DatabaseError as error:
                raise LaunchError(f"Cannot migrate the database: {_one_line(error)}") from error


def _connect() -> psycopg.Connection:
    try:
        return psycopg.connect(
            settings.MACROPORTAL_DATABASE_URL, autocommit=True, connect_timeout=10
        )
    except psycopg.Error as error:
        advice = "" if settings.EMBEDDED_DATABASE else " Check MACROPORTAL_DATABASE_URL."
        raise LaunchError(f"Cannot reach the database: {_one_line(error)}.{advice}") from error


def _check_server() -> None:
    with _connect() as server:
        version = server.info.server_version // 10_000
        if version < OLDEST_VERSION:
            raise LaunchError(
                f"The database is PostgreSQL {version}. Use {OLDEST_VERSION} or later."
            )
        rights = server.execute(
            "SELECT rolsuper OR rolcreatedb AND rolcreaterole FROM pg_roles"
            " WHERE rolname = current_user"
        )
        if rights.fetchone() != (True,):
            role = sql.Identifier(server.info.user).as_string()
            raise LaunchError(
                f"The role {role} cannot create projects' databases and roles. "
                f"Have an administrator run: ALTER ROLE {role} CREATEDB CREATEROLE"
            )


def _one_line(error: Exception) -> str:
    return str(error).partition("\n")[0].removeprefix("connection failed: ")

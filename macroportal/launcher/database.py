"""Getting the application's database ready for a command, whether it is embedded or not."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from macroportal.launcher.errors import LaunchError
from macroportal.launcher.postgres import EmbeddedPostgres
from macroportal.launcher.requirements import check_server, reason_of
from macroportal.messages import Problem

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


def unknown_migrations(applied: Iterable[tuple[str, str]]) -> list[str]:
    """Those that only a newer release has."""
    ours = MigrationLoader(None).disk_migrations
    replaced = (key for migration in ours.values() for key in migration.replaces)
    return sorted(f"{app}.{name}" for app, name in set(applied).difference(ours, replaced))


def refuse_newer_database() -> None:
    if unknown := unknown_migrations(MigrationRecorder(connection).applied_migrations()):
        raise LaunchError(
            f"The database was upgraded by a newer macroportal (migration {unknown[0]}). Install "
            "that version, or restore an earlier backup into a new home. Nothing was changed."
        )


def migrate() -> None:
    with setup_turn() as turn:
        refuse_newer_database()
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
                raise LaunchError(f"Cannot migrate the database: {reason_of(error)}") from error


def _connect() -> psycopg.Connection:
    try:
        return psycopg.connect(
            settings.MACROPORTAL_DATABASE_URL, autocommit=True, connect_timeout=10
        )
    except psycopg.Error as error:
        advice = "" if settings.EMBEDDED_DATABASE else " Check MACROPORTAL_DATABASE_URL."
        if settings.EMBEDDED_DATABASE and "ICU is not supported" in str(error):
            advice = (
                " Its data folder was made by a PostgreSQL that sorts text with ICU, which these "
                "programs lack. Install that PostgreSQL again, or set MACROPORTAL_POSTGRES to the "
                "folder of its programs."
            )
        raise LaunchError(f"Cannot reach the database: {reason_of(error)}.{advice}") from error


def _check_server() -> None:
    with _connect() as server:
        try:
            check_server(server)
        except Problem as problem:
            raise LaunchError(f"Cannot use the database. {problem}") from None

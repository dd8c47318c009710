"""A project's database, through pg_dump and pg_restore.

Both connect as the project's login role, so that a function written by a user, which a check or
an index runs while its table is loaded, never has more rights than that.
"""

import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from macroportal.launcher.binaries import client_program
from macroportal.launcher.errors import LaunchError
from macroportal.warehouse.database import ProjectDatabase
from macroportal.warehouse.sql.names import KEPT_SCHEMA
from runs.services.backup import rights
from runs.services.backup.archive import Dump

TRIES = 4
LOCK_PATIENCE_SECONDS = 3600
# pg_restore 17 and later say this to any server, and an older one does not know it.
HARMLESS = "Command was: SET transaction_timeout = 0;"

UNLOCKED_TABLES = """
    select pg_export_snapshot(), array(
        select format('%%I.%%I', nspname, relname)
        from pg_class c join pg_namespace n on n.oid = relnamespace
        where relkind in ('r', 'p') and nspname !~ %s and c.oid not in (
            select relation from pg_locks where pid = pg_backend_pid() and relation is not null))
"""


def save(database: ProjectDatabase, file: IO[bytes]) -> Dump:
    """Write the database as it is at one moment."""
    with database.connect() as connection:
        program = _program("pg_dump", connection)
    for attempt in range(1, TRIES):
        # A run that drops a view or a function meanwhile makes pg_dump fail.
        with suppress(LaunchError, psycopg.Error):
            return _save(program, database, file)
        time.sleep(attempt)
    return _save(program, database, file)


def load(database: ProjectDatabase, dump: Dump, file: IO[bytes]) -> list[str]:
    """Fill an empty database. Returns what went wrong, having done all the rest."""
    with database.connect() as connection:
        program = _program("pg_restore", connection, dump.program_version)
        finished = _run(program, database, connection, "--no-owner", "--no-privileges", stdin=file)
        ignored = re.search(r"errors ignored on restore: (\d+)\s*$", finished.stderr)
        if finished.returncode and not ignored:
            raise LaunchError(finished.stderr.strip())
        reports = finished.stderr[: ignored.start() if ignored else 0].split("pg_restore: error: ")
        failures = [report.strip() for report in reports[1:] if HARMLESS not in report]
        failures += rights.apply(connection, database, dump)
        # A dump holds no statistics, and without them the first runs would be planned blindly.
        with suppress(psycopg.Error):
            connection.execute("analyze")
    return failures


def _save(program: Path, database: ProjectDatabase, file: IO[bytes]) -> Dump:
    file.seek(0)
    file.truncate()
    with database.connect() as holder, database.connect() as reader:
        snapshot = _locked_snapshot(holder)
        reader.execute("begin isolation level repeatable read read only")
        reader.execute(sql.SQL("set transaction snapshot {}").format(snapshot))
        owners = rights.read(reader, database, rights.OWNERS)
        grants = rights.read(reader, database, rights.GRANTS)
        finished = _run(
            program,
            database,
            holder,
            *("--format=custom", "--compress=0", "--no-privileges", f"--snapshot={snapshot}"),
            "--exclude-schema=macro(run|wait|stage)_*",
            f"--exclude-schema={KEPT_SCHEMA}",
            # It may queue behind a writer that waits for the holder, which waits for it.
            "--lock-wait-timeout=5s",
            stdout=file,
        )
    if finished.returncode:
        raise LaunchError(finished.stderr.strip())
    version = subprocess.check_output([program, "--version"], text=True)
    return Dump(program_version=int(re.findall(r"\d+", version)[0]), owners=owners, grants=grants)


def _locked_snapshot(connection: psycopg.Connection[Any]) -> str:
    """A snapshot whose tables were all locked before it was taken.

    pg_dump alone takes its snapshot first. A table that a run replaces before the lock would then
    be dumped with no rows, and no error.
    """
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        # Shorter than deadlock_timeout, so that it is never the run that gives way.
        connection.execute("begin; set local lock_timeout = '500ms'")
        with suppress(errors.UndefinedTable, errors.LockNotAvailable, errors.DeadlockDetected):
            while time.monotonic() < deadline:
                [(snapshot, tables)] = connection.execute(UNLOCKED_TABLES, [rights.UNSAVED_SCHEMAS])
                if not tables:
                    return str(snapshot)
                names = sql.SQL(", ").join(map(sql.SQL, tables))
                connection.execute(sql.SQL("lock table {} in access share mode").format(names))
        connection.execute("rollback")
    raise TimeoutError("a run has kept one of its tables locked for an hour")


def _run(
    program: Path,
    database: ProjectDatabase,
    like: psycopg.Connection[Any],
    *arguments: str,
    **streams: Any,
) -> "subprocess.CompletedProcess[str]":
    """It must use TLS if the connection `like` does. Left to itself, it would go on without."""
    options: dict[str, Any] = conninfo_to_dict(database.conninfo)
    if like.pgconn.ssl_in_use:
        mode = next(option.val for option in like.pgconn.info if option.keyword == b"sslmode")
        options["sslmode"] = mode.decode() if mode and mode.startswith(b"verify") else "require"
    # Other users of the machine can read a command line.
    secret = {"PGPASSWORD": options.pop("password")}
    return subprocess.run(
        [program, "--no-password", f"--dbname={make_conninfo(**options)}", *arguments],
        env=os.environ | secret | {"LC_ALL": "C"},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        **streams,
    )


def _program(name: str, connection: psycopg.Connection[Any], least_version: int = 0) -> Path:
    version = max(least_version, connection.info.server_version // 10_000)
    return client_program(name, version, tls=connection.pgconn.ssl_in_use)

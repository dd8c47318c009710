"""A project's database and its three roles.

The login role is the boundary around the project. Users' SQL runs below it, through functions
that belong to the `flow` role (the project's tables) or the `macro` role (one scratch schema).
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from macroportal.warehouse import migrations

Role: TypeAlias = Literal["flow", "macro"]

# By this name, our own sessions are told from those of other programs.
APPLICATION = "macroportal"
_SETTINGS = {
    "search_path": "pg_catalog",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": r"read\ committed",
    "DateStyle": "ISO,YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "client_min_messages": "error",
    "jit": "off",
    "work_mem": "32MB",
    # Without this, the query of a killed worker runs on to its end.
    "client_connection_check_interval": "250",
}

# Each request needs its project's, and reading a URL takes longer than a small query.
_conninfo = lru_cache(maxsize=256)(make_conninfo)


def new_key() -> str:
    """Random, so that it says nothing to other projects and clashes with no other installation."""
    return secrets.token_hex(8)


@dataclass(frozen=True)
class ProjectDatabase:
    server_url: str
    key: str
    password: str
    time_zone: str = "UTC"

    @property
    def name(self) -> str:
        """The name of the database and of its login role."""
        return f"mp_{self.key}"

    def role(self, role: Role) -> sql.Identifier:
        return sql.Identifier(f"{self.name}_{role}")

    @cached_property
    def conninfo(self) -> str:
        settings = _SETTINGS | {"TimeZone": self.time_zone}
        return _conninfo(
            self.server_url,
            dbname=self.name,
            user=self.name,
            password=self.password,
            client_encoding="UTF8",
            connect_timeout=10,
            options=" ".join(f"-c {name}={value}" for name, value in settings.items()),
        )

    def connect(self) -> psycopg.Connection[Any]:
        # Users' SQL could replace a prepared statement, which would then run as the login role.
        return psycopg.connect(
            self.conninfo, autocommit=True, prepare_threshold=None, application_name=APPLICATION
        )

    def create(self) -> None:
        try:
            self.create_empty()
            with self.connect() as connection:
                migrations.apply(connection, self._roles, after=0)
        except psycopg.Error:
            self.drop()
            raise

    def migrate(self, connection: psycopg.Connection[Any]) -> None:
        migrations.apply(connection, self._roles, after=migrations.version(connection))

    def create_empty(self) -> None:
        """The roles, and a database with nothing in it, as a restore needs them."""
        with psycopg.connect(self.server_url, autocommit=True) as server:
            # Hashed here, so that the password never reaches the server's log.
            verifier = server.pgconn.encrypt_password(
                self.password.encode(), self.name.encode(), b"scram-sha-256"
            )
            server.execute(
                self._named(
                    """create role {login} login password {verifier};
                    create role {flow}; create role {macro};
                    grant {flow}, {macro} to {login}; grant {login} to current_user""",
                    verifier=sql.Literal(verifier.decode()),
                )
            )
            # Nobody may hold a connection from the moment before the privileges are narrowed.
            for statement in (
                "create database {login} owner {login} template template0 encoding 'UTF8' "
                "allow_connections false",
                "revoke all on database {login} from public",
                "alter database {login} allow_connections true",
            ):
                server.execute(self._named(statement))

    def drop(self) -> None:
        with psycopg.connect(self.server_url, autocommit=True) as server:
            # WITH (FORCE) is refused to all but superusers while autovacuum is at work. So the
            # project's own sessions are ended here, and a plain drop ends autovacuum by itself.
            with suppress(psycopg.errors.UndefinedObject):
                server.execute(self._named("alter role {login} nologin"))
            try:
                ending = "select pg_terminate_backend(pid) from pg_stat_activity where usename = %s"
                server.execute(ending, [self.name])
                server.execute(self._named("drop database if exists {login}"))
            except psycopg.Error:
                server.execute(self._named("alter role {login} login"))
                raise
            server.execute(self._named("drop role if exists {flow}, {macro}, {login}"))

    def size(self) -> int:
        """Bytes on disk."""
        with self.connect() as connection:
            [(size,)] = connection.execute("select pg_database_size(current_database())")
        return int(size)

    @property
    def _roles(self) -> dict[str, sql.Identifier]:
        login = sql.Identifier(self.name)
        return {"login": login, "flow": self.role("flow"), "macro": self.role("macro")}

    def _named(self, statement: str, **more: sql.Composable) -> sql.Composed:
        return sql.SQL(statement).format(**self._roles, **more)

"""The PostgreSQL servers that hold projects' databases."""

import psycopg
from psycopg.conninfo import conninfo_to_dict

from macroportal.launcher.binaries import OLDEST_VERSION
from macroportal.messages import Conflict, Message, Problem
from macroportal.projects import audit
from macroportal.projects.access import Actor, require_administrator
from macroportal.projects.models import Server
from macroportal.web.errors import at_field

CONNECT_SECONDS = 5


def save_server(user: Actor, server: Server) -> None:
    require_administrator(user)
    stored = Server.objects.filter(pk=server.pk).first()
    # A server that is down can still be closed to new projects.
    if server.takes_projects or not stored or stored.url != server.url:
        with at_field("url"):
            _check(server)
    server.save()
    audit.record(user, server, audit.CHANGE if stored else audit.ADDITION, server.address)


def delete_server(user: Actor, server: Server) -> None:
    require_administrator(user)
    if server.projects.exists():
        raise Conflict("“%(name)s” still holds projects. Delete them first.", name=server.name)
    audit.record(user, server, audit.DELETION)
    server.delete()


def _check(server: Server) -> None:
    with _connect(server.url) as connection:
        version = connection.info.server_version // 10_000
        [(role, may_create, databases)] = connection.execute(
            "select quote_ident(rolname), rolsuper or rolcreatedb and rolcreaterole,"
            " array(select datname::text from pg_database)"
            " from pg_roles where rolname = current_user"
        )
    if version < OLDEST_VERSION:
        raise Problem(
            "This is PostgreSQL %(version)s. Use %(oldest)s or later.",
            version=version,
            oldest=OLDEST_VERSION,
        )
    if not may_create:
        raise Problem(
            "This role cannot create projects’ databases and roles. Have it changed with: "
            "ALTER ROLE %(role)s CREATEDB CREATEROLE",
            role=role,
        )
    for project in server.projects.all() if server.pk else ():
        if project.database.name not in databases:
            raise Problem(
                "The database of the project “%(name)s” is not at this address. Move it first.",
                name=project.name,
            )


def _connect(url: str) -> psycopg.Connection:
    try:
        parts = conninfo_to_dict(url)
    except psycopg.Error:
        # Its message may quote the password.
        parts = {}
    if not (parts.get("host") and parts.get("dbname")):
        raise Problem("Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    try:
        return psycopg.connect(url, autocommit=True, connect_timeout=CONNECT_SECONDS)
    except (psycopg.Error, UnicodeError) as error:
        reason = str(error).partition("\n")[0].removeprefix("connection failed: ")
        message = Message("The server cannot be reached: %(reason)s", reason=reason)
        raise Problem.of(message) from None

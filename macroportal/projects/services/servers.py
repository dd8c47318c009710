"""The PostgreSQL servers that hold projects' databases."""

import psycopg
from psycopg.conninfo import conninfo_to_dict

from macroportal.launcher.requirements import check_server, reason_of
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
        check_server(connection)
        databases = {name for (name,) in connection.execute("select datname from pg_database")}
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
        # The error is not shown, since it may quote the password.
        parts = {}
    if not (parts.get("host") and parts.get("dbname")):
        raise Problem("Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    try:
        return psycopg.connect(url, autocommit=True, connect_timeout=CONNECT_SECONDS)
    except (psycopg.Error, UnicodeError) as error:
        message = Message("The server cannot be reached: %(reason)s", reason=reason_of(error))
        raise Problem.of(message) from None

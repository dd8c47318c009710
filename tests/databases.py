"""Databases and roles that last as long as a test or a session."""

import secrets
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

ROLES_HELD = """
    WITH RECURSIVE held AS (
        SELECT oid FROM pg_roles WHERE rolname = current_user
        UNION SELECT roleid FROM pg_auth_members JOIN held ON member = held.oid
    )
    SELECT rolname FROM pg_roles JOIN held USING (oid) WHERE starts_with(rolname, 'mp_')
"""


def random_name():
    return f"mp_{secrets.token_hex(8)}"


def changed_url(url, **changes):
    options = conninfo_to_dict(url) | changes
    return f"postgresql:///{quote(options.pop('dbname'))}?{urlencode(options, quote_via=quote)}"


def execute(connection, statement, *names):
    connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))


@contextmanager
def scratch_database(url):
    """Yield the URL of an empty database."""
    name = random_name()
    with psycopg.connect(url, autocommit=True) as server:
        execute(server, "CREATE DATABASE {} TEMPLATE template0 ENCODING 'UTF8'", name)
    try:
        yield changed_url(url, dbname=name)
    finally:
        with psycopg.connect(url, autocommit=True) as server:
            # Not WITH (FORCE): that is refused while autovacuum, another user, is at work there.
            end_sessions(server, name)
            execute(server, "DROP DATABASE IF EXISTS {}", name)


def end_sessions(server, database):
    """Ask the other sessions to end, and return how many there still were."""
    return server.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE datname = %s AND pg_has_role(usesysid, 'USAGE') AND pid <> pg_backend_pid()",
        [database],
    ).rowcount


def drop_schemas(connection):
    """Leave an empty `public` alone."""
    own = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'"
    for (name,) in connection.execute(own).fetchall():
        execute(connection, "DROP SCHEMA {} CASCADE", name)
    connection.execute("CREATE SCHEMA public")


@contextmanager
def session_role(url):
    """Yield a URL with a new role, so that all that it makes can be told apart and dropped."""
    role, password = random_name(), secrets.token_hex(16)
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(
            sql.SQL("CREATE ROLE {} LOGIN CREATEDB CREATEROLE PASSWORD {}").format(
                sql.Identifier(role), password
            )
        )
        execute(server, "GRANT {} TO CURRENT_USER", role)
        execute(server, "CREATE DATABASE {} OWNER {}", role, role)
    own_url = changed_url(url, user=role, password=password, dbname=role)
    try:
        yield own_url
    finally:
        with psycopg.connect(own_url, autocommit=True) as server:
            roles = [name for (name,) in server.execute(ROLES_HELD)]
            databases = server.execute(
                "SELECT datname FROM pg_database"
                " WHERE pg_get_userbyid(datdba) = ANY(%s) AND datname <> current_database()",
                [roles],
            )
            for (database,) in databases.fetchall():
                end_sessions(server, database)
                execute(server, "DROP DATABASE {}", database)
            for name in set(roles) - {role}:
                execute(server, "DROP ROLE {}", name)
        with psycopg.connect(url, autocommit=True) as server:
            end_sessions(server, role)
            execute(server, "DROP DATABASE {}", role)
            execute(server, "DROP ROLE {}", role)


def leftovers(url, project):
    """The databases and roles of a project that are still on the server."""
    names = "select datname from pg_database union all select rolname from pg_roles"
    with psycopg.connect(url) as server:
        return [name for (name,) in server.execute(names) if project.key in name]


def sleepers(url):
    """How many of the server's queries are in pg_sleep."""
    with psycopg.connect(url) as server:
        return server.execute("select from pg_stat_activity where wait_event = 'PgSleep'").rowcount

"""Real outside databases, each with a table `gl` and an account that could also write."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from macroportal.outside.address import Address
from tests.databases import execute, random_name, scratch_database
from tests.programs import missing
from tests.server import free_port, wait_until

MARIADB = Path("/usr/sbin/mariadbd")
# All that a URL, a page or a driver might stumble over. MARK survives any escaping.
MARK = "Zq7hidden"
PASSWORD = f"p@ss/é€'#?&+ {MARK}"
GL = [
    "create table gl (account integer, region varchar(9), period date, amount numeric(12, 2))",
    """insert into gl values (4000, 'N', '2026-01-31', 10.50), (4000, 'S', '2026-01-31', 20),
        (5000, 'N', '2026-02-28', 0.01)""",
]


@dataclass(frozen=True)
class Outside:
    address: Address
    # A connection of the tests' own.
    connection: object
    # Finds the sessions whose query holds a text, and ends one.
    sessions_query: str
    ending: str

    @property
    def is_postgres(self):
        return self.address.scheme == "postgresql"

    @property
    def url(self):
        return self.url_with()

    def url_with(self, **changes):
        address = replace(self.address, **changes)
        return address.url.replace("@", f":{quote(address.password, safe='')}@", 1)

    def sql(self, statement, *values):
        with self.connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall()) if cursor.description else None

    def sessions(self, text):
        return [number for (number,) in self.sql(self.sessions_query, text)]

    def end_session(self, number):
        self.sql(self.ending, number)


@contextmanager
def postgres(server_url):
    role = random_name()
    with psycopg.connect(server_url, autocommit=True) as server:
        creation = "create role {0} login password {1}; grant {0} to current_user"
        server.execute(sql.SQL(creation).format(sql.Identifier(role), PASSWORD))
    with scratch_database(server_url) as url, psycopg.connect(url, autocommit=True) as connection:
        execute(connection, "grant all on schema public to {0}; set role {0}", role)
        parts = conninfo_to_dict(url)
        place = {key: parts[key] for key in ("host", "port") if key in parts}
        outside = Outside(
            Address("postgresql", role, "", None, parts["dbname"], place, PASSWORD),
            connection,
            """select pid from pg_stat_activity
            where query like 'copy %%' and strpos(query, %s) > 0 and state = 'active'""",
            "select pg_terminate_backend(%s)",
        )
        for statement in GL:
            outside.sql(statement)
        yield outside
    with psycopg.connect(server_url, autocommit=True) as server:
        execute(server, "drop role {}", role)


@contextmanager
def mariadb():
    if not MARIADB.exists():
        missing("This needs Debian's MariaDB.")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder, port, secret = Path(name), free_port(), secrets.token_hex(8)
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        installing = [shutil.which("mariadb-install-db"), *common, "--skip-test-db"]
        subprocess.run(installing, check=True, capture_output=True)
        quoted = PASSWORD.replace("'", "''")
        (folder / "setup.sql").write_text(
            f"""set names utf8mb4; create database erp character set utf8mb4;
            grant all on *.* to reader@'127.0.0.1' identified by '{quoted}';
            grant all on *.* to tester@'127.0.0.1' identified by '{secret}';
            """.replace("; ", ";\n")
        )
        settings = [
            *("--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"),
            *(f"--pid-file={folder}/pid", f"--init-file={folder}/setup.sql", "--skip-name-resolve"),
            "--default-time-zone=+05:00",
        ]

        def connected():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(pymysql.OperationalError):
                account = {"user": "tester", "password": secret, "database": "erp"}
                return pymysql.connect(host="127.0.0.1", port=port, autocommit=True, **account)

        with (
            (folder / "log").open("w") as log,
            subprocess.Popen([MARIADB, *common, *settings], stderr=log) as process,
        ):
            try:
                outside = Outside(
                    Address("mariadb", "reader", "127.0.0.1", port, "erp", {}, PASSWORD),
                    wait_until(connected),
                    """select id from information_schema.processlist
                    where user = 'reader' and instr(info, %s) and info not like '%%limit 0'""",
                    "kill %s",
                )
                for statement in GL:
                    outside.sql(statement)
                yield outside
            finally:
                process.kill()

"""An external PostgreSQL that offers TLS, and would also take connections in clear."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg import pq

from macroportal.launcher.binaries import WHEEL_FOLDER
from tests.databases import changed_url, scratch_database
from tests.fixtures import SALES, Remote, fan_out, total_macro
from tests.integration.certificates import self_signed
from tests.programs import missing
from tests.server import Server, free_port, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def external():
    """Its address, which leaves TLS to libpq's default, and its folder."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
    if programs is None:
        missing("This needs Debian's PostgreSQL.")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder, port, user = Path(name), free_port(), "postgres" if os.geteuid() == 0 else None
        certificate, key = self_signed(folder)
        for path in (folder, certificate, key) if user else ():
            shutil.chown(path, user)
        (folder / "password").write_text("secret")
        initdb = ["--no-sync", "--auth=scram-sha-256", "--pwfile=password", "-U", "root", "data"]
        subprocess.run([programs.with_name("initdb"), *initdb], cwd=folder, user=user, check=True)
        settings = [
            *("--listen_addresses=127.0.0.1", f"--port={port}", "--unix_socket_directories="),
            *("--ssl=on", f"--ssl_cert_file={certificate}", f"--ssl_key_file={key}"),
            *("--log_connections=on", "--lc_messages=C", "--fsync=off"),
        ]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [programs, "-D", "data", *settings], cwd=folder, user=user, stderr=log
            ) as process,
        ):
            try:
                url = f"postgresql://root:secret@127.0.0.1:{port}/postgres"
                wait_until(lambda: pq.PGconn.ping(url.encode()) == pq.Ping.OK)
                with psycopg.connect(url, autocommit=True) as server:
                    server.execute("create role app login createdb createrole password 'secret'")
                yield changed_url(url, user="app"), folder
            finally:
                process.terminate()


def test_runs_backups_and_restores_never_go_in_clear(external, tmp_path):
    url, folder = external
    verified = changed_url(url, sslmode="verify-full", sslrootcert=str(folder / "server.crt"))
    file = tmp_path / "backup.zip"

    def installation(name, database):
        env = {"MACROPORTAL_DATABASE_URL": database, "MACROPORTAL_POSTGRES": ""}
        return Server(tmp_path / name, workers=1, env=env)

    with scratch_database(url) as first, installation("first", first) as server:
        token = server.token("admin")
        remote = Remote(server.api(token))
        remote.sql(SALES)
        remote.put(total_macro())
        remote.run(fan_out())
        # The bundled programs have no TLS, under their own name or any other.
        (tmp_path / "renamed").mkdir()
        (tmp_path / "renamed" / "pg_dump").symlink_to(WHEEL_FOLDER / "pg_dump")
        for programs, said in (("wheel", "uses TLS"), (str(tmp_path / "renamed"), "SSL support")):
            refused = server.command("backup", file, env={"MACROPORTAL_POSTGRES": programs})
            assert (refused.returncode, said in refused.stderr, file.exists()) == (1, True, False)
        server.command("backup", file, check=True)
    with scratch_database(verified) as second, installation("second", second) as server:
        refused = server.command("restore", file, env={"MACROPORTAL_POSTGRES": "wheel"})
        assert "uses TLS" in refused.stderr
        server.command("restore", file, check=True)
        remote.api = server.api(token)
        assert sorted(row["total"] for row in remote.rows("results")) == [5, 7, 30]

    connections = re.findall(r"connection authorized: .*", (folder / "log").read_text())
    assert [line for line in connections if "SSL enabled" not in line] == []
    assert {"pg_dump", "pg_restore"} <= set(re.findall(r"application_name=(\w+)", str(connections)))

import os
import pwd
import stat
import subprocess
import tempfile
import traceback
from pathlib import Path

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from macroportal.launcher.binaries import (
    WHEEL_FOLDER,
    client_program,
    reachable_by_others,
    server_binaries,
)
from macroportal.launcher.environment import django_database
from macroportal.launcher.errors import LaunchError
from macroportal.launcher.postgres import EmbeddedPostgres
from tests.databases import changed_url

pytestmark = pytest.mark.slow


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()


def test_the_wheels_server_runs_privately_in_an_awkward_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_POSTGRES", "wheel")
    tmp_path.chmod(0o700)
    postgres = EmbeddedPostgres(tmp_path / ("l'été, 100% " * 10), durable=False)
    with postgres.running():
        assert ask(
            postgres.url,
            "SELECT current_setting('server_version_num')::int / 10000, upper('é'),"
            " current_setting('listen_addresses'), rolsuper, rolcreatedb, rolcreaterole"
            " FROM pg_roles WHERE rolname = user",
        ) == (18, "É", "", False, True, True)
        for intruder in ({"password": "wrong"}, {"user": "postgres"}):
            with pytest.raises(psycopg.OperationalError, match="authentication failed"):
                ask(changed_url(postgres.url, **intruder), "SELECT 1")
        assert client_program("pg_dump", 18) == WHEEL_FOLDER / "pg_dump"

        with EmbeddedPostgres(postgres.home).running():
            pass
        assert ask(postgres.url, "SELECT 'still running'") == ("still running",)
    assert not (postgres.data / "postmaster.pid").exists()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700

    monkeypatch.delenv("MACROPORTAL_POSTGRES")
    with postgres.running():
        assert ask(postgres.url, "SHOW server_version")[0].startswith("18")
    Path(conninfo_to_dict(postgres.url)["host"]).unlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="The other tests already run as an ordinary user.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_server_runs_for_an_ordinary_user(monkeypatch):
    monkeypatch.setenv("MACROPORTAL_POSTGRES", str(reachable_by_others(server_binaries()).folder))
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        # A fork, since that user may not be able to read this Python.
        if (child := os.fork()) == 0:
            try:
                os.setgid(nobody.pw_gid)
                os.setuid(nobody.pw_uid)
                postgres = EmbeddedPostgres(Path(home), durable=False)
                with postgres.running():
                    assert ask(postgres.url, "SELECT user") == ("macroportal",)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert Path(home, "postgres", "PG_VERSION").stat().st_uid == nobody.pw_uid


def test_missing_programs_are_named_with_the_way_out(tmp_path, monkeypatch):
    with pytest.raises(LaunchError, match=r"needs PostgreSQL 99.*MACROPORTAL_POSTGRES"):
        server_binaries(99)
    with pytest.raises(LaunchError, match="pg_dump 99 or later"):
        client_program("pg_dump", 99)
    monkeypatch.setenv("MACROPORTAL_POSTGRES", str(tmp_path))
    with pytest.raises(LaunchError, match="15 or later"):
        server_binaries()


def test_the_dump_program_can_read_the_server(postgres_url):
    (version,) = ask(postgres_url, "SELECT current_setting('server_version_num')::int / 10000")
    dump = [client_program("pg_dump", version), "--schema-only", postgres_url]
    assert "dump complete" in subprocess.check_output(dump, text=True)


words = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Z"]), min_size=1)


@given(name=words, password=words)
def test_a_database_url_keeps_any_name_and_password(name, password):
    conninfo = make_conninfo(dbname=name, password=password, sslmode="require")
    for address in (conninfo, changed_url(conninfo)):
        found = django_database(address)
        assert (found["NAME"], found["PASSWORD"]) == (name, password)
        assert found["OPTIONS"]["sslmode"] == "require"

import os
import re
import signal
import socket
import stat

import httpx
import psutil
import psycopg
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.server import Server, free_port, wait_until

pytestmark = pytest.mark.slow


def healthy(server):
    try:
        return httpx.get(f"{server.url}/healthz", trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def offspring(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def child(server, word):
    children = psutil.Process(server.process.pid).children()
    return next((each for each in alive(children) if word in " ".join(each.cmdline())), None)


def admin_password_hash(server):
    with psycopg.connect(server.database_url) as connection:
        return connection.execute("SELECT password FROM auth_user").fetchone()[0]


def error_line(finished):
    assert finished.returncode == 1
    (line,) = finished.stderr.splitlines()
    return line


def test_an_installation_survives_crashes_and_stops_cleanly(tmp_path):
    server = Server(tmp_path / "home", workers=1)
    with server:
        assert healthy(server)
        (password,) = re.findall(r"password: (\S+)", server.log)
        assert stat.S_IMODE((server.home / "secret_key").stat().st_mode) == 0o600
        with psycopg.connect(server.database_url) as connection:
            assert connection.execute(
                "SELECT has_database_privilege('public', current_database(), 'CONNECT'),"
                " current_setting('fsync')"
            ).fetchone() == (False, "on")

        stranger = server.command("worker", env={"MACROPORTAL_SECRET_KEY": "another"})
        assert "MACROPORTAL_SECRET_KEY" in error_line(stranger)

        postmaster = int((server.home / "postgres" / "postmaster.pid").read_text().split()[0])
        cluster, web = child(server, "macroportal cluster"), child(server, "gunicorn")
        doomed = [cluster, web, *cluster.children(), *web.children(), psutil.Process(postmaster)]
        for pid in (cluster.pid, web.pid, postmaster):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not alive(doomed))
        wait_until(lambda: healthy(server))

        orphans = offspring(server)
        server.process.kill()
        wait_until(lambda: {each.name() for each in alive(orphans)} <= {"postgres"})

    with server:
        assert healthy(server)
        assert "password" not in server.log
        assert PBKDF2PasswordHasher().verify(password, admin_password_hash(server))
        processes = offspring(server) + orphans
        assert server.stop() == 0
    wait_until(lambda: not alive(processes))
    assert "Traceback" not in server.log


def test_users_can_be_added_before_the_first_start(tmp_path):
    server = Server(tmp_path)
    assert len(server.user("analyst").token.split()) == 1
    assert not (tmp_path / "postgres" / "postmaster.pid").exists()


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = error_line(Server(tmp_path).command("serve", "--port", port))
    assert f"Port {port} is already in use" in line


def test_an_unreachable_database_gets_one_line_without_its_password(tmp_path):
    url = f"postgresql://close:hush@/close?host={tmp_path}"
    server = Server(tmp_path, env={"MACROPORTAL_DATABASE_URL": url})
    line = error_line(server.command("serve", "--port", free_port()))
    assert "Cannot reach the database" in line
    assert "hush" not in line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MACROPORTAL_DATABASE_URL", "mysql://close"),
        ("MACROPORTAL_PUBLIC_URL", "close.example.com"),
        ("MACROPORTAL_RUN_RETENTION_DAYS", "0"),
        ("MACROPORTAL_TIME_ZONE", "Europe"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, name, value):
    assert name in error_line(Server(tmp_path).command("help", env={name: value}))


def test_a_public_url_passes_the_deployment_checks_with_no_database(tmp_path):
    server = Server(tmp_path, env={"MACROPORTAL_PUBLIC_URL": "https://close.example.com"})
    finished = server.command("check", "--deploy", "--tag=security", "--fail-level=WARNING")
    assert finished.returncode == 0, finished.stderr
    assert not (tmp_path / "postgres").exists()


def test_the_documented_production_settings_pass_every_deployment_check(server):
    public = {"MACROPORTAL_PUBLIC_URL": "https://close.example.com"}
    finished = server.command("check", "--deploy", "--fail-level=WARNING", env=public, check=True)
    assert "no issues" in finished.stdout

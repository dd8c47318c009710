"""A real `macroportal serve`, with real workers, in a subprocess."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from macroportal.launcher.postgres import EmbeddedPostgres
from tests.databases import scratch_database

COMMAND = [sys.executable, "-m", "macroportal"]


@dataclass(frozen=True)
class Account:
    name: str
    password: str
    token: str


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90, pause=0.05):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(pause)
    return value


class Server:
    """It has its own embedded PostgreSQL unless `env` holds MACROPORTAL_DATABASE_URL."""

    def __init__(self, home, workers=2, demo=False, env=None, program=COMMAND):
        self.program = program
        self.home = Path(home)
        self.workers = workers
        self.demo = demo
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name == "MACROPORTAL_POSTGRES" or not name.startswith(("MACROPORTAL_", "DJANGO_"))
        }
        self.env |= {"MACROPORTAL_HOME": str(home), "MACROPORTAL_WEB_PROCESSES": "1", **(env or {})}
        # An installation keeps its bytecode. Without it, each process starts half as fast.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self._log = self.home / "serve.log"
        self._clients = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    @property
    def log(self):
        """All that the latest start has printed."""
        return self._log.read_text()

    @property
    def database_url(self):
        return self.env.get("MACROPORTAL_DATABASE_URL") or EmbeddedPostgres(self.home).url

    def start(self):
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        arguments = ["serve", f"--port={self.port}", f"--workers={self.workers}"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.program, *arguments, *(["--demo"] if self.demo else [])],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(lambda: self.url in self.log or self.process.poll() is not None)
        finally:
            if self.url not in self.log:
                self.stop()
                raise AssertionError(f"The server did not start:\n{self.log}")
        return self

    def stop(self):
        """Send SIGTERM and return the exit code."""
        while self._clients:
            self._clients.pop().close()
        self.process.terminate()
        return self.process.wait(90)

    def worker_processes(self):
        """The cluster's children, among the processes that this server started."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "cluster" in process.cmdline() and "cluster" in process.parent().cmdline():
                    found.append(process)
        return found

    def command(self, *arguments, env=None, check=False):
        """Run a command on this installation and return the CompletedProcess."""
        finished = subprocess.run(
            [*self.program, *map(str, arguments)],
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not (check and finished.returncode), finished.stdout + finished.stderr
        return finished

    def user(self, name, admin=False):
        password = secrets.token_urlsafe(16)
        flags = ["--admin"] if admin else []
        self.command("adduser", name, *flags, env={"MACROPORTAL_PASSWORD": password}, check=True)
        return Account(name, password, self.token(name))

    def token(self, name):
        return self.command("token", name, check=True).stdout.strip()

    def api(self, token):
        client = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )
        self._clients.append(client)
        return client


@contextmanager
def new_server(postgres_url, home):
    """With an empty database of its own."""
    with (
        scratch_database(postgres_url) as url,
        Server(home, env={"MACROPORTAL_DATABASE_URL": url}) as started,
    ):
        yield started

"""The embedded PostgreSQL server of one home folder.

Commands share it through three file locks, which the kernel frees even if their holder is killed.
The first is held while starting or stopping the server. The second is shared by the commands that
use it. The third is on the data folder: the server's processes inherit it, so it shows whether any
of them is alive.
"""

import fcntl
import hashlib
import os
import pwd
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from psycopg import pq, sql

from macroportal.launcher.binaries import Binaries, reachable_by_others, server_binaries
from macroportal.launcher.disk import free_megabytes
from macroportal.launcher.errors import LaunchError
from macroportal.launcher.home import stored_secret
from macroportal.launcher.tuning import server_options

NAME = "macroportal"
LONGEST_SOCKET_FOLDER = 85
START_SECONDS = 600
STOP_SECONDS = 60
# Two files of the write-ahead log.
FULL_MB = 32
LOG_BYTES = 10_000_000
# The first that the build supports is used. ICU sorts accents properly. The builtin locale only
# converts their case.
LOCALES = (
    ["--locale-provider=icu", "--icu-locale=en-US"],
    ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"],
)


class EmbeddedPostgres:
    def __init__(self, home: Path, *, durable: bool = True) -> None:
        self.home = home
        self.data = home / "postgres"
        self.log = home / "postgres.log"
        self.durable = durable
        self._password = stored_secret(home / "database_password")
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        host = quote(str(self._socket_folder), safe="")
        return f"postgresql://{NAME}:{self._password}@/{NAME}?host={host}&port=5432"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start the server if needed. The last command that uses it stops it."""
        with (self.home / "postgres.users.lock").open("a") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                self.start()
                yield
            finally:
                with self._turn():
                    fcntl.flock(users, fcntl.LOCK_UN)
                    if _try_lock(users.fileno()):
                        self._stop()

    def start(self) -> None:
        """Return once the server accepts connections."""
        with self._turn():
            if not self.data.exists():
                self._create()
            self._link_socket_folder()
            deadline = time.monotonic() + START_SECONDS
            spawned = False
            while (ping := pq.PGconn.ping(self.url.encode())) != pq.Ping.OK:
                if ping == pq.Ping.NO_RESPONSE and not self._has_processes():
                    if spawned:
                        raise self._failure("did not start")
                    self._spawn()
                    spawned = True
                if time.monotonic() > deadline:
                    raise self._failure("does not answer")
                time.sleep(0.03)

    @property
    def _socket_folder(self) -> Path:
        # A socket's path is limited to about 100 bytes, and libpq splits hosts at commas.
        path = os.fsencode(self.data)
        if len(path) <= LONGEST_SOCKET_FOLDER and b"," not in path:
            return self.data
        return Path(f"/tmp/macroportal-{os.geteuid()}", hashlib.sha256(path).hexdigest()[:16])

    def _link_socket_folder(self) -> None:
        link = self._socket_folder
        if link == self.data:
            return
        link.parent.mkdir(mode=0o700, exist_ok=True)
        status = link.parent.lstat()
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise LaunchError(
                f"{link.parent} is open to another user. Remove it, or shorten MACROPORTAL_HOME."
            )
        with suppress(FileExistsError):
            link.symlink_to(self.data)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with (self.home / "postgres.turn.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield

    def _has_processes(self) -> bool:
        if self._process:
            self._process.poll()
        if not self.data.exists():
            return False
        with _opened(self.data) as descriptor:
            return not _try_lock(descriptor)

    def _create(self) -> None:
        """Build the data folder under another name, so that a crash leaves no partial one."""
        binaries = _runnable(server_binaries())
        draft = self.home / "postgres.new"
        # The superuser gets no password, so nobody can sign in as it.
        initdb = ["--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C"]
        if not self.durable:
            initdb.append("--no-sync")
        for locale in LOCALES:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            if self._run(binaries, draft, "initdb", [*initdb, *locale]):
                break
        else:
            raise self._failure("could not be created")
        (draft / "pg_hba.conf").write_text("local all all scram-sha-256\n")
        script = sql.SQL(
            "CREATE ROLE {name} LOGIN CREATEDB CREATEROLE PASSWORD {password}\n"
            "CREATE DATABASE {name} OWNER {name}\n"
            "REVOKE CONNECT ON DATABASE postgres FROM PUBLIC\n"
            "REVOKE CONNECT ON DATABASE template1 FROM PUBLIC\n"
            "GRANT CONNECT ON DATABASE postgres TO {name}\n"
        ).format(name=sql.Identifier(NAME), password=self._password)
        single = ["--single", "-c", "exit_on_error=on", "-c", "log_min_error_statement=panic"]
        if not self._run(binaries, draft, "postgres", [*single, "postgres"], script.as_bytes()):
            raise self._failure("could not be created")
        draft.rename(self.data)

    def _run(
        self, binaries: Binaries, data: Path, program: str, arguments: list[str], stdin: bytes = b""
    ) -> bool:
        with _opened(data) as descriptor, self.log.open("ab") as log:
            finished = subprocess.run(
                [binaries.folder / program, *arguments],
                input=stdin,
                stdout=subprocess.DEVNULL,
                stderr=log,
                **_process_options(data, descriptor),
            )
        return finished.returncode == 0

    def _spawn(self) -> None:
        binaries = _runnable(server_binaries(int((self.data / "PG_VERSION").read_text())))
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            self.log.replace(self.log.with_suffix(".log.old"))
        with _opened(self.data) as descriptor, self.log.open("ab") as log:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # No server is alive, but the process number in these files may have been reused.
            for stale in ("postmaster.pid", ".s.PGSQL.5432.lock"):
                (self.data / stale).unlink(missing_ok=True)
            self._process = subprocess.Popen(
                [binaries.folder / "postgres", *server_options(self.data, durable=self.durable)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **_process_options(self.data, descriptor),
            )

    def _stop(self) -> None:
        for request in (signal.SIGINT, signal.SIGQUIT):
            deadline = time.monotonic() + STOP_SECONDS
            while self._has_processes() and time.monotonic() < deadline:
                with suppress(FileNotFoundError, ProcessLookupError, IndexError):
                    os.kill(int((self.data / "postmaster.pid").read_text().split()[0]), request)
                time.sleep(0.05)
        if self._process:
            self._process.wait()

    def _failure(self, what: str) -> LaunchError:
        lines = self.log.read_text(errors="replace").splitlines()[-10:] if self.log.exists() else []
        errors = [line for line in lines if re.search("FATAL|PANIC|error", line)] or lines or [""]
        # On a full disk it cannot write the cause to its log.
        if (free := free_megabytes(self.data if self.data.exists() else self.home)) < FULL_MB:
            errors = [f"its disk is full, with {free} MB free. Make room on it."]
        return LaunchError(f"The embedded PostgreSQL {what} (see {self.log}): {errors[-1]}")


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _runnable(binaries: Binaries) -> Binaries:
    return reachable_by_others(binaries) if os.geteuid() == 0 else binaries


def _process_options(data: Path, descriptor: int) -> dict[str, Any]:
    variables = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC", "PGDATA": str(data)}
    options = {"cwd": "/", "env": variables, "pass_fds": [descriptor]}
    if os.geteuid() != 0:
        return options
    # PostgreSQL refuses to run as root, and its user may lack rights on the data folder's parents.
    # An inherited descriptor needs none.
    variables["PGDATA"] = f"/proc/self/fd/{descriptor}"
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    if data.stat().st_uid != user.pw_uid:
        for path in (*data.rglob("*"), data):
            os.lchown(path, user.pw_uid, user.pw_gid)
    return {**options, "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

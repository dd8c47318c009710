"""A project on a running server, reached both through the API and straight through psycopg."""

import time
from contextlib import contextmanager, suppress
from statistics import quantiles

import httpx
import psutil
import psycopg

from macroportal.warehouse.database import ProjectDatabase
from tests.fixtures import Remote


class Bench(Remote):
    def __init__(self, server, account):
        super().__init__(server.api(account.token), "Benchmark")
        self.server = server
        self.account = account
        with psycopg.connect(server.database_url) as connection:
            found = connection.execute(
                "select key, password from projects_project where slug = %s", [self.slug]
            )
            self.database = ProjectDatabase(server.database_url, *found.fetchone())

    @contextmanager
    def connect(self):
        """With the same role and settings as the product's own connections."""
        with self.database.connect() as connection:
            connection.execute("set search_path = public")
            yield connection

    def execute(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def settle(self):
        """So that no contestant pays for the writes that came before it."""
        self.execute("vacuum analyze")
        time.sleep(1)

    def timed_run(self, name):
        """Seconds from the request to the finished state."""
        seconds, run = timed(lambda: self.wait(self.start(name)))
        assert run["state"] == "succeeded", run["error"]
        return seconds

    def worker_megabytes(self):
        """The most memory that any worker has held since the server started."""
        peaks = []
        for process in self.server.worker_processes():
            with open(f"/proc/{process.pid}/status") as status:
                peaks += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
        return max(peaks) / 1024

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.api.delete(self.base)


def signed_in(server, account):
    """A client for the pages."""
    client = httpx.Client(base_url=server.url, timeout=60, trust_env=False, follow_redirects=True)
    client.get("/sign-in/")
    form = {"username": account.name, "password": account.password}
    client.post("/sign-in/", data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    assert "sessionid" in client.cookies
    return client


def p95_milliseconds(seconds):
    return 1000 * quantiles(seconds, n=20, method="inclusive")[-1]


def timed(action):
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def cost(parent, action):
    """The seconds that pass, and those that a process and its descendants work."""

    def worked():
        seconds = 0
        for process in [*parent.children(recursive=True), parent]:
            # One that has ended counts in its parent's figure.
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    before = worked()
    return timed(action)[0], worked() - before


def report(name, figure, target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"| {name} | {figure} | {target} | {verdict} |", flush=True)

"""Twenty users who start runs and browse at once, first alone and then on a server under strain,
and a short run beside a long fan-out."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median

from tests.benchmarks import close
from tests.benchmarks.bench import p95_milliseconds, report, signed_in, timed
from tests.benchmarks.fan_outs import load_small_call
from tests.fixtures import SALES, Remote, fan_out, query, script, total_macro
from tests.server import wait_until
from tests.slow_clients import send, stalled_download

USERS = 20
SECONDS = 120
# Between two clicks of one user.
PAUSE_SECONDS = 0.5
STRAIN_SECONDS = 30
STALLED = 10
ABANDONED = 100
# How many times that many requests are sent and abandoned.
WAVES = 3


def measure(new_bench, rounds):
    seconds = short_beside_long(new_bench)
    figure = f"median {1000 * median(seconds):.0f} ms, at most {1000 * max(seconds):.0f} ms"
    report("One small call during a fan-out of 10,000", figure)
    with new_bench() as bench, members(bench) as users:
        with working(users, SECONDS):
            pass
        _report_users(f"{USERS} users for {SECONDS} s", users)
        _under_strain(bench, users)


@contextmanager
def members(bench):
    bench.sql(SALES)
    scaled = "select {region} as region, sum(amount) * {factor} as total from sales"
    macro = total_macro(query("sum", "result", scaled))
    macro["ports"].append(
        {"name": "factor", "direction": "input", "kind": "scalar", "type": "integer"}
    )
    bench.put(macro)
    with ThreadPoolExecutor(2) as pool:
        accounts = list(pool.map(bench.server.user, (f"user-{n}" for n in range(USERS))))
    users = [_User(bench, account) for account in accounts]
    yield users
    for user in users:
        user.browser.close()


@contextmanager
def working(users, seconds):
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(USERS) as pool:
        for user in users:
            pool.submit(user.work_until, end)
        yield


def _under_strain(bench, users):
    """Every worker is held by one project's runs, which read the table that is to be deleted."""
    bench.sql(
        """create table big as select n, repeat('x', 1000) from generate_series(1, 20000) n;
        create table held as select 1; create view slow as select 1 from pg_sleep(3600)"""
    )
    server, token, base = bench.server, bench.account.token, bench.base
    names = [f"long-{number}" for number in range(server.workers + WAVES)]
    for name in names:
        bench.put({"name": name, "steps": [script("wait", "select pg_sleep(3600) from held")]})
    runs = [bench.start(name) for name in names]
    busy = "select pid from pg_stat_activity where usename = user and wait_event = 'PgSleep'"
    wait_until(lambda: len(bench.execute(busy)) == server.workers)
    health, stops, uploads = [], [], []
    with ExitStack() as downloads:
        for _ in range(STALLED):
            path = f"{base}tables/big/download/"
            downloads.enter_context(stalled_download(server, token, path))
        with working(users, STRAIN_SECONDS):
            for run in runs[:WAVES]:
                with ExitStack() as abandoned:
                    for _ in range(ABANDONED // 2):
                        for method, path in (("GET", "slow/rows/"), ("DELETE", "held/")):
                            client = send(server, token, method, f"{base}tables/{path}")
                            abandoned.enter_context(client)
                    health.append(_answered(bench.api.get, f"{server.url}/healthz"))
                    seconds, upload = timed(lambda: bench.upload("small", b"a,b\n1,2\n"))
                    assert upload["state"] == "succeeded", upload["error"]
                    uploads.append(seconds)
                # The next long run takes the place of the one that is stopped.
                stops.append(_answered(bench.api.post, f"runs/{run['id']}/stop/"))
                for _ in range(STRAIN_SECONDS // WAVES):
                    health.append(_answered(bench.api.get, f"{server.url}/healthz"))
                    time.sleep(0.8)
            for run in runs[WAVES:]:
                stops.append(_answered(bench.api.post, f"runs/{run['id']}/stop/"))
    strain = (
        f"{STALLED} stalled downloads, {WAVES} × {ABANDONED} abandoned requests, no free worker"
    )
    _report_users(f"The same users beside {strain}", users)
    pages = [each for user in users for each in user.page_seconds]
    for name, seconds, most in [
        ("a page", pages, 1),
        ("`/healthz`", health, 1),
        ("Stop", stops, 1),
        ("a small upload, to its end", uploads, 5),
    ]:
        figure = f"median {1000 * median(seconds):.0f} ms, at most {1000 * max(seconds):.0f} ms"
        report(f"Under that strain, {name}", figure, f"{most} s", max(seconds) <= most)


def _answered(request, path):
    seconds, answer = timed(lambda: request(path))
    answer.raise_for_status()
    return seconds


def _report_users(name, users):
    seconds = [each for user in users for each in user.page_seconds]
    runs, faults = sum(user.runs for user in users), [f for user in users for f in user.faults]
    figure = (
        f"{runs:,} runs, {len(seconds):,} pages at p95 {p95_milliseconds(seconds):.0f} ms, "
        f"{len(faults)} errors or wrong figures"
    )
    report(name, figure, "none", not faults)
    for fault in faults[:5]:
        print(fault)


class _User(Remote):
    """A member of the shared project, with a workflow and a destination of their own."""

    def __init__(self, bench, account):
        bench.ok(bench.api.put(f"{bench.base}members/{account.name}/", json={"role": "editor"}))
        self.api, self.base, self.name = bench.server.api(account.token), bench.base, account.name
        self.browser = signed_in(bench.server, account)
        step = fan_out(self.name)
        step["inputs"]["factor"] = {"value": "{factor}"}
        self.put({"name": self.name, "steps": [step]})

    def work_until(self, end):
        self.runs, self.page_seconds, self.faults = 0, [], []
        while time.monotonic() < end:
            self.runs += 1
            try:
                self._close_and_look(self.runs)
            except Exception as fault:
                self.faults.append(repr(fault))

    def _close_and_look(self, factor):
        run = self.start(self.name, variables={"factor": factor})
        for page in (f"runs/{run['id']}/", "workflows/", "runs/", "tables/"):
            self._visit(page)
        assert self.wait(run)["state"] == "succeeded"
        self._visit(f"tables/{self.name}/rows/")
        totals = [row["total"] for row in self.rows(self.name)]
        assert totals == [30 * factor, 5 * factor, 7 * factor], totals

    def _visit(self, page):
        seconds, answer = timed(lambda: self.browser.get(f"/{self.base}{page}"))
        answer.raise_for_status()
        self.page_seconds.append(seconds)
        time.sleep(PAUSE_SECONDS)


def short_beside_long(new_bench):
    """The seconds of each small call."""
    with new_bench() as long, new_bench() as short:
        close.load(long, close.MANY_MORE)
        load_small_call(short)
        run = long.start("main")
        seconds = []
        for _ in range(8):
            # Long enough for the idle workers to join the fan-out again.
            time.sleep(2)
            seconds.append(short.timed_run("main"))
        long.ok(long.api.post(f"runs/{run['id']}/stop/"))
        long.wait(run)
    return seconds

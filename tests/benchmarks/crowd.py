"""Twenty users who start runs and browse at once, and a short run beside a long fan-out."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from tests.benchmarks import close
from tests.benchmarks.bench import p95_milliseconds, report, signed_in, timed
from tests.fixtures import SALES, Remote, call, fan_out, query, total_macro

USERS = 20
SECONDS = 120
# Between two clicks of one user.
PAUSE_SECONDS = 0.5


def measure(new_bench, rounds):
    _short_beside_long(new_bench)
    with new_bench() as bench:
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
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor(USERS) as pool:
            list(pool.map(lambda user: user.work_until(end), users))
    seconds = [each for user in users for each in user.page_seconds]
    runs, faults = sum(user.runs for user in users), [f for user in users for f in user.faults]
    figure = (
        f"{runs:,} runs, {len(seconds):,} pages at p95 {p95_milliseconds(seconds):.0f} ms, "
        f"{len(faults)} errors or wrong figures"
    )
    report(f"{USERS} users for {SECONDS} s", figure, "none", not faults)
    for fault in faults[:5]:
        print(fault)


class _User(Remote):
    """A member of the shared project, with a workflow and a destination of their own."""

    def __init__(self, bench, account):
        bench.ok(bench.api.put(f"{bench.base}members/{account.name}/", json={"role": "editor"}))
        self.api, self.base, self.name = bench.server.api(account.token), bench.base, account.name
        self.browser = signed_in(bench.server, account)
        self.runs, self.page_seconds, self.faults = 0, [], []
        step = fan_out(self.name)
        step["inputs"]["factor"] = {"value": "{factor}"}
        self.put({"name": self.name, "steps": [step]})

    def work_until(self, end):
        with closing(self.browser):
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


def _short_beside_long(new_bench):
    with new_bench() as long, new_bench() as short:
        close.load(long, close.Shape(100_000, regions=1000, months=10))
        short.sql(SALES)
        short.put(total_macro())
        short.put({"name": "main", "steps": [call()]})
        run = long.start("main")
        seconds = []
        for _ in range(8):
            # Long enough for the idle workers to join the fan-out again.
            time.sleep(2)
            seconds.append(short.timed_run("main"))
        long.ok(long.api.post(f"runs/{run['id']}/stop/"))
        long.wait(run)
    figure = f"median {1000 * median(seconds):.0f} ms, at most {1000 * max(seconds):.0f} ms"
    report("One small call during a fan-out of 10,000", figure)

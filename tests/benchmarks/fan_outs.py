"""The fan-out's targets: against the plain script, as the input grows, and for one small call."""

import time
from dataclasses import replace
from statistics import median

from tests.benchmarks import close
from tests.benchmarks.bench import report, timed
from tests.fixtures import SALES, call, total_macro
from tests.server import wait_until

SMALL_CALLS = 60
NO_SQL_WITHIN = 1.25


def targets(new_bench, rounds):
    for name, shape, times in (
        ("wide: 240 calls, 2.4 M rows", close.WIDE, 10),
        ("many: 1,000 calls, 100,000 rows", close.MANY, 5),
        ("many, stacked", replace(close.MANY, stacked=True), 8),
        ("heavy: 4 calls, 2.4 M rows", close.HEAVY, 1.5),
    ):
        with new_bench() as bench:
            ours, clicked, theirs = map(median, close.race(bench, shape, rounds))
            limit = median(close.by_hand(bench) for _ in range(rounds))
        figure = f"{ours:.2f} s; script {theirs:.2f} s; {theirs / ours:.1f} times as fast"
        report(name, f"{figure}; one query {limit:.2f} s", f"{times} times", theirs / ours >= times)
        report(
            "The same with no SQL",
            f"{clicked:.2f} s; {theirs / clicked:.1f} times as fast as the script; "
            f"{clicked / ours:.2f} times the SQL steps' time",
            f"{NO_SQL_WITHIN} times",
            clicked / ours <= NO_SQL_WITHIN,
        )


def shapes(new_bench, rounds):
    for name, shape in close.OTHER_SHAPES.items():
        with new_bench() as bench:
            ours, clicked, theirs = map(median, close.race(bench, shape, rounds))
        figure = f"{ours:.2f} s; no SQL {clicked:.2f} s; script {theirs:.2f} s"
        report(name, f"{figure}; {theirs / ours:.1f} times as fast", "no slower", ours <= theirs)


def growth(new_bench, rounds):
    for name, small, large in (
        ("10 times the calls (1,000 to 10,000)", close.MANY, close.MANY_MORE),
        ("10 times the rows (240,000 to 2.4 M)", close.WIDE_SMALL, close.WIDE),
    ):
        seconds = []
        for shape in (small, large):
            with new_bench() as bench:
                close.load(bench, shape)
                bench.settle()
                seconds.append(bench.timed_run("main"))
                peak = bench.worker_megabytes()
        ratio = seconds[1] / seconds[0]
        report(
            name,
            f"{seconds[0]:.1f} s to {seconds[1]:.1f} s; {ratio:.1f} times",
            "12 times",
            ratio <= 12,
        )
    report("A worker's peak memory in fan-outs", f"{peak:.0f} MB", "300 MB", peak < 300)


def long_driver(new_bench, rounds):
    with new_bench() as bench:
        close.load(bench, close.LONG_DRIVER)
        [(calls,)] = bench.execute("select count(*) from driver")
        bench.settle()
        began, run = time.perf_counter(), bench.start("main")

        def has(test, part=""):
            time.sleep(0.2)
            return test(bench.ok(bench.api.get(f"runs/{run['id']}/{part}")))

        first, _ = timed(lambda: wait_until(lambda: has(lambda a: a["results"], "calls/"), 600))
        wait_until(lambda: has(lambda answer: answer["ended_at"]), 1200)
        each = 1000 * (time.perf_counter() - began - first) / calls
        assert bench.wait(run)["state"] == "succeeded"
        figure = f"{first:.1f} s to the first call, then {each:.1f} ms each"
        peak = f"a worker's peak {bench.worker_megabytes():.0f} MB"
        report(f"A driver of {calls:,} rows", f"{figure}; {peak}", "1 s", first <= 1)


def load_small_call(bench):
    bench.sql(SALES)
    bench.put(total_macro())
    bench.put({"name": "main", "steps": [call()]})


def latency(new_bench, rounds):
    with new_bench() as bench:
        load_small_call(bench)
        milliseconds = 1000 * median(bench.timed_run("main") for _ in range(SMALL_CALLS))
        assert bench.rows("one") == [{"region": "N", "total": 30}]
    report(
        "One small call, request to finished",
        f"median {milliseconds:.0f} ms",
        "100 ms",
        milliseconds < 100,
    )

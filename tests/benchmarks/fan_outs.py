"""The fan-out's targets: against the plain script, as the input grows, and for one small call."""

from dataclasses import replace
from statistics import median

from tests.benchmarks import close
from tests.benchmarks.bench import report
from tests.fixtures import SALES, call, total_macro

SMALL_CALLS = 60


def targets(new_bench, rounds):
    for name, shape, times in (
        ("wide: 240 calls, 2.4 M rows", close.WIDE, 3),
        ("many: 1,000 calls, 100,000 rows", close.MANY, 2),
        ("heavy: 4 calls, 2.4 M rows", close.HEAVY, 1),
    ):
        _against_script(new_bench, name, shape, times, rounds)


def shapes(new_bench, rounds):
    for name, shape in close.OTHER_SHAPES.items():
        _against_script(new_bench, name, shape, 1, rounds)


def _against_script(new_bench, name, shape, times, rounds):
    with new_bench() as bench:
        ours, theirs = map(median, close.race(bench, shape, rounds))
    figure = f"{ours:.2f} s; script {theirs:.2f} s; {theirs / ours:.2f} times as fast"
    report(name, figure, f"{times} times" if times > 1 else "no slower", theirs / ours >= times)


def growth(new_bench, rounds):
    for name, small, large in (
        ("10 times the calls (1,000 to 10,000)", close.MANY, replace(close.MANY, regions=1000)),
        ("10 times the rows (240,000 to 2.4 M)", replace(close.WIDE, rows=240_000), close.WIDE),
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


def latency(new_bench, rounds):
    with new_bench() as bench:
        bench.sql(SALES)
        bench.put(total_macro())
        bench.put({"name": "main", "steps": [call()]})
        milliseconds = 1000 * median(bench.timed_run("main") for _ in range(SMALL_CALLS))
        assert bench.rows("one") == [{"region": "N", "total": 30}]
    report(
        "One small call, request to finished",
        f"median {milliseconds:.0f} ms",
        "100 ms",
        milliseconds < 100,
    )

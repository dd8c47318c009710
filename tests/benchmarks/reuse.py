"""Run what changed, and a retry, beside the full run of the same close."""

from dataclasses import replace

from tests.benchmarks import close
from tests.benchmarks.bench import report, timed

ONE_SLICE = "region = 'R0001' and month = '2026-03-01'"


def measure(new_bench, rounds):
    for name, shape in (
        ("wide", close.WIDE),
        ("many, stacked", replace(close.MANY, stacked=True)),
        ("wide, 30 steps, 6 M rows", replace(close.WIDE, rows=6_000_000, steps=close.LONG_STEPS)),
    ):
        with new_bench() as bench:
            close.load(bench, shape)
            bench.settle()
            full = bench.timed_run("main")
            _changed(bench, f"{name}: nothing changed", full, calls=0)
            bench.sql(f"update sales set price = price + 1 where {ONE_SLICE}")
            _changed(bench, f"{name}: one slice changed", full, calls=1)
            command = ("run", bench.slug, "main", "--changed-only")
            seconds, _ = timed(lambda command=command: bench.server.command(*command, check=True))
            report(f"{name}: nothing changed, by the command", f"{seconds:.2f} s")
            _retry(bench, name, shape.steps)


def _changed(bench, name, full, calls):
    bench.settle()
    seconds, run = timed(lambda: bench.wait(bench.start("main", changed_only=True)))
    assert (run["state"], len(bench.calls(run))) == ("succeeded", calls)
    report(name, f"{seconds:.2f} s; full run {full:.2f} s; 1/{full / seconds:.1f} of that")


def _retry(bench, name, steps):
    macro = bench.ok(bench.api.get(f"{bench.base}workflows/close/"))
    check = {"name": "check", "type": "check", "query": "select from sales where price < 0"}
    bench.put({key: macro[key] for key in ("name", "type", "ports")} | {"steps": [check, *steps]})
    bench.sql(f"update sales set price = -price where {ONE_SLICE}")
    failed = bench.wait(bench.start("main"))
    bench.sql(f"update sales set price = -price where {ONE_SLICE}")
    bench.settle()
    address = f"runs/{failed['id']}/retry/"
    planning, _ = timed(lambda: bench.ok(bench.api.get(address)))
    seconds, run = timed(lambda: bench.wait(bench.ok(bench.api.post(address))))
    assert (run["state"], len(bench.calls(run))) == ("succeeded", 1)
    report(
        f"{name}: a retry after correcting one slice", f"{seconds:.2f} s; its plan {planning:.2f} s"
    )

"""Import query from PostgreSQL, beside one psql's COPY piped into another's."""

import subprocess
from statistics import median
from urllib.parse import urlencode

import psutil
from psycopg.conninfo import conninfo_to_dict

from macroportal.launcher.binaries import WHEEL_FOLDER
from tests.benchmarks import close
from tests.benchmarks.bench import cost, report
from tests.outside.fixtures import importing

LIMIT, MEGABYTES = 1.5, 300


def measure(new_bench, rounds):
    with new_bench() as source, new_bench() as bench:
        close.load(source, close.WIDE)
        source.settle()
        _grant(source, bench)
        _measure(source, bench, rounds)


def _grant(source, bench):
    parts = conninfo_to_dict(source.database.conninfo)
    options = {key: parts[key] for key in ("host", "port", "user", "password") if key in parts}
    body = {
        "url": f"postgresql:///{parts['dbname']}?{urlencode(options)}",
        "projects": [bench.slug],
    }
    api = bench.server.api(bench.server.user("registrar", admin=True).token)
    bench.ok(api.put("connections/erp/", json=body))


def _measure(source, bench, rounds):
    bench.run(importing("select * from sales", "sales"))

    def piped(options):
        def psql(project, statement):
            return [WHEEL_FOLDER / "psql", "-Xq", project.database.conninfo, "-c", statement]

        reading = psql(source, f"copy public.sales to stdout {options}")
        writing = psql(bench, f"copy public.bare from stdin {options}")
        bench.execute("drop table if exists bare; create table bare (like sales)")
        with subprocess.Popen(reading, stdout=subprocess.PIPE) as reader:
            subprocess.run(writing, stdin=reader.stdout, check=True)

    contestants = lambda: bench.timed_run("main"), lambda: piped(""), lambda: piped("binary")
    # The server, PostgreSQL and psql all descend from this process.
    costs = [[cost(psutil.Process(), action) for action in contestants] for _ in range(rounds)]
    assert bench.execute("(table sales except all table bare) limit 1") == []
    assert bench.execute("select count(*) from sales") == [(close.WIDE.rows,)]
    for place, how in enumerate(("by the clock", "in processor time")):
        mine, text, binary = (median(c[place] for c in each) for each in zip(*costs, strict=True))
        figure = f"{mine:.1f} s; {mine / text:.2f} times a piped COPY"
        figure += f", {mine / binary:.2f} times a binary one"
        report(f"Import query, 2.4 M rows, {how}", figure, f"{LIMIT} times", mine <= LIMIT * text)
    peak = bench.worker_megabytes()
    report("A worker's peak memory", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)

"""Pages and lists in a very full project."""

from contextlib import closing
from functools import partial

from tests.benchmarks.bench import p95_milliseconds, report, signed_in, timed
from tests.fixtures import SALES, call, fan_out, port, query, total_macro

REQUESTS = 40
TARGET_MILLISECONDS = 150


def fill(bench):
    bench.sql(SALES)
    bench.put(total_macro())
    for start in range(0, 2000, 200):
        bench.sql(";".join(f"create table t{n} (a int, b text)" for n in range(start, start + 200)))
    bench.sql(
        "create table large as select id, 'R' || id % 20 as region, (id % 9973)::numeric / 100 "
        "as amount from generate_series(1, 10000000) id; "
        "create table ids as select id from generate_series(1, 10000) id"
    )
    for number in range(500):
        bench.put({"name": f"workflow {number}", "steps": [call(table=f"t{number}")]})
    steps = [
        query(f"s{n}", f"t{n}", "select 1 as a", after=[f"s{n // 2}"] if n else [])
        for n in range(200)
    ]
    graph_run = bench.run(*steps, name="graph", type="advanced")
    ports = [port("id", "input", "scalar", type="integer")]
    bench.put({"name": "idle", "type": "macro", "ports": ports})
    inputs = {"id": {"value": "{id}"}}
    long_run = bench.run(fan_out(macro="idle", driver={"table": "ids"}, inputs=inputs, outputs={}))
    bench.settle()
    return graph_run["id"], long_run["id"]


def requests(bench, browser):
    """Fills the project. Returns, by name, a function that requests each page or list."""
    graph_run, long_run = fill(bench)
    pages = {
        "500 workflows": "workflows/",
        "the panel of a macro with 500 callers": "workflows/?selected=total",
        "a 200-step graph": "workflows/graph/editor/",
        "a step's form, with 2,000 tables to pick from": "workflows/graph/steps/s150/",
        "2,000 tables": "tables/",
        "a 10 M-row table": "tables/large/rows/",
        "its column summaries": "tables/large/columns/",
        "that table, sorted": "tables/large/rows/?sort=amount",
        "the runs": "runs/",
        "a run of 200 steps": f"runs/{graph_run}/",
        "a run of 10,000 calls": f"runs/{long_run}/",
    }
    lists = {
        "500 workflows": f"{bench.base}workflows/",
        "2,000 tables": f"{bench.base}tables/",
        "rows of a 10 M-row table, with their exact count": f"{bench.base}tables/large/rows/",
        "a run of 200 steps": f"runs/{graph_run}/",
        "10,000 calls": f"runs/{long_run}/calls/",
    }
    return {
        f"Page: {name}": partial(_seconds, browser, f"/projects/{bench.slug}/{address}")
        for name, address in pages.items()
    } | {f"API: {name}": partial(_seconds, bench.api, address) for name, address in lists.items()}


def _seconds(client, address):
    return timed(lambda: client.get(address).raise_for_status())[0]


def measure(new_bench, rounds):
    with new_bench() as bench, closing(signed_in(bench.server, bench.account)) as browser:
        for name, request in requests(bench, browser).items():
            seconds = [request() for _ in range(REQUESTS)]
            figure = p95_milliseconds(seconds)
            report(
                name,
                f"p95 {figure:.0f} ms; the first {1000 * seconds[0]:.0f} ms",
                f"{TARGET_MILLISECONDS} ms",
                figure < TARGET_MILLISECONDS,
            )

"""Totals, edits, added files and queries, on small and large tables."""

from contextlib import closing
from itertools import count
from statistics import median

from tests.benchmarks.bench import report, signed_in, timed

LEDGER = """create table t{0} as select id, 'R' || id % 20 as region, 'Label ' || id as label,
    date '2026-01-01' + id % 365 as day, (id % 9973)::numeric(12, 2) / 100 as amount
    from generate_series(1, {0}) id"""


def measure(new_bench, rounds):
    with new_bench() as bench, closing(signed_in(bench.server, bench.account)) as browser:
        for size in (100, 10_000, 500_000, 2_000_000):
            bench.sql(LEDGER.format(size))
            bench.settle()
            for name, action in _actions(bench, browser, size).items():
                seconds = median(timed(action)[0] for _ in range(rounds))
                report(f"{size:,} rows: {name}", f"{1000 * seconds:,.0f} ms")


def _actions(bench, browser, size):
    table, amounts = f"tables/t{size}/", count()

    def page(address):
        return lambda: browser.get(f"/projects/{bench.slug}/{table}{address}").raise_for_status()

    def post(address, **body):
        return bench.api.post(bench.base + address, json=body).raise_for_status()

    def edit(rows):
        values = {"amount": next(amounts)}
        changes = [{"where": {"id": id}, "set": values} for id in range(1, rows + 1)]
        post(f"{table}edits/", changes=changes)

    def upload():
        lines = "".join(f"{id},R1,Label,2026-01-31,{next(amounts)}.5\n" for id in range(1, 101))
        content = f"id,region,label,day,amount\n{lines}".encode()
        run = bench.upload(f"t{size}", content, mode="append", keys="id")
        assert run["state"] == "succeeded", run["error"]

    grouped = f"select region, sum(amount) from t{size} group by 1"
    actions = {
        "the grid, filtered and totalled": page("rows/?f.region==R1&exact=1"),
        "a query that totals by region": lambda: post("query/", query=grouped),
        "a query's download of every row": lambda: post("query/download/", query=f"table t{size}"),
        "an upload that updates 100 rows by key": upload,
    }
    edits = {
        "the page that edits them": page("edit/"),
        "saving one cell": lambda: edit(1),
        "saving a cell in every row": lambda: edit(size),
    }
    return actions | (edits if size <= 10_000 else {})

"""A real server, with few places and one worker, under clients that wait, stall and leave."""

import io
from contextlib import ExitStack

import openpyxl
import psycopg
import pytest

from tests.benchmarks.bench import Bench
from tests.fixtures import query, script
from tests.server import Server, wait_until
from tests.slow_clients import send, stalled_download

pytestmark = pytest.mark.slow

PLACES = 8


@pytest.fixture(scope="module")
def small_server(tmp_path_factory):
    env = {"MACROPORTAL_WEB_THREADS": str(PLACES), "MACROPORTAL_QUERY_SECONDS": "3600"}
    with Server(tmp_path_factory.mktemp("strain"), workers=1, env=env) as server:
        yield server, server.user("analyst")


@pytest.fixture
def bench(small_server):
    with Bench(*small_server) as made:
        yield made


def sleeping(bench):
    return bench.execute(
        "select count(*) from pg_stat_activity "
        "where datname = current_database() and wait_event = 'PgSleep'"
    )[0][0]


def start_long_run(bench, text="select pg_sleep(3600)", name="long"):
    bench.put({"name": name, "steps": [script("sleep", text)]})
    before, run = sleeping(bench), bench.start(name)
    wait_until(lambda: sleeping(bench) > before)
    return run


def count_as_quick(bench):
    """The workflows that have succeeded so far, however slow the machine is."""
    with psycopg.connect(bench.server.database_url) as connection:
        connection.execute("update runs_run set started_at = ended_at where state = 'succeeded'")


def stop(bench, run):
    bench.ok(bench.api.post(f"runs/{run['id']}/stop/"))
    assert bench.wait(run)["state"] == "stopped"


def test_the_site_answers_beside_more_waiting_clients_than_it_has_places(bench):
    bench.sql(
        """create table big as select n, repeat('x', 1000) from generate_series(1, 10000) n;
        create table small as select 1 as n; create view slow as select 1 from pg_sleep(3600)"""
    )
    run = start_long_run(bench, "select pg_sleep(3600) from small")
    server, token, base = bench.server, bench.account.token, bench.base
    with ExitStack() as clients:
        for _ in range(2 * PLACES):
            for client in (
                stalled_download(server, token, f"{base}tables/big/download/"),
                send(server, token, "GET", f"{base}tables/slow/rows/"),
                send(server, token, "DELETE", f"{base}tables/small/"),
                send(server, token, "GET", f"runs/{run['id']}/?wait=60"),
                send(server, token, "PUT", f"{base}documents/a.txt", "Content-Length: 100"),
            ):
                clients.enter_context(client)
        wait_until(lambda: sleeping(bench) > 1)
        assert bench.api.get(f"{server.url}/healthz").status_code == 200
        assert bench.ok(bench.api.get(f"{base}tables/big/"))["row_count"] == 10_000
        with bench.connect() as connection, connection.transaction():
            connection.execute("lock table big in access exclusive mode nowait")
        with psycopg.connect(server.database_url) as connection:
            [(connections,)] = connection.execute(
                "select count(*) from pg_stat_activity where datname = current_database()"
            )
        assert connections < 3 * PLACES
    wait_until(lambda: sleeping(bench) == 1)
    deleting = "select from pg_stat_activity where query like 'select virtualtransaction%'"
    wait_until(lambda: not bench.execute(deleting))
    stop(bench, run)
    assert bench.rows("small") == [{"n": 1}]
    assert bench.results(f"{base}documents/") == []


def test_other_work_passes_long_runs_that_hold_every_worker(bench, small_server):
    bench.sql("create table wide as select n, n as a, n as b from generate_series(1, 40000) n")
    first = start_long_run(bench)
    bench.put({"name": "second", "steps": [script("sleep", "select pg_sleep(3600)")]})
    second = bench.start("second")
    assert bench.upload("small", b"a\n1\n")["state"] == "succeeded"
    workbook = bench.api.get(f"{bench.base}tables/wide/download/?as=xlsx")
    assert openpyxl.load_workbook(io.BytesIO(workbook.content)).active.max_row == 40_001
    count_as_quick(bench)
    bench.sql("select 1")
    with Bench(*small_server) as other:
        stop(other, start_long_run(other))
    assert bench.ok(bench.api.get(f"runs/{second['id']}/"))["state"] == "queued"
    stop(bench, second)
    stop(bench, first)


@pytest.mark.parametrize(
    ("holding", "wanting"),
    [
        ("select from t", query("step", "t", "select 2 as n")),
        ("lock table t", query("step", "copy", "table t")),
        ("update t set n = 3", script("step", "update t set n = 4")),
    ],
)
def test_a_waiting_step_says_what_it_waits_for(bench, holding, wanting):
    bench.sql("create table t as select 1 as n")
    bench.run(script("nothing", "select 1"), name="waiting")
    count_as_quick(bench)
    holder = start_long_run(bench, f"{holding}; select pg_sleep(3600)", name="holder")
    beside = script("beside", "select pg_sleep(3600)")
    bench.put({"name": "waiting", "type": "advanced", "steps": [wanting, beside]})
    run = bench.start("waiting")

    def steps():
        return bench.ok(bench.api.get(f"runs/{run['id']}/"))["steps"]

    wait_until(lambda: steps()[0]["waiting_for"])
    said = [step["waiting_for"] for step in steps()]
    assert said == ["It waits for “t”, which the run “holder” is using.", ""]
    stop(bench, holder)
    wait_until(lambda: steps()[0]["state"] == "succeeded")
    assert steps()[0]["waiting_for"] == ""
    stop(bench, run)

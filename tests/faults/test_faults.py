import subprocess
import time

import psutil
import psycopg
import pytest

from macroportal.launcher.postgres import EmbeddedPostgres
from tests.databases import sleepers
from tests.faults.storm import Storm
from tests.fixtures import SALES, Remote, fan_out, query, script, total_macro
from tests.server import COMMAND, Server, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("faults")) as server:
        yield server


def ask(url, text, *values):
    with psycopg.connect(url) as connection:
        return connection.execute(text, values or None).fetchall()


def worker_of(server, run):
    [(worker,)] = ask(server.database_url, "select worker from runs_run where id = %s", run["id"])
    return psutil.Process(int(worker.rpartition(":")[2]))


def test_every_row_is_there_once_after_killed_workers_and_a_crashed_database(own_server):
    storm = Storm(own_server, seed=7)
    for number, fault in enumerate(["kill the workers", "crash PostgreSQL"] * 10, 1):
        storm.round(number, fault)
        # A fault may strike after the run has ended, and then proves nothing.
        if fault == "crash PostgreSQL" and storm.tally["retries"]:
            break
    assert storm.tally["retries"]


def test_a_killed_workers_run_fails_and_can_be_retried_and_no_other_is_touched(own_server):
    server, url = own_server, own_server.database_url
    remote = Remote(server.api(server.user("second").token))
    remote.sql(f"{SALES}; create sequence go")
    remote.put(total_macro(*total_macro()["steps"], script("slow", "select pg_sleep(600)")))
    remote.put({"name": "doomed", "steps": [fan_out(concurrency=1)]})
    waits = (
        "do $$ begin while not (select is_called from go) "
        "loop perform pg_sleep(0.05); end loop; end $$"
    )
    remote.put(
        {"name": "other", "steps": [script("wait", waits), query("done", "done", "select 1 as x")]}
    )
    other, doomed = remote.start("other"), remote.start("doomed")
    wait_until(lambda: sleepers(url) == 2 and remote.calls(doomed))
    worker_of(server, doomed).kill()

    doomed = remote.wait(doomed)
    assert (doomed["state"], doomed["steps"][0]["state"]) == ("failed", "failed")
    assert "worker" in doomed["error"]
    assert all(made["state"] == "failed" for made in remote.calls(doomed))
    remote.sql("select nextval('go')")
    assert remote.wait(other)["state"] == "succeeded"
    assert sleepers(url) == 0
    leftovers = "select nspname::text from pg_namespace where nspname ~ '^macro(run|stage)_'"
    wait_until(lambda: remote.select(leftovers) == [])
    remote.put(total_macro())
    again = remote.ok(remote.api.post(f"runs/{doomed['id']}/retry/", json={"latest": True}))
    assert remote.wait(again)["state"] == "succeeded"
    assert [row["total"] for row in remote.rows("results")] == [30, 5, 7]


def test_two_clusters_share_a_fan_out_on_a_second_server_and_one_may_die(tmp_path):
    second = EmbeddedPostgres(tmp_path / "second", durable=False)
    with second.running(), Server(tmp_path / "first", workers=1) as server:
        with psycopg.connect(server.database_url) as connection:
            register = (
                "insert into projects_server (name, url, takes_projects) values ('b', %s, true)"
            )
            connection.execute(register, [second.url])
        remote = Remote(server.api(server.user("analyst").token))
        assert len(ask(second.url, "select from pg_database where datname ~ '^mp_'")) == 1
        remote.sql(
            f"{SALES}; delete from regions; insert into regions select generate_series(1, 160)"
        )
        timed = (
            "select {region} as region, clock_timestamp() as began, "
            "pg_sleep(0.2)::text, clock_timestamp() as ended"
        )
        remote.put(total_macro(query("timed", "result", timed)))
        remote.put({"name": "main", "steps": [fan_out(mode="append", concurrency=4)]})
        arguments = {"env": server.env, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*COMMAND, "worker", "--workers=1"], **arguments) as other:
            try:
                other.stdout.readline()
                run = remote.start("main")
                wait_until(lambda: len(workers_at(server, run)) == 2)
                wait_until(lambda: len(remote.calls(run)) > 40)
                victims = psutil.Process(other.pid).children(recursive=True)
                wait_until(lambda: freeze_during_a_call(victims, second.url))
                for process in (psutil.Process(other.pid), *victims):
                    process.kill()
            finally:
                other.terminate()
        run = remote.wait(run)
        assert run["state"] == "failed"
        assert "worker" in run["error"]
        again = remote.ok(remote.api.post(f"runs/{run['id']}/retry/"))
        assert remote.wait(again)["state"] == "succeeded"
        assert sorted(int(row["region"]) for row in remote.rows("results")) == list(range(1, 161))
        overlap = "select count(*) from results b where b.began <= a.began and a.began < b.ended"
        assert remote.select(f"select max(({overlap})) as most from results a") == [{"most": 4}]


def freeze_during_a_call(processes, url):
    """False where they were between two calls, whose end no run would miss."""
    for process in processes:
        process.suspend()
    time.sleep(1)
    left_open = (
        "select from pg_stat_activity where state = 'idle in transaction' "
        "and state_change < now() - interval '0.5 s'"
    )
    if ask(url, left_open):
        return True
    for process in processes:
        process.resume()
    return False


def with_a_second_worker(server, name, **options):
    """A fan-out of 80 calls under way, and the worker that has joined it."""
    remote = Remote(server.api(server.user(name).token))
    remote.sql(f"{SALES}; delete from regions; insert into regions select generate_series(1, 80)")
    remote.put(total_macro(query("slow", "result", "select pg_sleep(0.4)::text as slept")))
    step = fan_out("results_{region}", concurrency=4, **options)
    remote.put({"name": "main", "steps": [step]})
    run = remote.start("main")
    wait_until(lambda: len(workers_at(server, run)) == 2)
    pids = {int(worker.rpartition(":")[2]) for (worker,) in workers_at(server, run)}
    [pid] = pids - {worker_of(server, run).pid}
    return remote, run, psutil.Process(pid)


def states_of_calls(server, run):
    text = "select state, count(*) from runs_call where run_id = %s group by 1"
    return dict(ask(server.database_url, text, run["id"]))


def test_a_run_lists_the_calls_of_a_worker_that_died_before_it_recorded_them(own_server):
    remote, run, joined = with_a_second_worker(own_server, "third")
    with psycopg.connect(own_server.database_url) as holder:
        holder.execute("lock table runs_call in share mode")
        wait_until(lambda: len(remote.results(f"{remote.base}tables/")) == 2 + 80)
        joined.kill()
        holder.execute(
            "select pg_terminate_backend(pid, 5000) from pg_locks "
            "where relation = 'runs_call'::regclass and not granted"
        )
    assert remote.wait(run)["state"] == "succeeded"
    assert states_of_calls(own_server, run) == {"succeeded": 80}


def test_a_run_that_goes_on_after_a_workers_death_leaves_no_call_running(own_server):
    remote, run, joined = with_a_second_worker(own_server, "fourth", continue_on_error=True)
    running = (
        "select from runs_call where run_id = %s and state = 'running' and detail ->> 'worker' ~ %s"
    )
    wait_until(lambda: ask(own_server.database_url, running, run["id"], f":{joined.pid}$"))
    joined.kill()
    assert remote.wait(run)["state"] == "succeeded"
    assert states_of_calls(own_server, run).keys() <= {"succeeded", "failed"}


def workers_at(server, run):
    text = (
        "select distinct detail ->> 'worker' from runs_call "
        "where run_id = %s and state = 'succeeded'"
    )
    return ask(server.database_url, text, run["id"])

from datetime import timedelta

import pytest
from django.utils import timezone

from macroportal.messages import Conflict
from runs import queue
from runs.engine.run import lifecycle
from runs.engine.run.record_writer import RecordWriter
from runs.models import Run
from runs.services import housekeeping, starting
from tests.fixtures import fan_out, query, script, text_of, total_macro

DIVIDES = "select {region} as region, sum(amount) as total, min(1 / amount) as x from sales"
ONCE = script("once", "insert into log values (1)")


@pytest.fixture
def shop(shop):
    """The call for S fails until its amount is mended."""
    shop.sql("create table log (n int); update sales set amount = 0 where region = 'S'")
    shop.put(total_macro(query("sum", "result", DIVIDES)))
    return shop


def mend(shop):
    shop.sql("update sales set amount = 5 where region = 'S'")


def totals(shop):
    return shop.select("select region, total from results order by 1")


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_retry_makes_only_the_failed_call_and_uses_the_old_values(shop, mode):
    shop.project.variables.create(name="label", value="old")
    read = {
        "name": "read",
        "type": "set_variable",
        "variable": "n",
        "query": "select count(*) from regions",
    }
    last = query("last", "seen", "select {label} as label, {n} as n")
    run = shop.attempt(ONCE, read, fan_out(mode=mode), last)
    shop.project.variables.update(value="new")
    second = shop.retry(run)
    assert "1 of 3 calls failed" in text_of(second.error)
    mend(shop)
    third = shop.retry(run)
    assert (third.state, third.retry_of) == ("succeeded", second)
    assert [c.driver for r in (second, third) for c in r.calls.all()] == [[["region", "S"]]] * 2
    assert totals(shop) == [("E", 7), ("N", 30), ("S", 5)]
    assert (shop.rows("log"), shop.rows("seen")) == ([(1,)], [("old", 3)])
    with pytest.raises(Conflict, match="has succeeded"):
        shop.retry(run)


def test_a_retry_uses_the_original_revisions_or_on_request_the_latest(shop):
    run = shop.attempt(fan_out())
    shop.put(total_macro())
    assert shop.retry(run).state == "failed"
    assert shop.retry(run, latest=True).state == "succeeded"
    assert totals(shop) == [("E", 7), ("N", 30), ("S", 0)]


def test_a_retry_with_the_latest_revisions_keeps_the_original_values(shop):
    def save(year, divisor):
        closes = query("close", "closed", f"select {{year}} / {divisor} as year, {{own}} as own")
        shop.put({"name": "child", "variables": {"own": year}, "steps": [closes]})
        steps = [{"name": "sub", "type": "run_workflow", "workflow": "child"}]
        shop.put({"name": "main", "variables": {"year": year}, "steps": steps})

    save(2026, divisor=0)
    run = shop.start("main")
    save(2027, divisor=1)
    assert shop.retry(run, latest=True).state == "succeeded"
    assert shop.rows("closed") == [(2026, 2026)]


def test_results_go_only_to_the_destination_of_the_latest_revision(shop):
    run = shop.attempt(fan_out())
    mend(shop)
    shop.put({"name": "main", "steps": [fan_out("elsewhere")]})
    assert shop.retry(run, latest=True).state == "succeeded"
    assert (len(shop.rows("elsewhere")), "results" in shop.tables()) == (3, False)


def test_a_retry_goes_on_inside_a_loop(shop):
    shop.sql("create table closed as select 'S' as region")
    gate = {"name": "gate", "type": "check", "query": "select from closed where region = {region}"}
    add = script("add", "insert into log select amount from sales where region = {region}")
    shop.put({"name": "child", "steps": [ONCE, add, gate | {"condition": "{region} = 'S'"}]})
    loop = {"type": "workflow_loop", "workflow": "child", "driver": {"table": "regions"}}
    run = shop.attempt({"name": "loop", **loop})
    shop.sql("delete from closed")
    assert shop.retry(run).state == "succeeded"
    assert shop.select("select n from log order by n") == [(n,) for n in (0, 1, 1, 1, 7, 10, 20)]


def test_a_dead_workers_run_is_failed_and_its_records_follow_the_ledger(shop, monkeypatch):
    with monkeypatch.context() as dying:
        dying.setattr(RecordWriter, "flush", lambda self: None)
        dying.setattr("runs.engine.tasks.persistently", lambda write: None)
        run = shop.attempt(ONCE, fan_out("results_{region}", mode="append"))
    housekeeping.recover_runs()
    assert Run.objects.get().state == "running"
    Run.objects.update(heartbeat_at=timezone.now() - timedelta(seconds=31))
    housekeeping.recover_runs()
    run = Run.objects.get()
    assert "stopped answering" in text_of(run.error)
    assert run.steps.get(name="once").state == "succeeded"
    assert [(c.inputs[0][1], c.state) for c in run.calls.all()] == [
        ("N", "succeeded"),
        ("E", "succeeded"),
    ]
    mend(shop)
    assert shop.retry(run).state == "succeeded"
    assert [len(shop.rows(t)) for t in ("log", "results_N", "results_S", "results_E")] == [1] * 4


def test_a_run_whose_task_was_lost_is_queued_again(shop, monkeypatch):
    with monkeypatch.context() as losing:
        losing.setattr(lifecycle, "send", lambda run: None)
        run = starting.start(shop.user, shop.put({"name": "main", "steps": [ONCE]}))
    Run.objects.update(created_at=timezone.now() - timedelta(seconds=10))
    housekeeping.requeue_runs()
    assert queue.queued_keys() == {str(run.id)}


def kept(shop):
    return shop.select("select from pg_tables where schemaname = 'macroportal_kept'")


def ended_days_ago(days):
    Run.objects.update(ended_at=timezone.now() - timedelta(days=days))
    housekeeping.expire()


def test_waiting_results_and_then_records_expire(shop, settings):
    shop.sql("create table first as select 1 as n")
    run = shop.attempt(query("first", "first", "select 2 as n"), fan_out(concurrency=1))
    ended_days_ago(settings.WAITING_RESULT_DAYS - 1)
    assert len(kept(shop)) == 2
    ended_days_ago(settings.WAITING_RESULT_DAYS + 1)
    assert kept(shop) == []
    with pytest.raises(Conflict, match="no longer kept"):
        shop.retry(run)
    ended_days_ago(settings.RUN_RETENTION_DAYS + 1)
    assert not Run.objects.exists()


def test_calls_whose_results_have_expired_are_made_again_only_when_they_are_needed(shop, settings):
    mend(shop)
    shop.run(fan_out(concurrency=1))
    shop.run(fan_out(concurrency=1))
    assert len(kept(shop)) == 1
    ended_days_ago(settings.WAITING_RESULT_DAYS + 1)
    assert kept(shop) == []
    assert shop.start("main", changed_only=True).calls.count() == 0
    shop.sql("update sales set amount = 8 where region = 'E'")
    assert shop.start("main", changed_only=True).calls.count() == 3
    assert totals(shop) == [("E", 8), ("N", 30), ("S", 5)]

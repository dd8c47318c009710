"""Runs at the same time, and a workflow's branches, lose no write and mix no figures."""

from unittest import mock

import pytest

from macroportal.messages import Conflict
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.fan_out import call_thread
from runs.engine.reuse import recording
from tests.fixtures import SALES, call, fan_out, query, script, text_of, total_macro
from tests.server import wait_until
from tests.steps.builders import step
from workflows.services import finding


def once_before(owner, name, action, skip=0):
    """Another run's write lands just before the engine comes to this function."""
    real, turns = getattr(owner, name), [None] * skip + [action]

    def acting(*arguments, **options):
        if turns and (act := turns.pop(0)):
            act()
        return real(*arguments, **options)

    return mock.patch.object(owner, name, acting)


REWRITES = {
    "a step": query("double", "sales", "select region, amount * 2 as amount from sales"),
    "a call": call(table="sales")
    | {"inputs": {"region": {"value": "N"}, "sales": {"table": "sales"}}},
}


@pytest.mark.parametrize("kind", REWRITES)
@pytest.mark.parametrize(
    "other",
    ["insert into sales values ('W', 50)", "update sales set amount = 57 where region = 'E'"],
)
def test_a_write_that_lands_while_a_table_is_rewritten_from_itself_is_kept(shop, kind, other):
    shop.put(
        total_macro(query("double", "result", "select region, amount * 2 as amount from sales"))
    )
    with once_before(Workspace, "exclude_readers", lambda: shop.sql(other)):
        shop.run(REWRITES[kind])
    assert shop.select("select sum(amount) from sales") == [(184,)]


UNTIL_ANOTHER_WAITS = """do $$ begin
    while not exists (select from pg_locks join pg_database d on d.oid = database
        where datname = current_database() and not granted)
    loop perform pg_sleep(0.01); end loop; end $$"""
FOUR_MORE = {
    "append": step("append", source="more", target="sales"),
    "update_rows": step(
        "update_rows", table="sales", assignments=[{"name": "amount", "expression": "amount + 1"}]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FOUR_MORE)
def test_another_runs_step_waits_for_a_call_that_rewrites_its_table(remote, kind):
    remote.sql(f"{SALES}; create table more as select 'E'::text as region, 4 as amount")
    double = REWRITES["a step"] | {"target": "result"}
    remote.put(total_macro(script("wait", UNTIL_ANOTHER_WAITS), double))
    remote.put({"name": "main", "steps": [REWRITES["a call"] | {"time_limit": 120}]})
    remote.put({"name": "other", "steps": [FOUR_MORE[kind]]})
    first = remote.start("main")
    wait_until(lambda: remote.calls(first))
    runs = [remote.wait(run) for run in (remote.start("other"), first)]
    assert [run["state"] for run in runs] == ["succeeded"] * 2
    assert remote.select("select sum(amount)::int as total from sales") == [{"total": 88}]


def test_a_write_between_the_reading_and_the_replacing_of_a_table_fails_the_run(shop):
    steps = query("out", "tmp", "table sales"), query("back", "sales", "table tmp")
    with once_before(
        recording.Recording, "begin", lambda: shop.sql("insert into sales values ('W', 1)"), skip=1
    ):
        assert "wrote the table “sales” while this run was using it" in shop.fail(*steps)
    assert len(shop.rows("sales")) == 5


def test_a_write_between_a_fan_outs_reading_and_its_calls_fails_the_run(shop):
    shop.sql("delete from regions where region <> 'N'")
    with once_before(
        call_thread.CallThread, "make_calls", lambda: shop.sql("insert into sales values ('W', 1)")
    ):
        assert "wrote the table “sales”" in shop.fail(fan_out("sales"))
    assert len(shop.rows("sales")) == 5


@pytest.mark.parametrize(
    "reader", [query("copy", "mine", "table tmp"), script("more", "insert into tmp values (3)")]
)
def test_a_step_never_works_on_another_runs_table_in_place_of_its_own(shop, reader):
    def other():
        shop.sql("drop table tmp; create table tmp as select 2 as n")

    with once_before(recording.Recording, "begin", other, skip=1):
        run = shop.attempt(query("make", "tmp", "select 1 as n"), reader)
    assert "wrote the table “tmp” while this run was using it" in text_of(run.error)
    assert shop.retry(run).state == "succeeded"
    assert shop.rows("tmp")[0] == (1,)


def test_two_steps_never_read_two_versions_of_a_source(shop):
    steps = query("a", "a", "table divisors"), query("b", "b", "table divisors")
    with once_before(
        recording.Recording, "begin", lambda: shop.sql("update divisors set divisor = 2"), skip=1
    ):
        run = shop.attempt(*steps)
    assert "wrote the table “divisors”" in text_of(run.error)
    assert (shop.retry(run).state, shop.rows("a"), shop.rows("b")) == ("succeeded", [(2,)], [(2,)])


def test_runs_may_share_a_table_that_they_only_add_to_or_update(shop):
    add = script("add", "insert into log values ('own')")
    more = step(
        "update_rows",
        table="divisors",
        assignments=[{"name": "divisor", "expression": "divisor + 1"}],
    )
    other = "insert into log values ('other'); update divisors set divisor = divisor + 10"
    with once_before(recording.Recording, "begin", lambda: shop.sql(other), skip=2):
        shop.run(add, more, add | {"name": "again"}, more | {"name": "once more"})
    assert (len(shop.rows("log")), shop.rows("divisors")) == (3, [(12,)])


MAKE = query("make", "t", "select 1 as n")


@pytest.mark.parametrize(
    "other",
    [
        query("use", "u", "table t"),
        query("use", "t", "select 2"),
        step("run_workflow", "use", workflow="child"),
    ],
)
def test_steps_that_share_a_table_with_no_edge_do_not_start(shop, other):
    shop.put({"name": "child", "steps": [query("use", "u", "table t")]})
    with pytest.raises(Conflict, match="Step “use”: This step and “make” both use “t”"):
        shop.attempt(MAKE, other, type="advanced")
    [found] = finding.warnings(shop.project.workflows.get(name="main"))
    assert found.step == "use"
    shop.run(MAKE, other | {"after": ["make"]}, type="advanced")


def test_a_race_that_their_text_hides_fails_the_run(shop):
    shop.sql("create table t as select 0 as n; create view seen as table t")
    said = shop.fail(MAKE, query("use", "u", "table seen"), type="advanced")
    assert "both use “t”" in said


def test_branches_may_append_to_one_table(shop):
    shop.run(
        *(step("append", name, source="regions", target="log") for name in "ab"), type="advanced"
    )
    assert len(shop.rows("log")) == 6

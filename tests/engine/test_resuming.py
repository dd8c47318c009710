"""A retry never builds on a table, or a variable, that is no longer as its own steps left it."""

import pytest

from tests.fixtures import fan_out, query, script, text_of, total_macro
from tests.steps.builders import step

TOTAL = "select sum(amount) as total from sales where region = {region}"
SLICE = query("slice", "slice", TOTAL)
DOUBLE = step(
    "update_rows", table="slice", assignments=[{"name": "total", "expression": "total * 2"}]
)
GATE = step("check", "gate", query="select from closed where region = {region}")
BOOK = script("book", "insert into report select {region}, total from slice")
LOOP = step("workflow_loop", workflow="turn", driver={"table": "regions"}, on_error="continue")
CLEAN = query("clean", "clean", "select amount / divisor as amount from sales, divisors")


@pytest.fixture
def shop(shop):
    shop.sql(
        """create table report (region text, total bigint); create table log (region text);
        create table closed as select 'N' as region; create table divisors as select 0 as divisor;
        create table clean as select 100 as amount"""
    )
    return shop


def mended(shop, run):
    assert run.state == "failed"
    shop.sql("delete from closed; update divisors set divisor = 1")
    return shop.retry(run)


def test_a_retried_turn_makes_again_the_table_that_later_turns_replaced(shop):
    logged = script("log", "insert into log values ({region})")
    shop.put({"name": "turn", "steps": [logged, SLICE, DOUBLE, GATE, BOOK]})
    assert mended(shop, shop.attempt(LOOP)).state == "succeeded"
    assert shop.rows("report") == [("E", 14), ("N", 60), ("S", 10)]
    assert shop.rows("log") == [("E",), ("N",), ("S",)]


def test_so_does_a_loops_own_second_try(shop):
    shop.put({"name": "turn", "steps": [SLICE, GATE, BOOK, script("open", "delete from closed")]})
    shop.run(LOOP | {"retries": 1})
    assert shop.rows("report") == [("E", 7), ("N", 30), ("S", 5)]


def test_a_retry_makes_again_the_table_that_a_later_run_replaced(shop):
    north = shop.attempt(SLICE, GATE, BOOK, given={"region": "N"})
    shop.start("main", {"region": "S"})
    assert mended(shop, north).state == "succeeded"
    assert shop.rows("report") == [("N", 30), ("S", 5)]


def test_a_table_that_was_mended_in_another_way_is_taken_as_it_is(shop):
    north = shop.attempt(SLICE, GATE, BOOK, given={"region": "N"})
    shop.put({"name": "mend", "steps": [query("slice", "slice", "select 31 as total")]})
    shop.start("mend")
    assert mended(shop, north).state == "succeeded"
    assert shop.rows("report") == [("N", 31)]


@pytest.mark.parametrize(
    "making",
    [
        script("slice", f"delete from slice; insert into slice {TOTAL}"),
        query("slice", "slice", f"select ({TOTAL}) as total from slice"),
    ],
)
def test_a_step_fails_rather_than_read_what_cannot_be_made_again(shop, making):
    shop.sql("create table slice as select 0::bigint as total")
    shop.put({"name": "turn", "steps": [making, GATE, BOOK]})
    again = shop.retry(mended(shop, shop.attempt(LOOP)))
    assert "It needs “slice” as the step “slice” left it" in text_of(again.error)
    assert shop.rows("report") == [("E", 7), ("S", 5)]


def test_a_table_is_not_made_again_under_the_calls_that_have_added_to_it(shop):
    shop.put(
        total_macro(GATE | {"query": "select where {region} = {shut}"}, *total_macro()["steps"])
    )
    shop.sql("create table blank (region text, total bigint)")
    shop.project.variables.create(name="shut", value="S")
    each = fan_out("out_{region}", "append")
    first = shop.attempt(query("start", "out_N", "table blank"), each)
    shop.start("main")
    again = shop.retry(first)
    assert "It needs “out_N”" in text_of(again.error)
    assert shop.rows("out_N") == [("N", 30)]


def test_the_steps_that_went_past_a_failed_one_follow_it_again(shop):
    total = query("total", "total", "select sum(amount) * {rate} as total from clean")
    rate = step("set_variable", variable="rate", query="select 2 / divisor from divisors")
    tolerant = [one | {"continue_on_error": True} for one in (CLEAN, rate)]
    run = shop.attempt(*tolerant, total, GATE, variables={"rate": 1, "region": "N"})
    assert shop.rows("total") == [(100,)]
    assert mended(shop, run).state == "succeeded"
    assert shop.rows("total") == [(84,)]


def test_a_failed_step_stays_so_when_a_later_one_cannot_be_done_twice(shop):
    book = script("book", "insert into report select 'all', sum(amount) from clean")
    run = shop.attempt(CLEAN | {"continue_on_error": True}, book, GATE, given={"region": "N"})
    again = mended(shop, run)
    assert "the step “book” has gone on without it" in text_of(again.steps.get(name="clean").error)
    assert (shop.rows("clean"), shop.rows("report")) == ([(100,)], [("all", 100)])


def test_a_finished_steps_warnings_are_shown_again_in_the_retry(shop):
    warn = step("check", query="table sales", severity="warn", message="Odd")
    again = mended(shop, shop.attempt(warn, GATE, given={"region": "N"}))
    assert text_of(*again.steps.get(name="check").detail["warnings"]).startswith("Odd.")

"""Loops that repeat until their work is done."""

import pytest

from macroportal.messages import Invalid
from tests.fixtures import query, script, text_of
from tests.steps.builders import step

START = query("start", "remaining", "table debt")
HALVE = query("halve", "remaining", "select n / 2 as n from remaining where n > 1")


def loop(**more):
    return step("workflow_loop", "settle", workflow="turn", **more)


@pytest.fixture
def shop(shop):
    shop.sql("create table debt as select 8 as n; create table log (n int)")
    shop.put({"name": "turn", "steps": [HALVE]})
    return shop


def turns(run):
    return run.steps.get(name="settle").rows


def test_a_loop_ends_after_the_turn_that_meets_its_condition(shop):
    assert turns(shop.run(START, loop(until_empty="remaining"))) == 4
    assert turns(shop.run(START, loop(until="(table remaining) = 2", max_turns=2))) == 2
    assert turns(shop.run(START, loop(until="true"))) == 1
    assert "not ended after 3 turns" in shop.fail(START, loop(until_empty="remaining", max_turns=3))
    assert "not ended after 2 turns" in shop.fail(START, loop(until="null", max_turns=2))
    assert "In turn 1: The table “nowhere” does" in shop.fail(START, loop(until_empty="nowhere"))


def test_the_condition_sees_what_the_turns_have_set(shop):
    left = step("set_variable", variable="left", query="table remaining")
    shop.put({"name": "turn", "steps": [HALVE, left]})
    shop.run(START, loop(until="{left} < 3"), query("after", "after", "select {left} as n"))
    assert shop.rows("after") == [(2,)]


def test_a_loop_goes_on_in_just_one_way(shop):
    driver = {"table": "regions"}
    for more, said in [
        ({}, "in one way"),
        ({"driver": driver, "until": "true"}, "in one way"),
        ({"driver": driver, "max_turns": 3}, "one turn for each row"),
        ({"until": "true", "on_error": "continue"}, "Choose “Stop”"),
    ]:
        with pytest.raises(Invalid, match=said):
            shop.put({"name": "main", "steps": [loop(**more)]})


def test_a_retry_takes_the_turns_of_a_clean_run(shop):
    shop.put({"name": "turn", "steps": [HALVE, script("note", "insert into seen table remaining")]})
    fresh = query("fresh", "seen", "table log")
    run = shop.attempt(START, fresh, loop(until_empty="remaining", max_turns=3))
    shop.sql("update debt set n = 2")
    again = shop.retry(run)
    assert (text_of(again.error), turns(again), shop.rows("seen")) == ("", 2, [(1,)])
    assert shop.start("main", changed_only=True).steps.get(name="settle").detail["reused"]


def test_a_loops_results_rest_on_what_its_condition_last_read(shop):
    shop.sql("create table tolerance as select 5 as n")
    shop.run(START, loop(until="(table remaining) < (table tolerance)"))
    shop.sql("update tolerance set n = 2")
    assert "tolerance" in shop.marks()["remaining"]
    shop.start("main", changed_only=True)
    assert shop.rows("remaining") == [(1,)]

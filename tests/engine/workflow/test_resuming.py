"""A retry never builds on a table, or a variable, that is no longer as its own steps left it."""

import pytest

from macroportal.messages import Conflict
from tests.fixtures import fan_out, port, query, script, text_of, total_macro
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


def turn(shop, *steps):
    shop.put({"name": "turn", "steps": list(steps)})
    return shop.attempt(LOOP)


def test_what_was_worked_out_from_a_table_is_made_again_with_it(shop):
    known = step("set_variable", variable="known", source="slice", column="total")
    kept = query("kept", "kept_{region}", "select {known} as total")
    run = turn(shop, SLICE, known, kept, GATE, BOOK)
    shop.sql("insert into sales values ('N', 1)")
    assert mended(shop, run).state == "succeeded"
    assert (shop.rows("kept_N"), shop.rows("report")[1]) == ([(31,)], ("N", 31))


def test_an_upsert_that_later_turns_replaced_is_made_again(shop):
    row = query("row", "row", f"select 'rate' as name, ({TOTAL}) as total")
    upsert = step("append", source="row", target="slice", keys=["name"])
    assert mended(shop, turn(shop, row, upsert, GATE, BOOK)).state == "succeeded"
    assert shop.rows("report") == [("E", 7), ("N", 30), ("S", 5)]


def test_a_document_and_a_dimension_are_made_again(shop):
    export = step("export_file", source="slice", path="out.csv")
    load = step("load_dimension", dimension="Totals", source="slice", levels=["total"])
    send = step("copy_document", path="out.csv", to="{region}.csv")
    geo = {"type": "dimension", "value": "Totals"}
    members = query("members", "members_{region}", "select member from {geo}")
    shop.project.variables.create(name="geo", value=geo)
    assert mended(shop, turn(shop, SLICE, export, load, GATE, send, members)).state == "succeeded"
    with shop.documents.open("N.csv") as file:
        assert (file.read(), shop.rows("members_N")) == (b"total\n30\n", [("30",)])


def test_a_view_does_not_hide_a_table_that_cannot_be_made_again(shop):
    shop.sql("create table base (total bigint); create view slice as table base")
    making = script("base", f"delete from base; insert into base {TOTAL}")
    assert "It needs “base”" in text_of(mended(shop, turn(shop, making, GATE, BOOK)).error)


def test_a_file_that_another_run_has_since_read_is_not_imported_for_this_one(shop):
    shop.save_document("in.csv", b"total\n30\n")
    load = step("import_file", path="in.csv", target="slice")
    north = shop.attempt(load, GATE, BOOK, given={"region": "N"})
    shop.save_document("in.csv", b"total\n5\n")
    shop.start("main", {"region": "S"})
    assert "It needs “slice”" in text_of(mended(shop, north).error)
    assert shop.rows("report") == [("S", 5)]


@pytest.mark.parametrize("kind", ["fan-out", "loop"])
def test_the_results_of_an_unfinished_step_are_never_summed_with_another_runs(shop, kind):
    gate = GATE | {"query": "select from shut where {factor} = 1 and {region} = 'S'"}
    result = "select {factor} * sum(amount) as total from sales where region = {region}"
    shop.sql("create table shut as select 1 as x")
    shop.put({"name": "turn", "steps": [gate, query("sum", "out_{region}", result)]})
    macro = total_macro(gate, query("sum", "result", result))
    shop.put(macro | {"ports": [*macro["ports"], port("shut", "input", "table")]})
    shop.project.variables.create(name="factor", value=1)
    each = fan_out("out_{region}")
    each["inputs"]["shut"] = {"table": "shut"}
    total = query("total", "total", 'table "out_N" union all table "out_S"')
    first = shop.attempt(LOOP if kind == "loop" else each, total)
    shop.project.variables.update(value=100)
    shop.start("main")
    shop.sql("delete from shut")
    assert "It needs “out_" in text_of(shop.retry(first).error)
    assert shop.rows("total") == [(3000,), (500,)]


def test_a_step_with_a_condition_keeps_the_failed_step_before_it_from_being_tried_again(shop):
    guess = query("guess", "guess", "select 90 as x", condition="not exists (table report)")
    load = script("load", "insert into report select 'N', 100 / divisor from divisors")
    run = shop.attempt(load | {"continue_on_error": True}, guess, GATE, given={"region": "N"})
    assert mended(shop, run).state == "succeeded"
    assert (shop.rows("report"), shop.rows("guess")) == ([], [(90,)])


FIRST = script("first", "insert into log values ('once')")
NOTHING = script("nothing", "select")
EDITS = {
    "renamed": [FIRST | {"name": "other"}, SLICE, GATE],
    "changed": [FIRST, SLICE | {"query": "select 1 as total"}, GATE],
    "moved": [SLICE, FIRST, GATE],
    "put after a new one": [FIRST, NOTHING, SLICE, GATE],
    "removed": [SLICE, GATE],
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_latest_revision_is_refused_once_a_finished_step_has_been_edited(shop, edit):
    run = shop.attempt(FIRST, SLICE, GATE, given={"region": "N"})
    shop.put({"name": "main", "steps": EDITS[edit]})
    with pytest.raises(Conflict, match="has already done work"):
        shop.retry(run, latest=True)
    opened = script("open", "delete from closed")
    shop.put({"name": "main", "steps": [FIRST | {"retries": 2}, SLICE, opened, GATE, BOOK]})
    assert shop.retry(run, latest=True).state == "succeeded"
    assert (shop.rows("log"), shop.rows("report")) == ([("once",)], [("N", 30)])


def test_a_fan_out_says_when_its_results_come_from_two_revisions(shop):
    shop.put(total_macro(query("sum", "result", "select 1 / (count(*) - 2) as x from sales")))
    run = shop.attempt(fan_out())
    shop.put(total_macro(query("sum", "result", "select count(*) as x from sales")))
    [warning] = shop.retry(run, latest=True).steps.get().detail["warnings"]
    assert text_of(warning).endswith("revisions of the macro: 2, 3.")

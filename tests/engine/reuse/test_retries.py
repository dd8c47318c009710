"""A retry that succeeds leaves what a clean run would, and one that cannot is refused."""

from decimal import Decimal

import pytest

from macroportal.messages import Conflict
from macroportal.projects.services.tables import delete_table
from runs.services import control, retrying
from tests.engine.reuse.parts import (
    BOOK,
    DOUBLE,
    GATE,
    LOOP,
    NORTH,
    SLICE,
    TOTAL,
    called,
    open_and_retry,
    redo_after,
    reused,
    turns,
)
from tests.fixtures import call, fan_out, port, query, script, text_of, total_macro
from tests.steps.builders import step

ALL = [("E", 7), ("N", 30), ("S", 5)]
DIVIDES = "select {region} as region, sum(amount + 0 / amount) as total from sales"


def refusal(shop, run, **options):
    before = {name: shop.rows(name) for name in shop.tables()}
    with pytest.raises(Conflict) as refused:
        open_and_retry(shop, run, **options)
    assert {name: shop.rows(name) for name in shop.tables()} == before
    return str(refused.value)


def failing_for_south(shop):
    shop.sql("update sales set amount = 0 where region = 'S'")
    shop.put(total_macro(query("sum", "result", DIVIDES)))


def mend_south(shop):
    shop.sql("update sales set amount = 5 where region = 'S'")


@pytest.mark.parametrize("source", ["table", "document"])
def test_calls_made_at_an_old_rate_are_made_again(shop, source):
    def set_rates(text):
        shop.save_document("rates.csv", f"region,rate\n{text}".encode())
        shop.put({"name": "load", "steps": [load]})
        shop.start("load")

    load = step("import_file", path="rates.csv", target="rates")
    rate = "(select rate from rates where region = {region})"
    check = step("check", query=f"select {rate} where {rate} is null")
    convert = query(
        "sum", "result", f"select {{region}} as region, sum(amount) * {rate} from sales"
    )
    macro, each = total_macro(load, check, convert), fan_out()
    if source == "table":
        macro = total_macro(check, convert)
        macro["ports"].append(port("rates", "input", "table"))
        each["inputs"]["rates"] = {"table": "rates"}
    shop.put(macro)
    set_rates("N,0.90\nE,0.90\n")
    run = shop.attempt(each)
    set_rates("N,0.95\nE,0.95\nS,2\n")
    assert shop.retry(run).state == "succeeded"
    assert shop.rows("results") == [("E", Decimal("6.65")), ("N", Decimal("28.50")), ("S", 10)]


def test_a_copy_of_a_source_that_was_corrected_is_made_again(shop):
    copy = query("copy", "west", "select * from sales where region = 'W'")
    check = step("check", source="west", expect="some_rows")
    run = shop.attempt(copy, check, query("close", "closing", "select sum(amount) from west"))
    shop.sql("insert into sales values ('W', 9220)")
    again = shop.retry(run)
    assert (again.state, shop.rows("closing")) == ("succeeded", [(9220,)])
    assert "change in the table “sales”" in text_of(*again.steps.get(name="copy").detail["notes"])


def test_correcting_the_source_of_a_copy_mends_the_later_step_that_failed_on_it(shop):
    shop.sql("update sales set amount = 0 where region = 'S'")
    close = query("close", "closing", "select sum(amount + 0 / amount) from copy")
    run = shop.attempt(query("copy", "copy", "table sales"), close)
    mend_south(shop)
    assert (shop.retry(run).state, shop.rows("closing")) == ("succeeded", [(42,)])


def test_a_failed_turn_is_put_in_its_place_in_a_carried_variable(shop):
    carry = step("set_variable", variable="balance", query=f"select {{balance}} * 2 + ({TOTAL})")
    shop.put({"name": "turn", "steps": [GATE, carry]})
    run = shop.attempt(LOOP, query("show", "closing", "select {balance}"), variables={"balance": 1})
    assert (open_and_retry(shop, run).state, shop.rows("closing")) == ("succeeded", [(145,)])


def test_a_failed_turn_is_put_in_its_place_in_a_carried_balance(shop):
    shop.sql("create table balance as select 1 as total")
    carry = query("carry", "balance", f"select total * 2 + ({TOTAL}) as total from balance")
    run = turns(shop, GATE, carry, query("show", "after_{region}", "table balance"))
    assert open_and_retry(shop, run).state == "succeeded"
    assert [shop.rows(f"after_{region}") for region in "NSE"] == [[(32,)], [(69,)], [(145,)]]


def test_a_balance_carried_in_place_is_refused(shop):
    shop.sql("create table balance as select 1 as total")
    run = turns(shop, GATE, script("carry", f"update balance set total = total * 2 + ({TOTAL})"))
    assert "needs the table “balance” as it was before the step “workflow_loop/2/carry”" in refusal(
        shop, run
    )


@pytest.mark.parametrize("destination", ["results", "results_{region}"])
def test_changed_filters_of_an_input_and_of_the_driver_apply_to_every_call(shop, destination):
    failing_for_south(shop)
    shop.sql('create table "results_E" as select 1 as older')
    run = shop.attempt(each := fan_out(destination))
    mend_south(shop)
    each["inputs"]["sales"]["filter"] += " and amount < 15"
    each["driver"]["filter"] = "region <> 'E'"
    shop.put({"name": "main", "steps": [each]})
    assert shop.retry(run, latest=True).state == "succeeded"
    tables = sorted({destination.format(region=region) for region in "NS"})
    assert [row for name in tables for row in shop.rows(name)] == [("N", 10), ("S", 5)]
    assert shop.rows("results_E") == [(1,)]


@pytest.mark.parametrize("keep_finished", [False, True])
@pytest.mark.parametrize("mode", ["replace", "append", "replace_matching"])
def test_an_old_run_is_not_retried_after_a_new_one(shop, mode, keep_finished):
    failing_for_south(shop)
    old = shop.attempt(fan_out(mode=mode, tag=["region"]))
    mend_south(shop)
    shop.start("main")
    assert "A later run has written the table “results”" in refusal(
        shop, old, keep_finished=keep_finished
    )


def test_a_later_run_that_wrote_other_tables_is_no_obstacle(shop):
    north = shop.attempt(GATE, query("sum", "out_{region}", TOTAL), **NORTH)
    shop.start("main", {"region": "S"})
    assert (open_and_retry(shop, north).state, shop.rows("out_N")) == ("succeeded", [(30,)])


def test_another_workflows_result_is_not_undone(shop):
    run = shop.attempt(GATE, SLICE, **NORTH)
    shop.put({"name": "other", "steps": [query("slice", "slice", "select 31 as total")]})
    shop.start("other")
    assert "A later run has written the table “slice”" in refusal(shop, run)


def test_a_working_table_that_another_workflow_replaced_is_made_again(shop):
    run = shop.attempt(SLICE, GATE, BOOK, **NORTH)
    shop.put({"name": "other", "steps": [query("slice", "slice", "select 31 as total")]})
    shop.start("other")
    assert (open_and_retry(shop, run).state, shop.rows("report")) == ("succeeded", [("N", 30)])


@pytest.mark.parametrize("mode", ["replace", "append", "replace_matching"])
def test_a_deleted_destination_is_made_again(shop, mode):
    failing_for_south(shop)
    run = shop.attempt(fan_out("out_{region}", mode, ["region"]))
    delete_table(shop.user, shop.project, "out_N")
    mend_south(shop)
    assert called(shop.retry(run)) == ["N", "S"]
    assert [shop.rows(f"out_{region}")[0] for region in "ENS"] == ALL


HIDDEN_READS = {
    "a WITH query of its name": query(
        "book", "out", "with slice as (select * from slice) table slice"
    ),
    "a DO block": script("book", "do $$ begin create table out as table slice; end $$"),
    "dynamic SQL": script(
        "book", "do $$ begin execute 'create table out as table sl' || 'ice'; end $$"
    ),
    "joins in parentheses": query("book", "out", "select total from (slice join divisors on true)"),
    "a view": query("book", "out", "table seen"),
    "a function": query("book", "out", "select looked()"),
}


@pytest.mark.parametrize("how", HIDDEN_READS)
def test_a_table_is_made_again_however_a_step_reads_it(shop, how):
    shop.sql(
        """create table slice (total bigint); create view seen as table slice;
        create function looked() returns bigint language plpgsql as
        'declare n bigint; begin select total into n from slice; return n; end'"""
    )
    run = shop.attempt(SLICE, GATE, HIDDEN_READS[how], **NORTH)
    shop.sql("update slice set total = 999")
    assert (open_and_retry(shop, run).state, shop.rows("out")) == ("succeeded", [(30,)])


def test_a_script_that_catches_errors_counts_as_reading_every_table(shop):
    text = """do $$ begin perform 1 / divisor from divisors; create table out as select 'ok'::text;
        exception when division_by_zero then create table out as select 'failed'::text; end $$"""
    run = shop.attempt(script("try", text), GATE, **NORTH)
    shop.sql("update divisors set divisor = 1")
    assert (open_and_retry(shop, run).state, shop.rows("out")) == ("succeeded", [("ok",)])


def test_a_changed_function_view_or_dimension_is_a_changed_source(shop):
    def define(n):
        shop.sql(
            f"""create or replace function rate() returns int language sql as 'select {n}';
            create or replace view seen as select {n} as n;
            drop table if exists names; create table names as select '{n}'::text as name"""
        )
        shop.start("load")

    shop.put(
        {
            "name": "load",
            "steps": [step("load_dimension", dimension="D", source="names", levels=["name"])],
        }
    )
    define(1)
    steps = query("a", "a", "select rate()"), query("b", "b", "table seen")
    members = query("c", "c", "select member::int from {d}")
    run = shop.attempt(
        *steps, members, GATE, variables={"d": {"type": "dimension", "value": "D"}}, **NORTH
    )
    define(2)
    assert reused(open_and_retry(shop, run)) == []
    assert [shop.rows(name) for name in "abc"] == [[(2,)]] * 3


def test_update_rows_is_done_again_with_the_table_that_it_changes(shop):
    logged = script("log", "insert into log values ({region})")
    assert open_and_retry(shop, turns(shop, logged, SLICE, DOUBLE, GATE, BOOK)).state == "succeeded"
    assert shop.rows("report") == [("E", 14), ("N", 60), ("S", 10)]
    assert shop.rows("log") == [("E",), ("N",), ("S",)]


def test_update_rows_is_done_again_in_a_loops_own_second_try(shop):
    opening = script("open", "select nextval('gate')")
    shop.put({"name": "turn", "steps": [SLICE, DOUBLE, GATE, BOOK, opening]})
    run = shop.run(LOOP | {"retries": 1})
    assert shop.rows("report") == [("E", 14), ("N", 60), ("S", 10)]
    assert {record.state for record in run.steps.all()} == {"succeeded"}


@pytest.mark.parametrize("before", [None, 5])
def test_a_step_whose_condition_is_now_false_leaves_the_table_as_it_was_before(shop, before):
    if before:
        shop.sql(f"create table slice as select {before} as total")
    run = shop.attempt(SLICE | {"condition": "0 in (table divisors)"}, GATE, **NORTH)
    shop.sql("update divisors set divisor = 1")
    assert open_and_retry(shop, run).state == "succeeded"
    assert shop.rows("slice") == [(before,)] if before else "slice" not in shop.tables()


@pytest.mark.parametrize("before", [None, 5])
def test_a_step_whose_condition_is_now_false_passes_on_no_other_runs_table(shop, before):
    if before:
        shop.sql(f"create table slice as select {before} as total")
    run = shop.attempt(SLICE | {"condition": "0 in (table divisors)"}, GATE, BOOK, **NORTH)
    shop.put({"name": "other", "steps": [query("slice", "slice", "select 31 as total")]})
    shop.start("other")
    shop.sql("update divisors set divisor = 1")
    assert "“slice”" in refusal(shop, run)
    assert (shop.rows("slice"), shop.rows("report")) == ([(31,)], [])


def test_a_step_that_failed_inside_a_finished_sub_workflow_is_tried_again(shop):
    shop.sql("create table clean as select 100 as amount")
    clean = query("clean", "clean", "select amount / divisor as amount from sales, divisors")
    shop.put({"name": "child", "steps": [clean | {"continue_on_error": True}]})
    total = query("total", "total", "select sum(amount) from clean")
    run = shop.attempt(step("run_workflow", workflow="child"), total, GATE, **NORTH)
    shop.sql("update divisors set divisor = 1")
    again = open_and_retry(shop, run)
    assert (shop.rows("total"), control.warnings_of(again)) == ([(42,)], [])


IN_PLACE = {
    "an append": step("append", "book", source="slice", target="report"),
    "a script": BOOK,
    "an update": step(
        "update_rows",
        "book",
        table="divisors",
        assignments=[{"name": "divisor", "expression": "(table slice)"}],
    ),
    "a call that appends": call(name="book")
    | {"outputs": {"result": {"table": "report", "mode": "append"}}},
}


@pytest.mark.parametrize("kind", IN_PLACE)
def test_work_that_is_out_of_date_and_cannot_be_done_twice_is_refused_or_kept_on_request(
    shop, kind
):
    run = shop.attempt(SLICE, IN_PLACE[kind], GATE, query("last", "last", "select 1"), **NORTH)
    shop.sql("insert into sales values ('N', 1)")
    said = refusal(shop, run)
    assert "The step “book” is out of date" in said
    assert "change in the table “sales”" in said
    before = shop.rows("report"), shop.rows("divisors")
    again = shop.retry(run, keep_finished=True)
    assert (again.state, reused(again)) == ("succeeded", ["slice", "book"])
    assert (shop.rows("report"), shop.rows("divisors")) == before
    warnings = " ".join(map(str, control.warnings_of(again)))
    assert warnings.count("“slice” was kept. There is a change in the table “sales”.") == 1


def test_an_append_is_kept_when_others_append_too_or_other_rows_change(shop):
    run = shop.attempt(IN_PLACE["a call that appends"], GATE, **NORTH)
    shop.put({"name": "other", "steps": [script("add", "insert into report values ('X', 1)")]})
    shop.start("other")
    shop.sql("update sales set amount = 6 where region = 'S'")
    assert reused(open_and_retry(shop, run)) == ["book"]
    assert shop.rows("report") == [("N", 30), ("X", 1)]


def test_a_source_that_the_run_has_changed_is_never_changed_twice(shop):
    run = shop.attempt(
        query("more", "sales", "select region, amount * 2 as amount from sales"), GATE, **NORTH
    )
    shop.sql("update sales set amount = 1 where region = 'S'")
    assert "The step “more” is out of date" in refusal(shop, run)


def test_merges_of_later_turns_come_after_the_failed_turns(shop):
    row = query("row", "row", f"select 'last' as name, ({TOTAL}) as total")
    run = turns(shop, GATE, row, step("append", source="row", target="latest", keys=["name"]))
    assert (open_and_retry(shop, run).state, shop.rows("latest")) == ("succeeded", [("last", 7)])


def test_a_document_and_a_dimension_are_made_again(shop):
    export = step("export_file", source="slice", path="out.csv")
    load = step("load_dimension", dimension="Totals", source="slice", levels=["total"])
    send = step("copy_document", path="out.csv", to="{region}.csv")
    members = query("members", "members_{region}", "select member from {geo}")
    shop.project.variables.create(name="geo", value={"type": "dimension", "value": "Totals"})
    assert (
        open_and_retry(shop, turns(shop, SLICE, export, load, GATE, send, members)).state
        == "succeeded"
    )
    with shop.documents.open("N.csv") as north, shop.documents.open("out.csv") as last:
        assert (north.read(), last.read()) == (b"total\n30\n", b"total\n7\n")
    assert shop.rows("members_N") == [("30",)]


def test_a_file_that_was_moved_away_is_kept_until_another_takes_its_place(shop):
    shop.save_document("in.csv", b"total\n30\n")
    steps = (
        step("import_file", path="in.csv", target="slice"),
        step("rename_document", path="in.csv", to="done.csv"),
    )
    run = shop.attempt(*steps, GATE, BOOK, **NORTH)
    assert reused(shop.retry(run)) == ["import_file", "rename_document"]
    shop.save_document("in.csv", b"total\n31\n")
    assert (open_and_retry(shop, run).state, shop.rows("report")) == ("succeeded", [("N", 31)])
    assert [entry.path for entry in shop.documents.listing()] == ["done.csv"]


def test_finished_work_that_used_chance_is_kept_with_its_warnings(shop):
    warn = step("check", query="table sales", severity="warn", message="Odd")
    run = shop.attempt(query("draw", "drawn", "select random(), now()"), warn, GATE, **NORTH)
    drawn, again = shop.rows("drawn"), open_and_retry(shop, run)
    assert (shop.rows("drawn"), reused(again)) == (drawn, ["draw", "check"])
    assert "Odd." in str(*control.warnings_of(again))


FIRST = script("first", "insert into log values ('once')")


@pytest.mark.parametrize(
    "steps",
    [[FIRST | {"name": "other"}], [FIRST | {"script": "insert into log values ('other')"}], []],
    ids=["renamed", "changed", "removed"],
)
def test_the_latest_revision_is_refused_where_it_edits_a_finished_append(shop, steps):
    run = shop.attempt(FIRST, SLICE, GATE, **NORTH)
    shop.put({"name": "main", "steps": [*steps, SLICE, GATE]})
    assert "The step “first”" in refusal(shop, run, latest=True).replace(
        "What the step", "The step"
    )
    shop.put({"name": "main", "steps": [SLICE | {"query": "select 1 as total"}, FIRST, GATE, BOOK]})
    assert shop.retry(run, latest=True).state == "succeeded"
    assert (shop.rows("log"), shop.rows("report")) == ([("once",)], [("N", 1)])


def test_a_mended_macro_is_called_again_for_every_row(shop):
    shop.put(total_macro(query("sum", "result", "select 1 / (count(*) - 2) as x from sales")))
    run = shop.attempt(fan_out())
    shop.put(total_macro())
    assert (called(shop.retry(run, latest=True)), shop.rows("results")) == (["E", "N", "S"], ALL)


def test_the_plan_says_what_is_kept_and_why_the_rest_is_done(shop):
    failing_for_south(shop)
    run = shop.attempt(
        FIRST,
        query("copy", "copy", "table sales"),
        fan_out(),
        query("last", "last", "table results"),
    )
    shop.sql("update sales set amount = 5 where region in ('S', 'E')")
    steps = retrying.plan(shop.user, run).steps
    assert [(s.path, s.kept, s.again, s.new, s.perhaps) for s in steps] == [
        ("first", 1, 0, 0, 0),
        ("copy", 0, 1, 0, 0),
        ("each", 1, 1, 1, 0),
        ("last", 0, 0, 1, 0),
    ]
    assert str(*steps[2].reasons) == "There is a change in the table “sales”."
    assert shop.schemas("macrostage_") == []


def test_a_call_reads_a_document_as_the_steps_before_it_left_it(shop):
    def export(name):
        return step("export_file", name, source=name, path="rate.csv")

    shop.sql("create table early as select 1 as rate; create table late as select 2 as rate")
    load = step("import_file", path="rate.csv", target="result")
    shop.put(total_macro(step("check", query="select from sales where amount = 0"), load))
    shop.sql("update sales set amount = 0 where region = 'S'")
    each = fan_out("out_{region}", continue_on_error=True)
    run = shop.attempt(
        export("early"), each, query("next", "next", "select 1"), export("late"), GATE, **NORTH
    )
    mend_south(shop)
    assert (open_and_retry(shop, run).state, shop.rows("out_S")) == ("succeeded", [(1,)])


@pytest.mark.parametrize("condition", [None, "true"], ids=["before its calls", "after them"])
def test_a_fan_out_that_fails_as_a_whole_is_no_obstacle_to_putting_results_back(shop, condition):
    export = step("export_file", source="result", path="{region}.csv", condition=condition)
    shop.put(total_macro(total_macro()["steps"][0], export))
    shop.put({"name": "turn", "steps": [fan_out("r_{region}"), query("n", "n", "select 1 as n")]})
    # The second turn exports to the same paths, and so fails.
    loop = LOOP | {"on_error": "stop", "continue_on_error": True}
    run = redo_after(shop, "retry", [loop], 'drop table "r_N", n')
    assert run.state == "succeeded", text_of(run.error)
    assert (shop.rows("r_N"), shop.rows("n")) == ([("N", 30)], [(1,)])

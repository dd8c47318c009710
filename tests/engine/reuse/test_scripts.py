"""What scripts do besides making tables: indexes, triggers, types, sequences, logs and refills."""

import pytest

from macroportal.warehouse.sql.scripts import emptied
from tests.engine.reuse.parts import DOUBLES, LOOP, MORE, STOP, TRIGGER, redo_after
from tests.fixtures import query, script, text_of
from tests.steps.builders import step

EMPTY = query("w", "w", "select ''::text as region, 0 as amount where false")
FILL = step("append", "fill", source="sales", target="w")
SUM = query("sum", "out", "select sum(amount) from w")
both_ways = pytest.mark.parametrize("how", ["retry", "changed"])


def result(shop, run):
    assert run.state == "succeeded", text_of(run.error)
    return shop.rows("out")


@both_ways
def test_a_table_made_again_gets_its_unique_index_again(shop, how):
    key = script("key", "create unique index on w (region)")
    fill = script("fill", "insert into w table sales on conflict do nothing")
    assert result(shop, redo_after(shop, how, [EMPTY, key, fill, SUM], MORE)) == [(22,)]


@both_ways
def test_a_table_made_again_gets_its_trigger_again(shop, how):
    shop.sql(DOUBLES)
    steps = [EMPTY, script("trigger", TRIGGER.format("w")), FILL, SUM]
    assert result(shop, redo_after(shop, how, steps, MORE)) == [(284,)]


@both_ways
@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("partition by list (region)", "alter table w attach partition sales default"),
        ("", "alter table sales inherit w"),
    ],
)
def test_a_new_child_changes_its_parent(shop, how, kind, change):
    shop.sql(f"create table w (like sales) {kind}")
    assert result(shop, redo_after(shop, how, [SUM], change)) == [(42,)]


def test_analysing_and_indexing_a_source_do_not_change_it(shop):
    tune = script("tune", "analyze sales; create index if not exists i on sales (region)")
    total = query("sum", "out", "select sum(amount) from sales")
    assert result(shop, redo_after(shop, "retry", [tune, total], MORE)) == [(142,)]


@pytest.mark.parametrize(
    "start", ["drop sequence n; create sequence n", "alter sequence n restart"]
)
def test_a_sequence_that_the_workflow_restarts_starts_again(shop, start):
    shop.sql("create sequence n")
    number = query("number", "out", "select max(n) from (select nextval('n') as n from sales) t")
    assert result(shop, redo_after(shop, "retry", [script("start", start), number], MORE)) == [(5,)]


@both_ways
@pytest.mark.parametrize(
    ("before", "text", "change", "expected"),
    [
        (
            "create domain cash as numeric(12, 0)",
            "select (sum(amount) / 9.0)::cash::text from sales",
            "drop domain cash; create domain cash as numeric(12, 2)",
            "4.67",
        ),
        (
            "create type k as enum ('N'); create table w as select 'N'::k as region",
            "select region::text from w",
            "alter type k rename value 'N' to 'North'",
            "North",
        ),
    ],
    ids=["domain", "enum"],
)
def test_a_changed_type_is_a_changed_source(shop, how, before, text, change, expected):
    shop.sql(before)
    assert result(shop, redo_after(shop, how, [query("out", "out", text)], change)) == [(expected,)]


def test_a_type_that_the_workflow_makes_and_drops_is_made_again(shop):
    use = query("use", "out", "select sum((row(amount)::k).a) from sales")
    steps = [script("make", "create type k as (a int)"), use, script("tidy", "drop type k")]
    assert result(shop, redo_after(shop, "retry", steps, MORE)) == [(142,)]


logs = pytest.mark.parametrize(
    ("before", "line"),
    [
        ("create table lines (id serial, t text)", "started"),
        ("create table lines (t text)", "update started"),
        (f"create table lines (t text); {DOUBLES} {TRIGGER.format('sales')}", "started"),
    ],
    ids=["serial", "word", "trigger elsewhere"],
)


@logs
def test_branches_may_insert_into_one_log(shop, before, line):
    shop.sql(before)
    insert = f"insert into lines (t) values ('{line}')"
    shop.run(script("a", insert), script("b", insert), type="advanced")
    assert len(shop.rows("lines")) == 2


@logs
def test_another_workflows_line_in_a_log_is_no_obstacle(shop, before, line):
    shop.sql(before)
    insert = f"insert into lines (t) values ('{line}')"
    shop.sql("create table stops as select 1 as x")
    run = shop.attempt(script("start", insert), STOP, script("end", insert))
    shop.put({"name": "other", "steps": [script("log", insert), script("go", "delete from stops")]})
    assert shop.start("other").state == shop.retry(run).state == "succeeded"
    assert len(shop.rows("lines")) == 3


REFILL = script("load", "truncate w; insert into w table sales")


@both_ways
@pytest.mark.parametrize(
    "steps",
    [
        [REFILL],
        [script("load", "create table if not exists w (); delete from w"), FILL],
        [step("delete_rows", table="w", all_rows=True), FILL],
    ],
    ids=["truncate", "delete", "all_rows"],
)
def test_emptying_and_filling_can_be_done_twice(shop, how, steps):
    shop.sql("create table w as table sales")
    assert result(shop, redo_after(shop, how, [*steps, SUM], MORE)) == [(142,)]


def test_refreshing_a_materialized_view_can_be_done_twice(shop):
    shop.sql("create materialized view w as table sales")
    steps = [script("refresh", "refresh materialized view w"), SUM]
    assert result(shop, redo_after(shop, "retry", steps, MORE)) == [(142,)]


def test_a_refill_follows_a_change_of_its_tables_columns(shop):
    shop.sql("create table w (region text, amount numeric)")
    change = "alter table w alter amount type numeric(9, -1)"
    found = result(shop, redo_after(shop, "changed", [REFILL, SUM], change))
    assert found == result(shop, shop.start("main")) != [(42,)]


def test_a_table_that_a_script_replaced_is_put_back_when_the_script_is_skipped(shop):
    shop.sql("create table out as select 1 as older")
    text = "drop table if exists w, out; create table out as table sales"
    make = script("make", text, condition="(select count(*) < 5 from sales)")
    assert result(shop, redo_after(shop, "retry", [make], MORE)) == [(1,)]


def test_a_dropped_table_does_not_keep_its_type_from_being_dropped(shop):
    shop.sql("create type k as enum ('N'); create table w as select 'N'::k as region")
    shop.run(step("drop_table", table="w"), script("tidy", "drop type k"))
    assert "w" not in shop.tables()


def test_a_view_that_each_turn_makes_anew_is_no_obstacle(shop):
    view = script("view", 'drop view if exists v; create view v as table "t_{region}"')
    turn = [query("t", "t_{region}", "table sales"), view, query("sum", "out", "table v")]
    shop.put({"name": "turn", "steps": turn})
    assert len(result(shop, redo_after(shop, "retry", [LOOP], MORE))) == 5


MOVE = script("move", "create table out as select * from v union all table sales; truncate w")


def test_rows_that_were_read_before_the_emptying_are_put_back_to_be_read_again(shop):
    shop.sql("create table w as table sales; create view v as table w")
    assert sum(amount for _, amount in result(shop, redo_after(shop, "retry", [MOVE], MORE))) == 184


def test_a_large_table_is_put_back_when_the_step_that_emptied_it_is_removed(shop):
    shop.sql("create table w as select n, repeat('x', 1000) from generate_series(1, 30000) n")
    failed = shop.attempt(script("empty", "truncate w"), query("stop", "out", "select 1 / 0"))
    shop.put({"name": "main", "steps": [query("stop", "out", "select count(*) from w")]})
    assert result(shop, shop.retry(failed, latest=True)) == [(30000,)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('-- all\nTRUNCATE TABLE a, public."B c"; delete from d', {"a", "B c", "d"}),
        ("delete from a where true; delete from d using a", set()),
        ("insert into d table a; truncate a", set()),
        ("do $$ begin if false then null; truncate a; end if; end $$", set()),
    ],
)
def test_only_a_statement_that_surely_empties_a_table_counts(text, names):
    assert emptied(text) & {"a", "B c", "d"} == names


def test_no_step_leaves_a_table_that_a_crash_would_empty(shop):
    making = """create unlogged table a (id serial primary key); insert into a default values;
        create unlogged table b (id int references a); alter table sales set unlogged"""
    shop.run(script("make", making))
    assert shop.select("select relname from pg_class where relpersistence = 'u'") == []
    assert shop.rows("a") == [(1,)]


@pytest.mark.parametrize("kind", ["view", "materialized view"])
def test_a_script_that_drops_with_cascade_drops_a_view_that_was_added_since(shop, kind):
    shop.run(script("make", "drop table if exists w cascade; create table w as table sales"))
    shop.sql(f"create {kind} later as table w")
    assert shop.start("main", changed_only=True).state == "succeeded"
    assert "later" not in shop.tables()
    assert shop.start("main", changed_only=True).steps.get().detail["reused"]


@pytest.mark.parametrize(
    ("text", "added"),
    [
        (
            "truncate w cascade; insert into w values (1)",
            "create table later (id int references w); insert into later values (1)",
        ),
        (
            "drop function if exists one cascade; create function one() returns int return 1",
            "create view later as select one()",
        ),
    ],
)
def test_a_cascade_also_reaches_what_was_put_on_a_key_or_a_function_since(shop, text, added):
    shop.sql("create table w (id int primary key)")
    shop.run(script("make", text))
    shop.sql(added)
    assert shop.start("main", changed_only=True).state == "succeeded"
    assert "later" not in shop.tables() or shop.rows("later") == []

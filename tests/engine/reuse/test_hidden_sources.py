"""A step rests on more than its own SQL shows: on its tables' definitions, and on row order."""

import pytest

from macroportal.messages import Conflict
from tests.engine.reuse.parts import DOUBLES, LOOP, STOP, TRIGGER, called, redo_after, reused
from tests.fixtures import call, fan_out, query, script, text_of, total_macro
from tests.steps.builders import step

slow = pytest.mark.slow
SUM = query("sum", "out", "select sum(amount) from w")
REFILL = script("load", "delete from w; insert into w (region, amount) table sales")
REFRESH = script("load", "refresh materialized view w")
RATE = "create or replace function rate() returns int language sql as 'select {}';"
AT_RATE = "select region, amount * rate() as amount from sales"


def changed(shop):
    run = shop.start("main", changed_only=True)
    assert run.state == "succeeded", text_of(run.error)
    return run


@pytest.mark.parametrize(
    ("before", "load"),
    [
        ("create table w (like sales, loaded date default current_date)", REFILL),
        ("create materialized view w as select *, current_date from sales", REFRESH),
        pytest.param(
            """alter table sales enable row level security, force row level security;
            create policy p on sales using (current_date > '2000-01-01')""",
            query("load", "w", "table sales"),
            marks=slow,
        ),
    ],
    ids=["default", "materialized view", "policy"],
)
def test_a_step_uses_the_clock_where_its_table_does(shop, before, load):
    shop.sql(before)
    shop.run(load, SUM)
    assert reused(changed(shop)) == []


@slow
def test_a_step_that_only_reads_a_table_does_not_use_its_clock(shop):
    shop.sql(
        """alter table sales add loaded date default current_date;
        create materialized view w as select *, now() from sales"""
    )
    shop.run(SUM, query("copy", "copy", "table sales"))
    assert reused(changed(shop)) == ["sum", "copy"]


@slow
@pytest.mark.parametrize("calling", [call, fan_out])
def test_a_call_that_is_passed_over_learns_that_its_view_now_uses_the_clock(shop, calling):
    shop.sql("alter table sales rename to raw; create view sales as table raw")
    shop.run(calling())
    shop.sql("create or replace view sales as select * from raw where current_date > '2000-01-01'")
    changed(shop)
    assert "N" in called(changed(shop))


@slow
def test_a_value_that_starts_with_today_is_the_clock(shop):
    shop.run(query("noon", "out", "select {at}::timestamp"), variables={"at": "today 12:00"})
    assert reused(changed(shop)) == []


AGGREGATE = "create or replace aggregate total (int) (sfunc = int4pl, stype = int, initcond = {});"
OPERATOR = "create operator <+> (leftarg = int, rightarg = int, function = {});"


@pytest.mark.parametrize("how", [pytest.param("retry", marks=slow), "changed"])
@pytest.mark.parametrize(
    ("before", "load", "change", "total"),
    [
        pytest.param(
            f"{RATE.format(1)} create materialized view w as {AT_RATE}",
            REFRESH,
            RATE.format(2),
            84,
            id="materialized view",
        ),
        pytest.param(
            f"""{RATE.format(1)} create table w (like sales); create rule r as on insert to log
            do also insert into w {AT_RATE}""",
            script("load", "delete from w; delete from log; insert into log values ('N')"),
            RATE.format(2),
            84,
            id="rule",
            marks=slow,
        ),
        pytest.param(
            f"create table w (like sales); create view v as table w; {DOUBLES}"
            + TRIGGER.format("w"),
            query("load", "w", "table sales"),
            "drop trigger t on w",
            42,
            id="trigger that has gone",
            marks=slow,
        ),
        pytest.param(
            AGGREGATE.format(0),
            query("load", "w", "select total(amount) as amount from sales"),
            AGGREGATE.format(100),
            142,
            id="aggregate",
            marks=slow,
        ),
        pytest.param(
            OPERATOR.format("int4pl"),
            query("load", "w", "select amount <+> 2 as amount from sales"),
            f"drop operator <+> (int, int); {OPERATOR.format('int4mul')}",
            84,
            id="operator",
            marks=slow,
        ),
    ],
)
def test_a_step_rests_on_the_functions_that_it_runs_unseen(shop, how, before, load, change, total):
    shop.sql(before)
    run = redo_after(shop, how, [load, SUM], change)
    assert (run.state, shop.rows("out")) == ("succeeded", [(total,)]), text_of(run.error)


@slow
def test_a_step_rests_on_the_projects_own_collation(shop):
    shop.sql("create collation words (locale = 'C')")
    shop.run(query("first", "out", "select min(region collate words) = 'E' from sales"))
    assert reused(changed(shop)) == ["first"]
    shop.sql("drop collation words; create collation words (locale = 'POSIX')")
    assert reused(changed(shop)) == []


@slow
def test_a_table_made_again_gets_its_foreign_key_again(shop):
    make = """drop table if exists w, kept; create table w as table sales;
        create table kept as table regions; alter table kept add primary key (region)"""
    link = "alter table w add foreign key (region) references kept on delete cascade"
    trim = "delete from kept where region = 'N'"
    shop.run(script("make", make), script("link", link), script("trim", trim), SUM)
    shop.sql("drop table w")
    changed(shop)
    assert shop.select("select sum(amount) from w") == shop.rows("out") == [(12,)]


EMPTY = query("w", "w", "select * from regions limit 0")
IN_ORDER = query("order", "out", "select string_agg(region, '') from w")


def test_a_failed_turns_rows_go_in_their_place_where_a_later_step_goes_by_order(shop):
    add = script("add", "insert into w select {region}")
    check = step("check", "check", query="select from log where region = {region}")
    shop.put({"name": "turn", "steps": [check, add]})
    shop.sql("insert into log values ('N')")
    run = shop.attempt(EMPTY, LOOP, IN_ORDER)
    shop.sql("delete from log")
    assert (shop.retry(run).state, shop.rows("out")) == ("succeeded", [("NSE",)])
    assert len(reused(changed(shop))) == 3


@slow
def test_appends_that_change_places_are_done_again_where_a_later_step_goes_by_order(shop):
    north, south = (script(name, f"insert into w values ('{name}')") for name in "NS")
    shop.run(EMPTY, north, south, IN_ORDER)
    shop.put({"name": "main", "steps": [EMPTY, south, north, IN_ORDER]})
    changed(shop)
    assert shop.rows("out") == [("SN",)]


@slow
def test_a_retry_does_not_drop_a_table_that_somebody_has_put_in_place_of_its_own(shop):
    shop.sql("create table stops as select 1 as x")
    run = shop.attempt(query("load", "w", "table sales"), SUM, STOP)
    shop.sql("drop table w; create table w as select 5 as amount; delete from stops")
    shop.put({"name": "main", "steps": [SUM | {"query": "select max(amount) from w"}, STOP]})
    with pytest.raises(Conflict, match="the table “w”"):
        shop.retry(run, latest=True)
    assert shop.rows("w") == [(5,)]


def test_a_retry_does_not_drop_a_log_that_it_made_and_others_have_added_to(shop):
    shop.sql("create table stops as select 1 as x")
    text = "create table if not exists w (line text); insert into w values ('own')"
    run = shop.attempt(script("log", text), STOP)
    shop.sql("insert into w values ('other'); delete from stops")
    with pytest.raises(Conflict, match="the table “w”"):
        shop.retry(run)
    assert shop.retry(run, keep_finished=True).state == "succeeded"
    assert shop.rows("w") == [("other",), ("own",)]


@slow
@pytest.mark.parametrize(
    "drop", ["drop table if exists copy, w", "do $$ begin drop table if exists w, copy; end $$"]
)
def test_a_script_drops_a_table_that_was_not_there_when_it_last_ran(shop, drop):
    tidy = script("tidy", f"{drop}; create table copy as table sales")
    shop.run(tidy, step("append", source="copy", target="w"), SUM)
    changed(shop)
    assert shop.rows("out") == [(42,)]


@pytest.mark.parametrize(
    "row", ['null::"Shape"', pytest.param('cast(null as public."Shape")', marks=slow)]
)
def test_a_step_rests_on_a_table_that_serves_as_its_type(shop, row):
    shop.sql('create table "Shape" (n numeric(9, 1))')
    typed = f"select n from json_populate_record({row}, json_build_object('n', 1.26))"
    shop.run(query("typed", "out", typed), query("other", "other", "select 1::int as shape"))
    shop.sql('alter table "Shape" alter n type numeric(9, 2)')
    assert reused(changed(shop)) == ["other"]
    assert shop.select("select n::text from public.out") == [("1.26",)]


@slow
def test_a_call_uses_the_clock_where_its_own_destination_does(shop):
    shop.sql('create table "out_N" (region text, total bigint, at timestamptz default now())')
    result = {"table": "out_{region}", "mode": "replace_matching", "tag": ["region"]}
    shop.run(fan_out() | {"outputs": {"result": result}})
    assert called(changed(shop)) == ["N"]


@pytest.mark.parametrize("how", ["retry", "changed"])
def test_work_is_done_again_in_another_time_zone(shop, settings, how):
    month = "select extract(month from timestamptz '2026-01-31 23:30Z')::int as total"
    shop.put(total_macro(query("month", "result", month)))
    shop.sql("create table stops as select 1 as x" + " where false" * (how == "changed"))
    steps = [query("month", "w", month), query("copy", "out", "table w"), call(), fan_out()]
    run = shop.attempt(*steps, STOP)
    assert shop.marks() == {}
    settings.TIME_ZONE = "Europe/Paris"
    shop.sql("delete from stops")
    assert "time zone has changed" in shop.marks()["out"]
    run = shop.retry(run) if how == "retry" else changed(shop)
    assert run.state == "succeeded", text_of(run.error)
    assert shop.select("table out union table one union table results") == [(2,)]
    assert shop.marks() == {}


def test_work_is_done_again_after_an_upgrade_unless_it_cannot_be_done_twice(shop, monkeypatch):
    shop.sql("create table stops as select 1 as x")
    steps = [query("copy", "w", "table sales"), SUM, fan_out()]
    booking = step("append", source="regions", target="log")
    shop.put({"name": "booking", "steps": [booking, STOP]})
    shop.run(*steps)
    failed = shop.start("booking")
    monkeypatch.setattr("runs.engine.reuse.tracker.PROGRAM", "newer")
    run = changed(shop)
    assert (reused(run), called(run)) == ([], ["E", "N", "S"])
    assert called(changed(shop)) == []
    shop.sql("delete from stops")
    with pytest.raises(Conflict, match="another version of macroportal"):
        shop.retry(failed)
    assert shop.retry(failed, keep_finished=True).state == "succeeded"
    assert len(shop.rows("log")) == 3

"""A call is passed over only while all that its result rests on is the same."""

import pytest

from tests.engine.reuse.parts import LOOP, STOP, called, redo_after, reused
from tests.fixtures import call, fan_out, port, query, script, text_of, total_macro
from tests.steps.builders import step
from tests.steps.reports import warnings_of

slow = pytest.mark.slow
OWN_ROWS = "region = {region}"
CAPS = "create table caps as select 100 as n; create table other_caps as table caps;"
CAP = "create or replace function cap() returns int language sql as 'select n from public.{}';"
OTHER_SLICE = "update sales set amount = 6 where region = 'S'"
LOWER = "update caps set n = 15"


def each(table="sales", filter=OWN_ROWS, **inputs):
    made = fan_out()
    made["inputs"] |= {"sales": {"table": table, "filter": filter}, **inputs}
    return made


def for_each_region(statement):
    return "".join(f"{statement.format(region)};" for region in "NSE")


def changed(shop, change="select"):
    shop.sql(change)
    run = shop.start("main", changed_only=True)
    assert run.state == "succeeded", text_of(run.error)
    return run


# Each ends by leaving N just its sale of 10, in a table that the input does not name.
UNNAMED_READS = {
    "a function in the filter": (
        CAPS + CAP.format("caps"),
        each(filter=f"{OWN_ROWS} and amount < cap()"),
        [OTHER_SLICE, LOWER],
    ),
    "a function that comes to read another table": (
        CAPS + CAP.format("other_caps"),
        each(filter=f"{OWN_ROWS} and amount < cap()"),
        [CAP.format("caps"), LOWER],
    ),
    "a function that catches an error": (
        """create table caps (n int); create function cap() returns int language plpgsql as
        'declare c int; begin select n into strict c from public.caps; return c;
        exception when no_data_found then return 100; end'""",
        each(filter=f"{OWN_ROWS} and amount < cap()"),
        ["insert into caps values (15)"],
    ),
    "a function under a view under a function": (
        """create function n() returns int language sql as 'select 100';
        create view caps as select n();"""
        + CAP.format("caps"),
        each(filter=f"{OWN_ROWS} and amount < cap()"),
        ["create or replace function n() returns int language sql as 'select 15'"],
    ),
    "a function under each call's own view": (
        "create function sold(r text) returns table (amount int) language sql as "
        "'select amount from public.sales where region = r';"
        + for_each_region("create view \"v_{0}\" as select * from sold('{0}')"),
        each("v_{region}", None),
        ["delete from sales where amount = 20"],
    ),
    "a table that the filter names with a variable": (
        for_each_region('create table "caps_{0}" as select 100 as n'),
        each(filter=OWN_ROWS + ' and amount < (table "caps_{region}")'),
        [OTHER_SLICE, 'update "caps_N" set n = 15'],
    ),
    "a partition of one call's source": (
        """delete from regions where region <> 'N';
        create table whole (like sales) partition by list (region);
        alter table whole attach partition sales default""",
        each("whole"),
        ["delete from sales where amount = 20"],
    ),
}


@slow
@pytest.mark.parametrize("kind", UNNAMED_READS)
def test_a_call_rests_on_all_that_its_input_reads(shop, kind):
    before, fan, changes = UNNAMED_READS[kind]
    shop.sql(before)
    shop.run(fan)
    for change in changes:
        changed(shop, change)
    assert ("N", 10) in shop.rows("results")


def test_a_filter_that_calls_a_function_still_spares_other_slices(shop):
    before, fan, _ = UNNAMED_READS["a function in the filter"]
    shop.sql(before)
    shop.run(fan)
    assert called(changed(shop, OTHER_SLICE)) == ["S"]
    assert called(changed(shop)) == []
    assert called(changed(shop, LOWER)) == ["N"]
    assert shop.rows("results") == [("E", 7), ("N", 10), ("S", 6)]


@slow
def test_a_retry_counts_unreceived_rows_again_where_a_function_reads_a_changed_table(shop):
    before, fan, _ = UNNAMED_READS["a function in the filter"]
    shop.sql(before)
    assert "received through “sales”: 1." in warnings_of(redo_after(shop, "retry", [fan], LOWER))


def test_unreceived_rows_are_counted_again_after_a_change_of_a_dimension(shop):
    shop.sql("create table names as table regions")
    shop.run(
        step("load_dimension", dimension="D", source="names", levels=["region"]),
        each(filter=OWN_ROWS + " and region in (select member from {geo})"),
        variables={"geo": {"type": "dimension", "value": "D"}},
    )
    run = changed(shop, "delete from names where region = 'N'")
    assert "received through “sales”: 2." in warnings_of(run)


@slow
@pytest.mark.parametrize("calling", [fan_out, call])
def test_a_call_rests_on_what_its_destinations_trigger_reads(shop, calling):
    scale = """create or replace function scale() returns trigger language plpgsql as
        'begin new.total := new.total * {}; return new; end';"""
    shop.sql(
        f"""{CAPS} {scale.format("(table public.caps)")}
        create table "out_N" (region text, total bigint);
        create trigger t before insert on "out_N" for each row execute function scale()"""
    )
    result = {"table": "out_{region}", "mode": "replace_matching", "tag": ["region"]}
    shop.run(calling() | {"outputs": {"result": result}})
    for change, total in ((LOWER, 450), (scale.format(2), 60)):
        changed(shop, change)
        assert shop.rows("out_N") == [("N", total)]


@pytest.mark.parametrize(
    "given",
    ["variable", *(pytest.param(w, marks=slow) for w in ("value", "default", "driver", "once"))],
)
def test_a_call_that_is_given_the_word_today_is_always_made(shop, given):
    macro = total_macro(query("day", "result", "select {day}::date"))
    default = "today" if given == "default" else "2026-01-31"
    shop.put(macro | {"ports": [*macro["ports"], port("day", "input", "scalar", default=default)]})
    shop.sql("alter table regions add cell text default 'today'")
    value = {"variable": "{closing}", "driver": "{cell}"}.get(given, "today")
    calling = call() if given == "once" else fan_out()
    calling["inputs"] |= {} if given == "default" else {"day": {"value": value}}
    shop.run(calling, variables={"closing": "today"})
    assert reused(changed(shop)) == []


@pytest.mark.parametrize("cascade", [pytest.param("", marks=slow), "cascade"])
def test_waiting_results_outlast_a_type_that_the_workflow_makes_anew(shop, cascade):
    text = f"""drop table if exists typed, results; drop type if exists size {cascade};
        create type size as enum ('small'); create table typed as
        select *, case when amount < 9 then 'small'::size end as size from sales"""
    shop.put(total_macro(query("all", "result", "table sales")))
    shop.run(script("type", text), each("typed"))
    assert called(changed(shop, OTHER_SLICE)) == ["S"]
    assert shop.rows("results") == shop.rows("typed")
    assert shop.columns("results") == shop.columns("typed")


@slow
def test_a_call_that_is_made_alone_gets_its_rows_in_the_order_of_a_full_run(shop):
    shop.sql(
        """drop table sales, regions; create table sales as
        select 'R' || n % 8 as region, n as amount from generate_series(1, 800) n;
        create table regions as select distinct region from sales"""
    )
    shop.put(total_macro(query("first", "result", "select amount from sales limit 3")))
    shop.run(each(filter="region <= {region}") | {"outputs": {"result": {"table": "r_{region}"}}})
    full = shop.rows("r_R5")
    assert (called(changed(shop, 'drop table "r_R5"')), shop.rows("r_R5")) == (["R5"], full)


MOVE_10 = "update sales set amount = 10 where amount = 10"
FIRST_ROW = {
    "a query": query("first", "first", "select amount from results limit 1"),
    "an extract": step("extract", source="results", columns=["amount"], limit=1, target="first"),
    "a loop": LOOP | {"driver": {"table": "results"}},
}


@slow
@pytest.mark.parametrize("calling", [fan_out(), call(table="results")], ids=["each", "once"])
@pytest.mark.parametrize("later", FIRST_ROW)
def test_the_order_of_a_slice_counts_where_a_later_step_takes_rows_unsorted(shop, calling, later):
    first = script("first", "create table if not exists first as select {amount}::int")
    shop.put({"name": "turn", "steps": [first]})
    shop.put(total_macro(query("all", "result", "table sales")))
    shop.run(script("clear", "drop table if exists first"), calling, FIRST_ROW[later])
    assert shop.rows("first") == [(10,)]
    assert (called(changed(shop, MOVE_10)), shop.rows("first")) == (["N"], [(20,)])


@slow
def test_the_order_of_a_slice_counts_in_a_window_whose_size_is_a_variable(shop):
    text = "select sum(amount) over (rows {size} preceding) from sales"
    shop.put(total_macro(query("sum", "result", text)) | {"variables": {"size": 1}})
    shop.run(call())
    changed(shop, MOVE_10)
    assert shop.rows("one") == [(20,), (30,)]


@slow
def test_a_workflow_that_makes_all_its_tables_anew_is_not_refused(shop):
    """Its working table is overwritten, and each step after the first reads it in another way."""
    shop.put({"name": "turn", "steps": [query("keep", "kept_{region}", 'table "own_{region}"')]})
    shop.sql("create table stops as select 1 as x")
    run = shop.attempt(
        query("work", "caps", "select max(amount) as n from sales"),
        script("function", CAP.format("caps")),
        each(filter=OWN_ROWS + " and amount < cap()"),
        fan_out("own_{region}", name="own"),
        LOOP,
        query("overwrite", "caps", "select 0 as n"),
        STOP,
    )
    for change in (
        OTHER_SLICE,
        "delete from regions where region = 'E'",
        'drop table results, "own_S"',
        "insert into sales values ('S', 50); delete from stops",
    ):
        assert "“stop”" in text_of(run.error)
        shop.sql(change)
        run = shop.retry(run)
    assert (run.state, shop.rows("results")) == ("succeeded", [("N", 30), ("S", 6)])
    assert (shop.rows("kept_S"), "kept_E" in shop.tables()) == ([("S", 56)], False)


@slow
@pytest.mark.parametrize("calling", [fan_out, call])
def test_calls_are_made_again_when_a_column_sorts_in_another_way(shop, calling):
    [(natural,)] = shop.select(
        "select oid::regcollation::text from pg_collation where collname in "
        "('und-x-icu', 'en_US.utf8', 'en_US') order by 1 limit 1"
    ) or pytest.skip("This server has no collation for a language.")
    shop.sql(
        """alter table sales add label text collate "C";
        update sales set label = case amount when 10 then 'a' else 'B' end"""
    )
    last = query("sum", "result", "select {region} as region, max(label) as total from sales")
    shop.put(total_macro(last))
    shop.run(calling())
    changed(shop, f"alter table sales alter label type text collate {natural}")
    assert ("N", "B") in shop.rows("results" if calling is fan_out else "one")

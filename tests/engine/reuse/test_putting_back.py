"""A retry that leaves a step out puts back what its first try threw away."""

from itertools import product

import pytest

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.recipes import recipes
from macroportal.warehouse.tables.workspace import Workspace
from tests.engine.reuse.parts import DOUBLES, MORE, TRIGGER, open_and_retry, redo_after, turns
from tests.fixtures import fan_out, query, script, text_of, total_macro
from tests.steps.builders import step

PLAIN = "create table w as select 'old' as region, 1 as amount"
ADORNED = f"""create type k as enum ('old'); {DOUBLES}
    create table "W's" (region text primary key); insert into "W's" values ('old');
    create table w (id serial, region text not null references "W's", amount int check (amount > 0),
        n bigint generated always as identity (increment 5), kind k default 'old',
        twice int generated always as (amount * 2) stored);
    create index on w (lower(region)); comment on column w.amount is '100%'; {TRIGGER.format("w")};
    insert into w (region, amount) values ('old', 1), ('old', 2);
    create view v as select region, amount from w; create view u as table v"""
PARTED = """create table w (region text primary key, amount int) partition by list (region);
    create table w1 partition of w for values in ('old'); create table w2 partition of w default;
    insert into w values ('old', 1), ('other', 2)"""
SECURED = f"""{PLAIN}; insert into w values ('hidden', 2); alter table w enable row level security;
    alter table w force row level security; create policy "P" on w using (amount <> 2)"""
STALE = """create materialized view w as select region, array[amount] from sales order by 2;
    create unique index on w (region, "array"); create view v as table w;
    create materialized view u as table w; update sales set amount = amount + 1"""
REMAKE = "create table w as table sales"
SLOW = pytest.mark.slow


def looks(shop):
    """Every table's rows and definition."""
    names = shop.tables() - {"sales", "stops"}
    with sessions.reading(shop.project.database) as session:
        found = recipes(Workspace.of_project(session), names)
    return {recipe.name: (recipe, shop.rows(recipe.name)) for recipe in found}


@pytest.mark.parametrize(
    ("before", "making"),
    [
        (ADORNED, script("s", f"select 1; drop table w cascade; {REMAKE}")),
        (ADORNED, script("s", "truncate w, \"W's\"; insert into \"W's\" values ('new')")),
        (f"{PLAIN}; create view v as table w", query("s", "w", "table sales")),
        *(
            pytest.param(*case, marks=SLOW)
            for case in [
                (f"{PLAIN}; create index on w (region)", query("s", "w", "table regions")),
                (f"{PLAIN}; create index on w (region)", step("drop_table", table="w")),
                (PLAIN, script("s", "truncate w; create unique index on w (region)")),
                (ADORNED, script("s", "truncate w restart identity")),
                (PLAIN, step("delete_rows", table="w", all_rows=True)),
                (PLAIN, script("s", f"do $$ begin drop table if exists W; {REMAKE}; end $$")),
                (ADORNED, script("s", "create or replace view v as table sales")),
                (ADORNED, script("s", "drop view if exists u, v; create view v as table regions")),
                (SECURED, script("s", "truncate w")),
                (SECURED, query("s", "w", "table sales")),
                (PARTED, script("s", "truncate w; insert into w values ('new', 3)")),
                (PARTED, script("s", f"drop table if exists w; {REMAKE}")),
            ]
        ),
    ],
)
def test_a_step_whose_condition_is_now_false_leaves_all_as_it_was(shop, before, making):
    shop.sql(before)
    expected = looks(shop)
    run = redo_after(
        shop, "retry", [making | {"condition": "(select count(*) < 5 from sales)"}], MORE
    )
    assert text_of(run.error) == ""
    assert looks(shop) == expected
    assert not shop.select("select from pg_tables where schemaname = 'macroportal_kept'")


@pytest.mark.parametrize(
    "text",
    [
        "refresh materialized view w",
        pytest.param(f"drop materialized view if exists w cascade; {REMAKE}", marks=SLOW),
        pytest.param(
            "drop materialized view if exists w cascade; create materialized view w as select 1",
            marks=SLOW,
        ),
        pytest.param("create materialized view if not exists new as table w", marks=SLOW),
    ],
)
def test_a_materialized_view_is_put_back_and_can_still_be_refreshed(shop, text):
    shop.sql(STALE)
    expected = {name: shop.select(f"table {name}") for name in "uvw"}
    making = script("s", text, condition="(select count(*) < 5 from sales)")
    assert text_of(redo_after(shop, "retry", [making], MORE).error) == ""
    assert {name: shop.select(f"table {name}") for name in "uvw"} == expected
    assert "new" not in shop.tables()
    shop.sql("refresh materialized view w; refresh materialized view u")
    assert len(shop.rows("v")) == len(shop.rows("u")) == len(shop.rows("sales"))


@SLOW
def test_the_rows_that_row_security_hides_come_back_too(shop):
    shop.sql(SECURED)
    making = script("s", "truncate w", condition="(select count(*) < 5 from sales)")
    assert text_of(redo_after(shop, "retry", [making], MORE).error) == ""
    shop.sql("alter table w disable row level security")
    assert shop.rows("w") == [("hidden", 2), ("old", 1)]


@pytest.mark.parametrize(
    ("before", "making"),
    [
        (f"{PLAIN}; create index on w (region)", query("s", "w", "table regions")),
        pytest.param(PLAIN, script("s", "truncate w; insert into w table sales"), marks=SLOW),
        pytest.param(PLAIN, step("delete_rows", table="w", all_rows=True), marks=SLOW),
    ],
)
def test_a_step_that_was_edited_away_leaves_all_as_it_was(shop, before, making):
    shop.sql(before)
    expected = looks(shop)
    failed = shop.attempt(making, query("stop", "out", "select 1 / 0"))
    shop.put({"name": "main", "steps": [step("check", "stop", query="select where false")]})
    assert text_of(shop.retry(failed, latest=True).error) == ""
    assert looks(shop) == expected


def test_a_dimension_is_put_back(shop):
    load = step("load_dimension", dimension="Geo", source="regions", levels=["region"])
    shop.run(load)
    shop.sql("delete from regions where region = 'N'")
    run = redo_after(
        shop, "retry", [load | {"condition": "(select count(*) < 5 from sales)"}], MORE
    )
    assert run.state == "succeeded"
    assert len(shop.select("table macroportal.members")) == 3


@SLOW
def test_a_table_that_only_dynamic_sql_names_is_put_back(shop):
    text = """do $$ begin if (select count(*) < 5 from sales) then
        execute 'drop table if exists ' || 'w'; execute 'create table w as table sales';
        end if; end $$"""
    shop.run(script("s", text))
    shop.sql("update sales set amount = 0")
    assert redo_after(shop, "retry", [script("s", text)], MORE).state == "succeeded"
    assert sum(amount for _, amount in shop.rows("w")) == 42


@SLOW
@pytest.mark.parametrize("gives_rows", [True, False])
def test_a_driver_row_that_goes_leaves_its_destination_as_it_was(shop, gives_rows):
    shop.sql('create table "out_N" as select 1 as old; create index on "out_N" (old)')
    if not gives_rows:
        macro = total_macro(query("nothing", "other", "select 1"))
        macro["ports"][2]["required"] = False
        shop.put(macro)
    expected = looks(shop)["out_N"]
    run = redo_after(
        shop, "retry", [fan_out("out_{region}")], "delete from regions where region = 'N'"
    )
    assert (text_of(run.error), looks(shop)["out_N"]) == ("", expected)


KEYED = "create table {} w (region text, amount int unique); insert into w table sales"
DEPENDENTS = {
    "views": "drop view if exists v cascade; create view v as table w; create view u as table v",
    "materialized": "drop materialized view if exists m; create materialized view m as table w",
    "older view": "create or replace view old as select region, amount from w",
    "older materialized": "drop materialized view kept; create materialized view kept as table w",
    "key": "drop table if exists x; create table x (amount int references w (amount))",
}
MAKINGS = {
    "filled": ("select", [script("s", KEYED.format("if not exists"))]),
    "dropped": ("select", [script("s", "drop table if exists w; " + KEYED.format(""))]),
    "read first": (
        "create table w as select *, 1 as more from sales",
        [
            query("read", "both", "select region from w union all select region from sales"),
            script("s", "drop table if exists w; " + KEYED.format("")),
        ],
    ),
}


BOTH_HELD_ROWS = ("read first", "older materialized")


def retry_under(shop, making, dependent):
    before, steps = MAKINGS[making]
    shop.sql(
        f"{before}; create view old as table sales; create materialized view kept as table sales"
    )
    count = query("count", "out", "select count(*) from w")
    return redo_after(shop, "retry", [*steps, script("put", DEPENDENTS[dependent]), count], MORE)


@pytest.mark.parametrize(
    ("making", "dependent"), sorted({*product(MAKINGS, DEPENDENTS)} - {BOTH_HELD_ROWS})
)
def test_what_the_first_try_put_on_a_table_is_not_in_the_retrys_way(shop, making, dependent):
    assert text_of(retry_under(shop, making, dependent).error) == ""
    assert shop.rows("out") == [(5,)]
    with sessions.reading(shop.project.database) as session:
        assert catalog.dependents(session)["w"]


def test_a_table_that_cannot_get_its_old_columns_back_is_named_and_left_whole(shop):
    assert "The columns of “w” cannot change" in text_of(retry_under(shop, *BOTH_HELD_ROWS).error)
    assert len(shop.rows("w")) == len(shop.rows("kept")) == 4


def test_a_loop_that_has_lost_its_first_turn_makes_its_table_again(shop):
    fill = """create table if not exists w (region text, amount int); truncate w;
        insert into w select * from sales where region = {region}"""
    view = "drop view if exists v; create view v as select * from w where region = {region}"
    gate = step("check", "gate", query="select from gate where not is_called and {region} = 'E'")
    failed = turns(shop, gate, script("fill", fill), script("view", view))
    shop.sql("delete from regions where region = 'N'")
    assert text_of(open_and_retry(shop, failed).error) == ""
    assert shop.rows("v") == [("E", 7)]

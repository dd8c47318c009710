"""A run of what changed passes over what is up to date, and gives the tables of a full run."""

import json

import pytest

from macroportal.warehouse.staging import packing
from runs.engine.fan_out import runner
from runs.engine.fan_out.call_thread import worker_for
from runs.engine.fan_out.pending import PendingCalls
from tests.engine.reuse.parts import DOUBLE, LOOP, NORTH, SLICE, called, reused
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.steps.builders import step
from tests.steps.reports import warnings_of


def changed(shop, **variables):
    run = shop.start("main", variables, changed_only=True)
    assert run.state == "succeeded", run.error
    return run


@pytest.mark.parametrize(
    ("destination", "mode"),
    [
        ("out", "replace"),
        pytest.param("out", "replace_matching", marks=pytest.mark.slow),
        pytest.param("out_{region}", "replace", marks=pytest.mark.slow),
    ],
)
def test_one_corrected_slice_of_240_makes_one_call(shop, monkeypatch, destination, mode):
    monkeypatch.setattr(packing, "STRETCH_PAGES", 8)
    shop.sql(
        """drop table sales, regions;
        create table sales as select 'R' || n % 240 as region, n::numeric as amount
            from generate_series(1, 7200) n;
        create table regions as select distinct region from sales"""
    )
    shop.put(
        total_macro(query("sum", "result", "select sum(amount + 0 / amount) as total from sales"))
    )
    shop.sql("update sales set amount = 0 where amount = 7")
    run = shop.attempt(fan_out(destination, mode, ["region"]))
    shop.sql("update sales set amount = 7 where amount = 0")
    assert called(shop.retry(run)) == ["R7"]
    table = destination.format(region="R7")
    assert shop.select(f"select total from \"{table}\" where region = 'R7'") == [(104610,)]
    nothing = changed(shop)
    assert (called(nothing), reused(nothing)) == ([], ["each"])
    # Every other row moves on disk, and the correction changes a sign alone.
    shop.sql(
        """create table again as select 'R9' as region, 0.5 as amount from generate_series(1, 99)
            union all select region, case amount when 5 then -5 else amount end from sales;
        drop table sales; alter table again rename to sales"""
    )
    assert called(changed(shop)) == ["R5", "R9"]
    shop.sql("update sales set amount = 5.00 where amount = -5")
    assert called(changed(shop)) == ["R5"]
    assert called(changed(shop)) == []
    table = destination.format(region="R5")
    assert shop.select(f"select total from \"{table}\" where region = 'R5'") == [(104550,)]


def test_only_the_steps_after_a_change_are_done(shop):
    steps = query("a", "a", "table sales"), query("b", "b", "select count(*) * {k} from regions")
    shop.run(*steps, query("c", "c", "select sum(amount) from a"), call(), variables={"k": 1})
    assert reused(changed(shop)) == ["a", "b", "c", "once"]
    shop.sql("update sales set amount = 6 where region = 'S'")
    assert (reused(changed(shop)), shop.rows("c")) == (["b", "once"], [(43,)])
    assert (reused(changed(shop, k=2)), shop.rows("b")) == (["a", "c", "once"], [(6,)])
    shop.sql("delete from a")
    assert (reused(changed(shop, k=2)), len(shop.rows("a"))) == (["b", "c", "once"], 4)
    assert reused(shop.start("main")) == []


@pytest.mark.parametrize(
    "text",
    [
        "select now()",
        "select current_date",
        "select random()",
        "select nextval('gate')",
        "table clock",
        "select drawn()",
        "select 'today'::date",
    ],
)
def test_work_that_uses_the_clock_chance_or_a_sequence_is_always_done(shop, text):
    shop.sql(
        "create view clock as select now(); "
        "create function drawn() returns float language sql as 'select random()'"
    )
    shop.run(query("a", "a", text), query("b", "b", "select pg_sleep(0)::text"))
    assert reused(changed(shop)) == ["b"]


def test_a_call_whose_macro_uses_chance_is_always_made(shop):
    shop.put(total_macro(query("sum", "result", "select random()")))
    shop.run(fan_out(), call())
    assert called(changed(shop)) == ["E", "N", "N", "S"]


def test_a_change_in_place_is_done_unless_its_table_is_made_in_the_same_workflow(shop):
    more = script("more", "insert into slice values (1)")
    shop.run(SLICE, DOUBLE, more, script("log", "insert into log values ('x')"), **NORTH)
    assert reused(changed(shop, region="N")) == ["slice", "update_rows", "more"]
    assert (shop.rows("slice"), len(shop.rows("log"))) == ([(1,), (60,)], 2)
    shop.put(
        {
            "name": "main",
            "steps": [SLICE, DOUBLE, more | {"script": "insert into slice values (2)"}],
        }
    )
    assert (reused(changed(shop, region="N")), shop.rows("slice")) == ([], [(2,), (60,)])


def test_a_loop_does_only_its_new_turn_and_leaves_the_last_turns_table(shop):
    shop.put({"name": "turn", "steps": [SLICE, query("keep", "out_{region}", "table slice")]})
    shop.run(LOOP)
    assert reused(changed(shop)) == ["workflow_loop"]
    shop.sql(
        "drop table regions; "
        "create table regions as select unnest(array['N', 'W', 'S', 'E']) as region"
    )
    done = changed(shop).steps.filter(depth=1).exclude(detail__has_key="reused")
    assert sorted(record.path[14:] for record in done) == ["2/keep", "2/slice", "4/slice"]
    assert (shop.rows("out_W"), shop.rows("slice")) == ([(None,)], [(7,)])


def test_rows_that_no_call_receives_are_counted_though_no_call_is_made(shop):
    shop.run(fan_out())
    shop.sql("delete from regions where region = 'N'")
    for run in (changed(shop), changed(shop)):
        assert (called(run), shop.rows("results")) == ([], [("E", 7), ("S", 5)])
        assert "that no call received through “sales”: 2" in warnings_of(run)


def test_an_export_is_written_again_where_its_document_was_replaced(shop):
    shop.run(step("export_file", source="divisors", path="out.csv"))
    assert reused(changed(shop)) == ["export_file"]
    shop.save_document("out.csv", b"other")
    assert reused(changed(shop)) == []


@pytest.mark.parametrize(
    ("text", "calls"),
    [("select sum(amount) from sales", []), ("select amount from sales limit 1", ["N", "N"])],
)
def test_rows_in_another_order_make_a_call_only_where_the_order_can_show(shop, text, calls):
    shop.put(total_macro(query("sum", "result", text)))
    shop.sql("create table raw as table sales")
    shop.run(query("clean", "sales", "table raw"), fan_out(), call())
    shop.sql("update raw set amount = 10 where amount = 10")
    assert called(changed(shop)) == calls


def test_a_step_reads_the_tables_that_calls_have_added_to(shop):
    steps = fan_out("out_{region}", "append"), query("count", "n", 'select count(*) from "out_N"')
    shop.run(*steps)
    assert (called(changed(shop)), shop.rows("n")) == (["E", "N", "S"], [(2,)])


def test_a_call_that_emptied_its_destination_is_up_to_date(shop):
    macro = total_macro(query("sum", "result", "table sales", condition="{region} <> 'N'"))
    macro["ports"][2]["required"] = False
    shop.put(macro)
    shop.sql('create table "out_N" as table sales')
    shop.run(fan_out("out_{region}"))
    assert (called(changed(shop)), shop.rows("out_N")) == ([], [])


@pytest.mark.parametrize("adding", ["script", "calls"])
def test_a_trigger_that_waits_for_the_commit_writes_as_a_step_does(shop, adding):
    shop.sql(
        """create table "out_N" (region text, total bigint);
        create function noted() returns trigger language plpgsql as
            'begin insert into public.log values (current_user); return null; end';
        create constraint trigger noting after insert on "out_N" initially deferred
            for each row execute function noted()"""
    )
    shop.put({"name": "main", "steps": [query("count", "n", "table log")]})
    shop.start("main")
    add = script("add", "insert into \"out_N\" values ('N', 1)")
    shop.put(
        {"name": "add", "steps": [add if adding == "script" else fan_out("out_{region}", "append")]}
    )
    shop.start("add")
    changed(shop)
    assert shop.rows("n") == [(f"{shop.project.database.name}_flow",)]


@pytest.mark.parametrize(("column", "row"), [("amount", "sales"), ("sales", "row(sales.*)")])
def test_a_filter_on_the_whole_row_sees_just_its_columns_and_their_changes(shop, column, row):
    shop.sql(
        f"""drop table sales; create table sales as select region, n % 2 as {column}
        from regions, generate_series(1, 300) n;
        insert into regions select n from generate_series(1, 4) n"""
    )
    shop.put(total_macro(query("count", "result", "select {region} as r, count(*) from sales")))
    each = fan_out()
    each["inputs"]["sales"]["columns"] = ["region"]
    each["inputs"]["sales"]["filter"] += f" and md5({row}::text) = md5('(' || {{region}} || ',1)')"
    shop.run(each)
    assert shop.rows("results")[-3:] == [("E", 150), ("N", 150), ("S", 150)]
    shop.sql(f"update sales set {column} = 1 where region = 'N'")
    assert called(changed(shop)) == ["N"]
    assert shop.rows("results")[-3:] == [("E", 150), ("N", 300), ("S", 150)]


def test_a_shared_destination_follows_a_driver_row_that_takes_anothers_place(shop):
    shop.sql("insert into sales values ('W', 1)")
    shop.run(fan_out(), query("sum", "all", "select sum(total) from results"))
    shop.sql("update regions set region = 'W' where region = 'E'")
    assert (called(changed(shop)), shop.rows("all")) == (["W"], [(36,)])
    # As many calls as before, and all of them from the first run.
    for gone, total in (("N", 12), ("S", 37)):
        shop.sql("delete from regions; insert into regions values ('N'), ('S'), ('E')")
        shop.sql(f"delete from regions where region = '{gone}'")
        changed(shop)
        assert shop.rows("all") == [(total,)]


@pytest.mark.parametrize("text", ["select sum(amount) from sales", "table sales limit 1"])
def test_a_worker_that_joins_takes_the_same_checksums_as_the_leader(shop, monkeypatch, text):
    def as_invited(environment, session, calls):
        invitation = json.loads(json.dumps(calls.to_json()))
        calls = PendingCalls.from_json(calls.place_key, invitation, environment.library)
        return worker_for(environment, session, calls)

    monkeypatch.setattr(runner, "worker_for", as_invited)
    shop.put(total_macro(query("sum", "result", text)))
    shop.run(fan_out())
    shop.sql("update sales set amount = 6 where region = 'S'")
    assert called(changed(shop)) == ["S"]

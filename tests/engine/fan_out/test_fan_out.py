from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.fixtures import fan_out, port, query, script, text_of, total_macro
from tests.server import wait_until

TOTALS = [("E", 7), ("N", 30), ("S", 5)]
FAILS_FOR_S = "select {region} as region, sum(amount) / ({region} <> 'S')::int as total from sales"


def said(run, key):
    return [text_of(message) for message in run.steps.get(name="each").detail.get(key, [])]


def test_the_driver_row_hides_the_callers_variable_and_leaves_it_unchanged(shop):
    shop.run(fan_out(), query("after", "seen", "select {region} as r"), variables={"region": "S"})
    assert shop.rows("results") == TOTALS
    assert shop.rows("seen") == [("S",)]


def test_calls_to_one_table_are_stacked_in_driver_order_and_a_second_run_replaces_them(shop):
    for _ in range(2):
        run = shop.run(fan_out())
        assert shop.select("table results") == [("N", 30), ("S", 5), ("E", 7)]
    assert run.steps.get().rows == 3
    assert len({call.id for call in run.calls.all()}) == 3
    assert sorted(shop.schemas("macro")) == [
        ("macroportal",),
        ("macroportal_kept",),
        ("macroportal_spare",),
    ]


def test_no_driver_row_empties_a_fixed_destination_and_says_so(shop):
    shop.run(fan_out("results_{year}"), variables={"year": 2026})
    nobody = {"table": "regions", "filter": "false"}
    run = shop.run(fan_out("results_{year}", driver=nobody), variables={"year": 2026})
    assert not run.calls.exists()
    assert shop.rows("results_2026") == []
    assert "no row" in said(run, "notes")[0]


def test_no_driver_row_leaves_other_destinations_alone(shop):
    shop.run(fan_out(), fan_out("results_{region}", name="split"))
    nobody = {"table": "regions", "filter": "false"}
    shop.run(
        fan_out(mode="append", driver=nobody),
        fan_out("results_{region}", name="split", driver=nobody),
    )
    assert shop.rows("results") == TOTALS
    assert shop.rows("results_N") == [("N", 30)]


def test_replace_matching_replaces_only_the_rows_of_the_calls_made(shop):
    shop.run(fan_out(mode="replace_matching", tag=["region"]))
    shop.sql("update sales set amount = 6 where region = 'S'")
    only_s = {"table": "regions", "filter": "region = 'S'"}
    shop.run(fan_out(mode="replace_matching", tag=["region"], driver=only_s))
    assert shop.rows("results") == [("E", 7), ("N", 30), ("S", 6)]


def test_replace_matching_removes_old_rows_when_the_call_gives_none_and_matches_null(shop):
    shop.sql("insert into sales values (null, 3); insert into regions values (null)")
    shop.put(total_macro(query("rows", "result", "select amount from sales"), required=False))
    step = fan_out(mode="replace_matching", tag=["region"])
    shop.run(step)
    shop.sql("delete from sales where region = 'N'; update sales set amount = 4 where amount = 3")
    shop.run(step)
    assert shop.rows("results") == [(4, None), (5, "S"), (7, "E")]


def test_replace_matching_refuses_a_table_whose_rows_have_no_tag(shop):
    shop.put(total_macro(query("sum", "result", "select sum(amount) as total from sales")))
    shop.run(fan_out())
    assert "no column “region”" in shop.fail(fan_out(mode="replace_matching", tag=["region"]))
    assert shop.select("select sum(total) from results") == [(42,)]


def test_a_tag_that_contradicts_the_results_own_column_is_refused(shop):
    shop.put(total_macro(query("sum", "result", "select 'all' as region")))
    assert "its own column “region”" in shop.fail(fan_out(tag=["region"]))


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("order", ["('N'), ('S')", "('S'), ('N')"])
def test_an_integer_and_a_decimal_stack_as_decimals_in_either_order(shop, order, concurrency):
    shop.sql(f"delete from regions; insert into regions values {order}")
    shop.put(
        total_macro(
            query("whole", "result", "select 10 as total", condition="{region} = 'N'"),
            query("part", "result", "select 2.55 as total", condition="{region} = 'S'"),
        )
    )
    shop.run(fan_out(concurrency=concurrency))
    assert shop.select("select sum(total) from results") == [(Decimal("12.55"),)]


def test_a_column_that_only_a_later_call_has_is_null_for_the_others(shop):
    extra = script(
        "extra", "alter table result add note text default 'x'", condition="{region} = 'E'"
    )
    shop.put(total_macro(*total_macro()["steps"], extra))
    shop.run(fan_out(concurrency=1))
    assert shop.rows("results") == [("E", 7, "x"), ("N", 30, None), ("S", 5, None)]


def test_types_that_no_type_holds_fail_the_step_by_name_and_keep_the_old_table(shop):
    shop.run(fan_out())
    shop.put(
        total_macro(
            query("number", "result", "select 1 as total"),
            query("text", "result", "select 'x' as total", condition="{region} = 'S'"),
        )
    )
    assert "The column “total” is integer on one side and string" in shop.fail(fan_out())
    assert shop.rows("results") == TOTALS


def test_a_null_driver_value_fails_a_required_port_and_is_a_region_for_an_optional_one(shop):
    shop.sql("insert into sales values (null, 3); insert into regions values (null)")
    error = shop.fail(fan_out())
    assert "1 of 4 calls failed" in error
    assert "required input “region”" in error
    assert "results" not in shop.tables()
    shop.put(total_macro(required=False))
    shop.run(fan_out(), fan_out("results_{region}", name="split"))
    assert shop.select("select sum(total) from results") == [(45,)]
    assert shop.rows("results_") == [(None, 3)]


def test_a_run_warns_when_a_null_driver_value_takes_the_ports_default(shop):
    shop.sql("insert into regions values (null)")
    shop.put(total_macro(required=False, default="N"))
    [warning] = shop.run(fan_out()).steps.get().detail["warnings"]
    assert "NULL: 1. For them “region” takes its default, “N”" in text_of(warning)


def test_awkward_values_stay_data_in_filters_sql_and_table_names(shop):
    regions = ["Côte-d'Or", "100%", 'a"b', "C:\\", "{region}", "x'; drop table sales; --"]
    rows = ", ".join(f"($q${region}$q$, {n})" for n, region in enumerate(regions))
    shop.sql(f"delete from sales; insert into sales values {rows}")
    shop.sql("delete from regions; insert into regions select region from sales")
    quoted = (
        """select '<{region}>' as "of {region}", sum(amount) from sales where region = {region}"""
    )
    shop.put(total_macro(query("sum", "result", quoted)))
    shop.run(fan_out("results_{region}"))
    for number, region in enumerate(regions):
        assert shop.rows(f"results_{region}") == [(f"<{region}>", number)]
        assert f"of {region}" in shop.columns(f"results_{region}")


def test_destination_names_past_63_bytes_are_refused_before_any_call(shop):
    shop.sql("insert into regions values (repeat('é', 30) || 'a'), (repeat('é', 30) || 'b')")
    run = shop.attempt(fan_out("results_{region}"))
    assert "63 bytes" in text_of(run.error)
    assert not run.calls.exists()
    assert shop.tables() == {"sales", "regions"}


def test_each_of_many_calls_at_once_keeps_its_own_variables(shop):
    shop.sql("create table ids as select id from generate_series(1, 50) id")
    shop.put(
        {
            "name": "echo",
            "type": "macro",
            "ports": [
                port("given", "input", "scalar", type="integer"),
                port("kept", "output", "scalar", type="integer"),
                port("scratch", "output", "scalar"),
            ],
            "steps": [
                {"name": "set", "type": "set_variable", "variable": "kept", "value": "{given}"},
                script("wait", "select pg_advisory_xact_lock_shared(77)"),
                {
                    "name": "where",
                    "type": "set_variable",
                    "variable": "scratch",
                    "query": "select current_schema()",
                },
            ],
        }
    )
    each = fan_out(
        macro="echo",
        driver={"table": "ids"},
        concurrency=8,
        inputs={"given": {"value": "{id}"}},
        outputs={"kept": {"table": "echoes"}, "scratch": {"table": "echoes"}},
    )

    def release_when_eight_wait(holder):
        waiting = "select from pg_locks where objid = 77 and not granted"
        with holder:
            wait_until(lambda: holder.execute(waiting).rowcount >= 8)

    with ThreadPoolExecutor(1) as pool:
        holder = shop.project.database.connect()
        holder.execute("select pg_advisory_lock(77)")
        released = pool.submit(release_when_eight_wait, holder)
        run = shop.run(each)
        released.result()
    schemas = {dict(c.inputs)["given"]: f"macrorun_{c.id.hex}" for c in run.calls.all()}
    assert shop.select("table echoes") == [(n, n, schemas[n]) for n in range(1, 51)]
    moments = sorted(
        [(c.started_at, 1) for c in run.calls.all()] + [(c.ended_at, -1) for c in run.calls.all()]
    )
    active = [sum(change for _, change in moments[: n + 1]) for n in range(len(moments))]
    assert max(active) == 8


def test_calls_that_append_to_a_table_that_does_not_exist_yet_add_every_row_once(shop):
    shop.sql("delete from regions; insert into regions select n::text from generate_series(1, 8) n")
    shop.run(fan_out(mode="append", concurrency=8))
    assert shop.rows("results") == [(str(n), None) for n in range(1, 9)]


def test_a_driver_row_that_is_there_twice_gets_two_calls(shop):
    shop.sql("insert into regions values ('N')")
    shop.run(fan_out("results_{region}"))
    assert shop.rows("results_N") == [("N", 30), ("N", 30)]
    assert shop.rows("results_S") == [("S", 5)]


@pytest.mark.slow
def test_5001_driver_rows_get_5001_calls(shop):
    shop.sql("create table ids as select id from generate_series(1, 5001) id")
    ports = [
        port("id", "input", "scalar", type="integer"),
        port("seen", "output", "scalar", type="integer"),
    ]
    steps = [{"name": "set", "type": "set_variable", "variable": "seen", "value": "{id}"}]
    shop.put({"name": "echo", "type": "macro", "ports": ports, "steps": steps})
    bindings = {"inputs": {"id": {"value": "{id}"}}, "outputs": {"seen": {"table": "seen"}}}
    run = shop.run(fan_out(macro="echo", driver={"table": "ids"}, **bindings))
    assert run.calls.filter(state="succeeded").count() == 5001
    assert shop.select("select count(distinct seen) from seen where seen = id") == [(5001,)]


def test_a_driver_past_the_limit_is_refused_up_front(shop):
    shop.sql("insert into regions select 'N' from generate_series(1, 99998)")
    run = shop.attempt(fan_out())
    assert "more than 100,000 rows" in text_of(run.error)
    assert not run.calls.exists()


@pytest.mark.parametrize(
    "change",
    [
        script(
            "change", "update sales set amount = amount + 1; delete from sales where amount > 20"
        ),
        query(
            "change", "gone", "with d as (delete from sales where amount > 19 returning 1) table d"
        ),
        query("change", "sales", "select amount + 1 as amount from sales where amount < 20"),
    ],
)
def test_a_macro_that_changes_its_input_changes_its_own_copy_only(shop, change):
    shop.sql("insert into regions values ('N')")
    before = shop.rows("sales")
    shop.put(
        total_macro(change, query("count", "result", "select {region} as r, count(*) from sales"))
    )
    shop.run(fan_out())
    assert shop.rows("results") == [("E", 1), ("N", 1), ("N", 1), ("S", 1)]
    assert shop.rows("sales") == before


def test_a_failed_call_holds_up_only_the_destinations_that_it_feeds(shop):
    shop.run(fan_out())
    shop.sql("update sales set amount = amount * 2")
    shop.put(total_macro(query("sum", "result", FAILS_FOR_S)))
    run = shop.attempt(
        fan_out("results_{region}", name="split", continue_on_error=True),
        fan_out(),
        query("later", "later", "select 1 as x"),
    )
    assert "1 of 3 calls failed" in text_of(run.error)
    assert "region = S" in text_of(run.error)
    assert "division by zero" in text_of(run.calls.get(step="each", state="failed").error)
    assert shop.rows("results") == TOTALS
    assert shop.tables() == {"sales", "regions", "results", "results_N", "results_E"}
    assert run.steps.get(name="later").state == "skipped"
    assert shop.schemas() == shop.schemas("macrostage_") == []


def test_on_error_stop_starts_no_call_after_a_failure(shop):
    shop.put(total_macro(query("sum", "result", FAILS_FOR_S)))
    run = shop.attempt(fan_out("results_{region}", concurrency=1, on_error="stop"))
    assert [call.state for call in run.calls.all()] == ["succeeded", "failed"]
    assert "1 of 3 calls failed" in text_of(run.error)


def test_all_calls_see_the_source_as_it_was_before_the_first(shop):
    shop.sql(
        "create table level_0 as select 1 as amount; create table level_1 as select 50 as amount"
    )
    shop.sql("create table levels as select n, n + 1 as above from generate_series(0, 1) n")
    shop.put(total_macro(query("add", "result", "select amount + 1 as amount from sales")))
    inputs = {"region": {"value": "x"}, "sales": {"table": "level_{n}"}}
    shop.run(fan_out("level_{above}", driver={"table": "levels"}, inputs=inputs, concurrency=1))
    assert (shop.rows("level_1"), shop.rows("level_2")) == ([(2,)], [(51,)])


def test_rows_that_no_call_received_are_reported(shop):
    shop.sql("insert into sales values ('W', 1), ('W', 2), (null, 3)")
    run = shop.run(fan_out())
    assert said(run, "warnings") == ["Rows of “sales” that no call received through “sales”: 3."]


def test_a_steps_condition_never_meets_another_calls_rows(shop):
    shop.sql("insert into sales values ('W', 0)")
    shop.put(
        total_macro(query("ratio", "result", "select count(*) from sales where 100 / amount > 0"))
    )
    step = fan_out()
    step["inputs"]["sales"]["filter"] = "upper(lower(trim(region))) = {region}"
    shop.run(step)
    assert shop.select("table results") == [(2,), (1,), (1,)]


def test_a_filters_subquery_sees_whole_tables(shop):
    step = fan_out()
    step["inputs"]["sales"] = {
        "table": "sales",
        "columns": ["amount"],
        "filter": "sales.region = {region} and amount >= (select avg(amount) from sales)",
    }
    shop.run(step)
    assert shop.rows("results") == [("E", None), ("N", 20), ("S", None)]


def test_driver_columns_can_be_chosen_and_renamed(shop):
    shop.sql('alter table regions rename region to "Région de vente"')
    columns = [{"source": "Région de vente", "target": "region"}]
    shop.run(fan_out(driver={"table": "regions", "columns": columns}))
    assert shop.rows("results") == TOTALS

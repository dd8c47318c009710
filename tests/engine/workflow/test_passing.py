"""What a sub-workflow or a turn is given, and the order of a loop's turns."""

import pytest

from macroportal.messages import Invalid
from macroportal.projects.services import set_variable
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.sql.values import Value
from runs.forms.test_run import of_call
from runs.services import starting
from tests.fixtures import call, fan_out, port, query, script, total_macro
from tests.steps.builders import macro, step, where
from tests.steps.reports import warnings_of
from tests.workflows.parts import main

KEEP = step("append", "keep", source="one", target="kept")
MONTHS = "create table months as select n as month, false as done from generate_series(1, 4) n"
LOOP = step("workflow_loop", workflow="turn", driver={"table": "months"})
CARRY = step("set_variable", variable="seen", query="select {seen} * 10 + {month}")
SEEN = query("seen", "seen", "select {seen}")
MARCH = "update months set done = true where month = 3"


def turn(shop, *steps, **variables):
    shop.put({"name": "turn", "variables": variables, "steps": list(steps)})


def test_a_value_that_the_workflow_would_ignore_is_refused(shop):
    turn(shop, query("use", "one", "select {rate}"), rate=1)
    run = step("run_workflow", workflow="turn", variables={"rtae": 2})
    for options in ({}, {"condition": "true"}):
        assert "no variable “rtae”" in (said := shop.fail(run | options))
        assert "Did you mean “rate”?" in said
    assert "one" not in shop.tables()
    shop.put({"name": "outer", "steps": [run | {"variables": {}}]})
    shop.run(run | {"workflow": "outer", "variables": {"rate": 2}})
    assert shop.rows("one") == [(2,)]


def test_a_driver_column_that_is_misspelt_or_unused_is_pointed_out(shop):
    def driven_by(name):
        columns = [{"source": "month", "target": name}, {"source": "done", "target": "month_end"}]
        return LOOP | {"driver": {"table": "months", "columns": columns}}

    shop.sql(MONTHS)
    turn(shop, query("use", "one", "select {month} as month"), KEEP, month=1)
    for name in ("Month", "mnoth", "months"):
        assert f"driver’s column “{name}”, while “month”" in shop.fail(driven_by(name))
    assert not warnings_of(shop.run(driven_by("month")))
    assert shop.rows("kept") == [(1,), (2,), (3,), (4,)]
    assert "every turn does the same" in warnings_of(shop.run(driven_by("period")))
    each = fan_out(
        driver={"table": "regions", "columns": [{"source": "region", "target": "Region"}]}
    )
    assert "column “Region”, while “region”" in shop.fail(each, variables={"region": "N"})


def test_a_loop_says_when_a_turn_resets_what_it_builds_up(shop):
    shop.sql(MONTHS)
    turn(shop, CARRY, seen=0)
    assert "“seen” starts again" in warnings_of(shop.run(LOOP))
    assert "remove it from the variables of “turn”" in shop.fail(LOOP, variables={"seen": 5})
    opening = step("set_variable", "open", variable="seen", query="select 5")
    assert "declares “seen” too" in shop.fail(opening, LOOP)
    turn(shop, opening, CARRY, seen=0)
    shop.run(LOOP, SEEN, variables={"seen": 0})
    assert shop.rows("seen") == [(54,)]
    turn(shop, CARRY)
    assert "“seen” starts again" in warnings_of(shop.run(LOOP | {"variables": {"seen": 0}}))
    assert not warnings_of(shop.run(LOOP, SEEN, variables={"seen": 0}))
    assert shop.rows("seen") == [(1234,)]


def test_a_loop_takes_its_turns_in_the_order_asked(shop):
    shop.sql(f"{MONTHS}; {MARCH}")
    turn(shop, CARRY)
    renamed = [{"source": "month", "target": "m"}]
    for more, expected in [
        ({"driver": {"table": "months", "sort": [{"column": "month"}]}}, 1234),
        (
            {
                "driver": {
                    "table": "months",
                    "columns": renamed,
                    "filter": "month > 1",
                    "sort": [{"column": "done"}, {"column": "m", "order": "descending"}],
                },
                "variables": {"month": "{m}"},
            },
            423,
        ),
    ]:
        shop.run(LOOP | more, SEEN, variables={"seen": 0})
        assert shop.rows("seen") == [(expected,)]


@pytest.mark.slow
def test_without_a_sort_a_loop_keeps_the_order_of_its_rows_or_refuses(shop):
    turn(shop, CARRY)
    done = [{"name": "done", "value": True}]
    february = [where("month", "equals", 2)]
    for changes, expected in [
        ([], 1234),
        ([script("add", "insert into months values (0), (9)")], 123409),
        ([step("delete_rows", table="months", where=february)], 134),
        ([script("again", "truncate months; insert into months values (2), (1)")], 21),
        ([script("make", f"drop table months; {MONTHS}; {MARCH}")], None),
        ([step("update_rows", table="months", where=february, assignments=done)], None),
        ([script("one", MARCH), script("all", "update months set done = false")], None),
    ]:
        steps = [script("fresh", f"drop table if exists months; {MONTHS}"), *changes, LOOP, SEEN]
        if expected:
            shop.run(*steps, variables={"seen": 0})
            assert shop.rows("seen") == [(expected,)]
        else:
            assert "Sort by" in shop.fail(*steps, variables={"seen": 0})
    turn(shop, query("use", "one", "select {month} as month"), KEEP)
    assert "Sort by" in warnings_of(shop.run(LOOP))
    turn(shop, query("use", "one", "select sum(month) + {month} as month from kept"), KEEP)
    assert "(kept)" in shop.fail(LOOP)


def test_an_order_that_was_lost_stays_so_after_a_restore(shop):
    turn(shop, CARRY)
    shop.run(script("make", MONTHS), script("march", MARCH))
    with sessions.connected(shop.project.database) as session:
        session.execute("vacuum full public.months")
        versions.after_restore(session)
    assert "Sort by" in shop.fail(LOOP, variables={"seen": 0})


@pytest.mark.parametrize("calling", [call(), fan_out()], ids=["call", "fan-out"])
def test_an_output_with_no_destination_counts_no_rows_and_is_pointed_out(shop, calling):
    run = shop.run(calling | {"outputs": {}})
    assert "“result” has no destination" in warnings_of(run)
    assert not run.steps.get().rows


def test_conditions_and_filters_keep_fractions_except_on_a_sql_step(shop):
    shop.sql(MONTHS)
    turn(shop, CARRY)
    over = {"condition": "1200 / 1000 > 1"}
    driver = {"table": "months", "filter": "month / 2 > 1"}
    skipped = query("sql", "plain", "select 1") | over
    shop.run(LOOP | over | {"driver": driver}, SEEN, skipped, variables={"seen": 0})
    assert shop.rows("seen") == [(34,)]
    assert "plain" not in shop.tables()
    ports = [port("rows", "input", "table"), port("result", "output", "table")]
    shop.put(macro(query("copy", "result", "select month from rows"), ports=ports))
    bound = {
        "macro": "inner",
        "inputs": {"rows": {"table": "months", "filter": "month / 2 = {half} and 1 / 2 > 0"}},
        "outputs": {"result": {"table": "halved"}},
    }
    shop.sql("create table halves as select generate_series(1, 2) as half")
    shop.run(step("macro_run", **bound), variables={"half": 1})
    assert shop.rows("halved") == [(2,)]
    shop.run(step("macro_concurrent", driver={"table": "halves"}, **bound))
    assert shop.rows("halved") == [(2,), (4,)]


def test_a_runs_value_that_only_a_macro_uses_is_refused(shop):
    set_variable(shop.user, shop.project, "rate", Value.parse("integer", "2"))
    shop.put(total_macro(query("sum", "result", "select sum(amount) * {rate} from sales")))
    shop.run(call(), given={"rate": 2})
    with pytest.raises(Invalid, match="would not get this value"):
        shop.start("main", {"rate": 3})


def test_a_driver_column_may_have_any_name(shop):
    shop.sql('create table named as select region as "Region Name" from regions')
    shop.put(total_macro())
    step = fan_out("of {Region Name}", driver={"table": "named"})
    step["inputs"] = {
        "region": {"value": "{Region Name}"},
        "sales": {"table": "sales", "filter": "region = {Region Name}"},
    }
    shop.run(step)
    assert [shop.rows(f"of {name}") for name in "NSE"] == [[("N", 30)], [("S", 5)], [("E", 7)]]

    again = of_call(main(shop).runs.get().calls.order_by("index").first())
    macro = shop.project.workflows.get(name="total")
    run = starting.start_test(shop.user, macro, again.inputs, again.variables)
    assert shop.finish(run).state == "succeeded"

    shop.put({"name": "turn", "steps": [query("a", "in {Region Name}", "select '{Region Name}'")]})
    shop.run({"name": "l", "type": "workflow_loop", "workflow": "turn", "driver": step["driver"]})
    assert shop.rows("in S") == [("S",)]


def test_a_driver_column_never_stays_text_where_its_value_does_not_reach(shop):
    shop.sql('create table named as select region as "Region Name", region from regions')
    shop.put(total_macro())
    renamed = {"table": "named", "columns": [{"source": "Region Name", "target": "region"}]}
    for driver in (renamed, {"table": "named", "columns": ["region"]}):
        said = shop.fail(fan_out("of {Region Name}", driver=driver))
        assert "{Region Name} names a column of the driver" in said
    shop.put(total_macro(query("a", "result", "select '{Region Name}' as name")))
    assert "through a port" in shop.fail(fan_out(driver={"table": "named"}))

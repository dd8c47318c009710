from decimal import Decimal

import pytest

from macroportal.messages import Invalid
from runs.services import starting
from tests.fixtures import call, fan_out, port, query, script, text_of, total_macro
from workflows.services import converting


def macro(ports, *steps, name="m", **more):
    return {"name": name, "type": "macro", "ports": ports, "steps": list(steps), **more}


def calling(inputs=None, outputs=None, name="m", **more):
    step = {"name": "call", "type": "macro_run", "macro": name, **more}
    return step | {"inputs": inputs or {}, "outputs": outputs or {}}


def assign(variable, **how):
    return {"name": f"set {variable}", "type": "set_variable", "variable": variable, **how}


RESULT = port("result", "output", "table")
TO_OUT = {"result": {"table": "out"}}


def test_a_call_gets_the_selected_rows_and_columns_and_leaves_no_schema(shop):
    shop.put(total_macro(query("all", "result", "table sales")))
    step = call()
    step["inputs"]["sales"]["columns"] = [{"source": "amount", "target": "Montant dû"}]
    run = shop.run(step, variables={"region": "S"})
    assert (shop.columns("one"), shop.rows("one")) == ({"Montant dû": "integer"}, [(10,), (20,)])
    [made] = run.calls.all()
    assert (made.state, made.rows, made.inputs) == ("succeeded", 2, [["region", "N"]])
    assert made.detail["steps"][0]["sql"] == "table sales"
    assert run.steps.get().detail["tables"] == ["one"]
    assert shop.schemas() == []


def test_appended_columns_are_matched_by_name_added_and_widened(shop):
    shop.sql("create table out (debit numeric(4, 1), credit integer, note varchar(2))")
    shop.sql("insert into out values (1, 2, 'ab')")
    row = "select 2.55 as credit, 12345.678 as debit, 'longer' as note, 0.1::float8 + 0.2 as extra"
    shop.put(macro([RESULT], query("row", "result", row)))
    shop.run(calling(outputs={"result": {"table": "out", "mode": "append"}}))
    assert shop.select("select debit, credit, note, extra from out") == [
        (1, 2, "ab", None),
        (Decimal("12345.678"), Decimal("2.55"), "longer", 0.1 + 0.2),
    ]


def test_a_float_loses_no_digit_when_it_joins_decimals(shop):
    shop.sql("create table out as select 1.5 as x")
    shop.put(macro([RESULT], query("row", "result", "select 0.1::float8 + 0.2 as x")))
    shop.run(calling(outputs={"result": {"table": "out", "mode": "append"}}))
    assert shop.rows("out") == [(Decimal("0.30000000000000004"),), (Decimal("1.5"),)]


def test_an_untyped_null_takes_the_destinations_type(shop):
    shop.put(macro([RESULT], query("row", "result", "select 'W' as region, null as amount")))
    shop.run(calling(outputs={"result": {"table": "sales", "mode": "append"}}))
    assert shop.columns("sales")["amount"] == "integer"
    assert ("W", None) in shop.rows("sales")


def test_outputs_are_published_all_or_none(shop):
    shop.sql("create table a as select 1 as x; create table b as select 1 as x")
    steps = query("p", "p", "select 2 as x"), query("q", "q", "select date '2026-01-01' as x")
    shop.put(macro([port("p", "output", "table"), port("q", "output", "table")], *steps))
    error = shop.fail(calling(outputs={"p": {"table": "a"}, "q": {"table": "b", "mode": "append"}}))
    assert "“b” was left as it was" in error
    assert "column “x”" in error
    assert shop.rows("a") == shop.rows("b") == [(1,)]
    assert shop.schemas() == []


def test_a_replaced_table_keeps_the_views_on_it(shop):
    shop.run(call("N"))
    shop.sql("create view shown as table one")
    shop.run(call("S"))
    assert shop.rows("shown") == [("S", 5)]
    assert "depends on it" in shop.fail(query("other", "one", "select 1 as x"))


@pytest.mark.parametrize(
    ("scalar_type", "value"), [("integer", 0), ("boolean", False), ("string", "")]
)
def test_zero_false_and_empty_text_are_values(shop, scalar_type, value):
    ports = [port("x", "input", "scalar", type=scalar_type), RESULT]
    shop.put(macro(ports, query("echo", "result", "select {x} as x")))
    shop.run(calling({"x": {"value": value}}, TO_OUT))
    assert shop.rows("out") == [(value,)]


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({}, "required input “x”"),
        ({"x": {"value": None}}, "required input “x”"),
        ({"x": {"value": 2.7}}, "Port “x”: “2.7” is not an integer"),
        ({"x": {"value": 1}}, "Port “t”: It is required"),
        ({"x": {"value": 1}, "t": {"table": "nowhere"}}, "Port “t”: The table “nowhere”"),
        ({"x": {"value": 1}, "t": {"table": "regions"}}, "declared column “amount” is missing"),
        ({"x": {"value": 1}, "t": {"table": "sales", "columns": ["sum"]}}, "no column “sum”"),
        ({"x": {"value": 1}, "t": {"table": "sales", "filter": "nope"}}, "column “nope”"),
        (
            {
                "x": {"value": 1},
                "t": {"table": "sales", "columns": [{"source": "region", "target": "amount"}]},
            },
            "declared as decimal, but holds string",
        ),
    ],
)
def test_a_bad_input_fails_the_call_and_names_its_port(shop, inputs, reason):
    columns = [{"name": "amount", "type": "decimal"}]
    shop.put(
        macro(
            [
                port("x", "input", "scalar", type="integer"),
                port("t", "input", "table", columns=columns),
            ]
        )
    )
    run = shop.attempt(calling(inputs))
    assert reason in text_of(run.error)
    assert reason in text_of(run.calls.get().error)


def test_optional_inputs_are_null_their_default_or_an_empty_table(shop):
    ports = [
        port("a", "input", "scalar", required=False),
        port("b", "input", "scalar", type="decimal", required=False, default=1.5),
        port("t", "input", "table", required=False, columns=[{"name": "n", "type": "integer"}]),
        RESULT,
    ]
    shop.put(macro(ports, query("q", "result", "select {a} as a, {b} as b, count(n) from t")))
    shop.run(calling(outputs=TO_OUT))
    assert shop.rows("out") == [(None, Decimal("1.5"), 0)]


def test_a_column_declared_decimal_divides_as_a_decimal(shop):
    ports = [port("t", "input", "table", columns=[{"name": "amount", "type": "decimal"}]), RESULT]
    shop.put(macro(ports, query("q", "result", "select min(amount) / 2 as half from t")))
    shop.run(calling({"t": {"table": "sales"}}, TO_OUT))
    assert shop.rows("out") == [(Decimal("2.5"),)]


@pytest.mark.parametrize("kind", ["table", "scalar"])
def test_a_required_output_that_was_not_produced_fails_the_call(shop, kind):
    shop.project.variables.create(name="y", value=1)
    shop.put(macro([port("y", "output", kind)]))
    assert "Port “y”: The macro did not" in shop.fail(calling())


def test_an_optional_output_that_was_not_produced_leaves_no_old_figures(shop):
    shop.sql("create table out as select 1 as x")
    shop.put(macro([port("result", "output", "table", required=False)]))
    shop.run(calling(outputs=TO_OUT))
    assert shop.rows("out") == []


def test_a_macro_sees_the_projects_variables_but_neither_sees_nor_changes_its_callers(shop):
    shop.project.variables.create(name="rate", value=2)
    steps = assign("total", query="select {rate} * 21"), assign("mine", value="inside")
    shop.put(macro([port("total", "output", "scalar", type="integer")], *steps))
    after = query("after", "out", "select {answer} as answer, {mine} as mine, {rate} as rate")
    shop.run(
        calling(outputs={"total": {"variable": "answer"}}),
        after,
        variables={"rate": 9, "mine": "outside"},
    )
    assert shop.rows("out") == [(42, "outside", 9)]
    shop.put(macro([RESULT], query("peek", "result", "select {mine} as x")))
    assert "variable “mine” is unknown" in shop.fail(calling(), variables={"mine": "outside"})


def test_a_step_in_a_macro_may_fail_alone_be_retried_or_be_skipped(shop):
    flaky = "select 1 / (nextval('tries') / 2)::int as x"
    shop.put(
        macro(
            [RESULT],
            script("start", "create table result as select 1 as x; create sequence tries"),
            script("half", "insert into result values (9); select 1 / 0", continue_on_error=True),
            script("slow", "select pg_sleep(30)", continue_on_error=True, time_limit=0.1),
            script("flaky", f"insert into result {flaky}", retries=1),
            script("off", "delete from result", disabled=True),
            script("unless", "delete from result", condition="(select count(*) from result) > 5"),
        )
    )
    run = shop.run(calling(outputs=TO_OUT))
    assert shop.rows("out") == [(1,), (1,)]
    states = [step["state"] for step in run.calls.get().detail["steps"]]
    assert states == ["succeeded", "failed", "failed", "succeeded", "skipped", "skipped"]


def test_a_macro_calls_a_macro_under_a_fan_out(shop):
    shop.put(total_macro(name="inner"))
    shop.put(total_macro(call("{region}", "result", macro="inner")))
    run = shop.run(fan_out())
    assert shop.select("select sum(total) from results") == [(42,)]
    outer = set(run.calls.filter(parent=None).values_list("id", flat=True))
    assert set(run.calls.filter(macro="inner").values_list("parent", flat=True)) == outer


def test_macros_nest_16_deep_and_no_deeper_and_never_in_a_cycle(shop):
    shop.put(total_macro(name="m1"))
    for depth in range(2, 17):
        shop.put(total_macro(call("{region}", "result", macro=f"m{depth - 1}"), name=f"m{depth}"))
    shop.run(call(macro="m16"))
    assert shop.rows("one") == [("N", 30)]
    with pytest.raises(Invalid, match="depth of 16"):
        shop.put(total_macro(call("{region}", "result", macro="m16"), name="m17"))
    with pytest.raises(Invalid, match="cycle: m1 → m3 → m2 → m1"):
        shop.put(total_macro(call("{region}", "result", macro="m3"), name="m1"))


def test_a_demoted_macro_is_not_called_until_it_is_converted_again(shop):
    shop.run(call())
    demoted = converting.demote(shop.user, shop.project.workflows.get(name="total"))
    assert "not a macro" in text_of(shop.start("main").error)
    again = converting.convert_to_macro(shop.user, demoted)
    assert [p.name for p in again.document.ports] == ["region", "sales", "result"]
    assert shop.start("main").state == "succeeded"


def test_a_call_follows_the_latest_revision_unless_it_pins_one(shop):
    shop.put(total_macro(query("new", "result", "select 'new' as x")))
    shop.run(call(), call(table="pinned", name="pinned", revision=1))
    assert (shop.rows("one"), shop.rows("pinned")) == ([("new",)], [("N", 30)])


def test_a_run_uses_the_definitions_as_they_were_when_it_was_asked_for(shop):
    queued = starting.start(shop.user, shop.put({"name": "main", "steps": [call()]}))
    shop.put(total_macro(query("new", "result", "select 'new' as x")))
    shop.finish(queued)
    assert shop.rows("one") == [("N", 30)]


def test_a_test_run_publishes_nothing_and_keeps_samples_when_it_fails(shop):
    saved = shop.put(
        total_macro(query("first", "part", "select 1 as x"), query("bad", "result", "select 1 / 0"))
    )
    run = shop.finish(starting.start_test(shop.user, saved, call()["inputs"]))
    assert "division by zero" in text_of(run.error)
    samples = {s["name"]: s["rows"] for s in run.calls.get().detail["samples"]}
    assert samples == {"part": [[1]], "sales": [["N", 10], ["N", 20]]}
    assert shop.tables() == {"sales", "regions"}

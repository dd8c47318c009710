import pytest

from macroportal.messages import Conflict, Invalid
from runs.engine import tasks
from runs.models import Run
from runs.services import starting
from tests.fixtures import call, fan_out, query, script, text_of, total_macro
from workflows.services import converting

LOG = "create table log (n serial, said text)"


def say(name, text=None, **more):
    return script(name, f"insert into log (said) values ('{text or name}')", **more)


def said(shop):
    return [text for (text,) in shop.select("select said from log order by n")]


def states(run):
    return {step.path: step.state for step in run.steps.all()}


def sub(name="child", **more):
    return {"name": "sub", "type": "run_workflow", "workflow": name, **more}


@pytest.fixture
def shop(shop):
    shop.sql(LOG)
    return shop


def test_a_standard_workflow_runs_in_list_order_and_keeps_it_when_converted(shop):
    shop.run(say("z"), say("a"), say("m"))
    converted = converting.convert_to_advanced(shop.user, shop.project.workflows.get(name="main"))
    assert converted.document.graph == {"z": [], "a": ["z"], "m": ["a"]}
    shop.start("main")
    assert said(shop) == ["z", "a", "m"] * 2


def test_independent_branches_run_at_the_same_time(shop):
    shop.sql("create sequence arrived")
    meet = (
        "do $$ begin perform nextval('arrived'); "
        "while (select last_value from arrived) < 2 loop perform pg_sleep(0.01); end loop; end $$"
    )
    steps = [script(name, meet, time_limit=20) for name in ("left", "right")]
    run = shop.run(say("last", after=["left", "right"]), *steps, type="advanced")
    assert set(states(run).values()) == {"succeeded"}


def test_a_failure_skips_what_comes_after_it_and_no_other_branch(shop):
    steps = script("bad", "select 1 / 0"), say("next", after=["bad"]), say("apart")
    run = shop.attempt(*steps, type="advanced")
    assert states(run) == {"bad": "failed", "next": "skipped", "apart": "succeeded"}
    assert text_of(run.steps.get(name="bad").error) in text_of(run.error)
    assert run.steps.get(name="bad").detail["sql"] == "select 1 / 0"


def test_a_step_completes_or_leaves_its_target_as_it_was(shop):
    before = shop.rows("sales")
    shop.fail(query("halfway", "sales", "select region, 1 / (amount - 7) as amount from sales"))
    shop.fail(script("halfway", "delete from sales; select 1 / 0"))
    assert shop.rows("sales") == before


def test_a_step_may_be_disabled_conditional_passed_over_timed_or_retried(shop):
    shop.sql("create sequence tries")
    run = shop.run(
        say("off", disabled=True),
        say("unless", condition="{year} < 2000"),
        say("null", condition="null"),
        script("bad", "select 1 / 0", continue_on_error=True),
        script("slow", "select pg_sleep(30)", time_limit=0.1, continue_on_error=True),
        script("flaky", "insert into log (said) select 1 / (nextval('tries') / 2)", retries=3),
        say("when", condition="select count(*) = 4 from sales"),
        variables={"year": 2026},
    )
    assert said(shop) == ["1", "when"]
    assert list(states(run).values()) == [*["skipped"] * 3, *["failed"] * 2, *["succeeded"] * 2]
    assert "time limit of 0.1 s" in text_of(run.steps.get(name="slow").error)
    assert run.steps.get(name="flaky").detail["tries"] == 2


def test_a_script_that_swallows_its_cancellation_is_ended_all_the_same(shop, monkeypatch):
    monkeypatch.setattr("macroportal.warehouse.connection.sessions.CANCEL_GRACE_SECONDS", 0.1)
    stubborn = (
        "do $$ begin loop begin perform pg_sleep(1); "
        "exception when query_canceled then null; end; end loop; end $$"
    )
    assert "time limit" in shop.fail(script("stubborn", stubborn, time_limit=0.1))


def test_the_nearest_variable_wins_and_a_value_is_never_expanded_again(shop):
    for name in "abc":
        shop.project.variables.create(name=name, value="project")
    set_d = {"name": "set", "type": "set_variable", "variable": "d", "value": "{c}!"}
    shop.run(
        set_d,
        say("all", "{a} {b} {c} {d}"),
        variables={"b": "flow", "c": "flow"},
        given={"c": "{a}"},
    )
    assert said(shop) == ["project flow {a} {a}!"]


def test_text_given_for_a_typed_variable_must_fit_its_type(shop):
    shop.run(
        query("next", "out", "select {year} + 1 as y"),
        variables={"year": 1},
        given={"year": "2026"},
    )
    assert shop.rows("out") == [(2027,)]
    with pytest.raises(Invalid, match="not an integer"):
        shop.start("main", {"year": "2026.5"})


@pytest.mark.parametrize("typo", ["yaer", "YEAR", "years"])
def test_a_misspelt_variable_is_refused_rather_than_passed_over(shop, typo):
    with pytest.raises(Invalid, match="Did you mean “year”"):
        shop.attempt(say("close", "{year}"), variables={"year": 2026}, given={typo: 2027})


def test_an_unknown_variable_fails_the_run_before_its_first_step(shop):
    run = shop.attempt(say("first"), say("second", "{typo}"))
    assert "variable “typo” is unknown" in text_of(run.error)
    assert states(run) == {"first": "skipped", "second": "failed"}
    assert said(shop) == []


@pytest.mark.parametrize("text", ["select 1, 2", "select amount from sales"])
def test_a_variable_is_never_set_from_the_first_of_several_values(shop, text):
    error = shop.fail({"name": "set", "type": "set_variable", "variable": "x", "query": text})
    assert "more than one row" in error or "only one column" in error


def test_a_check_fails_or_warns_and_shows_the_offending_rows(shop):
    check = {"name": "small", "type": "check", "query": "select * from sales where amount < 8"}
    warned = shop.run(check | {"severity": "warn"}).steps.get()
    assert warned.detail["sample"] == {
        "columns": ["region", "amount"],
        "rows": [["S", 5], ["E", 7]],
    }
    assert "Offending rows: 2" in text_of(warned.detail["warnings"][0])
    assert "Offending rows: 2" in shop.fail(check)


def test_a_table_name_is_kept_as_typed(shop):
    shop.run(query("make", "Ventes d'été {year}", "select 1 as x"), variables={"year": 2026})
    assert "Ventes d'été 2026" in shop.tables()
    assert "63 bytes" in shop.fail(query("make", "t{x}", "select 1"), variables={"x": "é" * 32})


def test_a_sub_workflow_shares_tables_and_variables_and_may_be_conditional(shop):
    mark = {"name": "mark", "type": "set_variable", "variable": "mark", "value": "set"}
    shop.put(
        {"name": "child", "variables": {"own": "o"}, "steps": [say("in", "{own} {year} {n}"), mark]}
    )
    run = shop.run(
        sub(variables={"n": "{year}!"}),
        sub(name="child", variables={"n": 0}, condition="false") | {"name": "never"},
        say("after", "{mark}"),
        variables={"year": 2026},
    )
    assert said(shop) == ["o 2026 2026!", "set"]
    assert states(run)["sub/in"] == "succeeded"


def test_a_loop_runs_a_workflow_for_each_row_in_turn(shop):
    check = script("check", "select 1 / ({region} <> {bad})::int")
    shop.put({"name": "child", "steps": [check, say("in", "{region}")]})
    loop = sub(type="workflow_loop", driver={"table": "regions"})
    shop.run(loop, variables={"bad": ""})
    assert "1 of 3 turns failed. For the row (region = S)" in shop.fail(
        loop, variables={"bad": "S"}
    )
    shop.fail(loop | {"on_error": "continue"}, variables={"bad": "S"})
    assert said(shop) == [*"NSE", "N", *"NE"]


@pytest.mark.parametrize("more", [{}, {"type": "workflow_loop", "driver": {"table": "regions"}}])
def test_a_sub_workflow_may_hold_macro_steps_but_cannot_be_a_macro(shop, more):
    shop.put({"name": "grandchild", "steps": [call(), fan_out()]})
    shop.put({"name": "child", "steps": [sub("grandchild")]})
    run = shop.run(sub(**more))
    assert shop.rows("one") == [("N", 30)]
    assert shop.rows("results") == [("E", 7), ("N", 30), ("S", 5)]
    assert len({made.id for made in run.calls.all()}) == (12 if more else 4)
    assert shop.schemas() == []
    with pytest.raises(Invalid, match="Put a Macro Run step in the caller"):
        shop.put({"name": "other", "steps": [sub("total", **more)]})


def test_a_macro_is_not_run_directly(shop):
    with pytest.raises(Conflict, match="is a macro"):
        shop.start("total")


def test_a_run_of_one_step_skips_the_others(shop):
    shop.put({"name": "main", "steps": [say("a"), say("b"), say("c")]})
    assert states(shop.start("main", only=["b"])) == {
        "a": "skipped",
        "b": "succeeded",
        "c": "skipped",
    }


def test_runs_that_share_a_workflow_take_turns_and_none_runs_twice(shop):
    child = shop.put({"name": "child", "steps": [say("in", "{who}")]})
    parent = shop.put({"name": "main", "steps": [sub()]})
    first = starting.start(shop.user, child, {"who": "first"})
    second = starting.start(shop.user, parent, {"who": "second"})
    for run in (second, first, first, second, second):
        tasks.execute(str(run.id))
    assert said(shop) == ["first", "second"]
    assert set(Run.objects.values_list("state", flat=True)) == {"succeeded"}


def test_a_decimal_variable_that_is_given_a_whole_number_still_divides_as_a_decimal(shop):
    half, stored = query("half", "half", "select {n} / 2 as x"), {"n": 1.5}
    shop.put({"name": "child", "variables": stored, "steps": [half]})
    child = {"name": "child", "type": "run_workflow", "workflow": "child"}
    five = {"name": "five", "type": "set_variable", "variable": "n", "value": 5}
    for steps, given in [
        ([half], {"n": 5}),
        ([five, half], None),
        ([child | {"variables": {"n": 5}}], None),
        ([child | {"variables": {"n": "5"}}], None),
    ]:
        shop.run(*steps, given=given, variables=stored)
        assert shop.rows("half") == [(2.5,)]
        shop.sql("drop table half")


def test_a_date_with_a_short_year_is_never_read_year_first(shop):
    since = query("since", "since", "select where date '2026-01-31' >= {start}")
    assert "takes text for a date" in shop.fail(since, given={"start": "31/12/25"})


def test_each_turn_starts_from_its_workflows_own_values_and_a_blank_row_has_its_turn(shop):
    shop.sql("insert into sales values (null, 4); insert into regions values (null)")
    rebate = {"name": "rebate", "type": "set_variable", "variable": "less", "value": 10}
    net = {"name": "net", "type": "extract", "source": "sales", "filter": "region = {region}"}
    net |= {"aggregates": [{"name": "net", "expression": "amount - {less}"}], "target": "net"}
    add = {"name": "add", "type": "append", "source": "net", "target": "nets"}
    steps = [rebate | {"condition": "{region} = 'N'"}, net, add]
    shop.put({"name": "turn", "variables": {"less": 0}, "steps": steps})
    shop.run(
        {"name": "all", "type": "workflow_loop", "workflow": "turn", "driver": {"table": "regions"}}
    )
    assert shop.select("table nets") == [(10,), (5,), (7,), (4,)]


def test_a_failure_that_was_passed_over_is_a_warning_on_the_calling_step(shop):
    broken = query("broken", "x", "select 1 / 0 as x", continue_on_error=True)
    shop.put({"name": "child", "steps": [broken]})
    shop.put(total_macro(broken, *total_macro()["steps"]))
    run = shop.run({"name": "child", "type": "run_workflow", "workflow": "child"}, call())
    for step in run.steps.filter(depth=0):
        assert "division by zero" in text_of(*step.detail["warnings"])


def test_branches_that_run_the_same_workflow_take_turns(shop):
    total = query("total", "tmp", "select sum(amount) as x from sales where region = {region}")
    steps = [
        total,
        script("wait", "select pg_sleep(0.2)"),
        query("keep", "k_{region}", "table tmp"),
    ]
    shop.put({"name": "child", "steps": steps})
    child = {"type": "run_workflow", "workflow": "child"}
    shop.run(*(child | {"name": r, "variables": {"region": r}} for r in "NS"), type="advanced")
    assert (shop.rows("k_N"), shop.rows("k_S")) == ([(30,)], [(5,)])


def test_a_branch_sees_only_the_variables_that_the_steps_before_it_set(shop):
    def branch(name, rate, before, between):
        return [
            script(f"{name} 1", f"select pg_sleep({before})"),
            {"name": f"{name} 2", "type": "set_variable", "variable": "rate", "value": rate}
            | {"after": [f"{name} 1"]},
            script(f"{name} 3", f"select pg_sleep({between})", after=[f"{name} 2"]),
            query(f"{name} 4", name, "select {rate} as rate", after=[f"{name} 3"]),
        ]

    run = shop.run(*branch("a", 1, 0, 0.3), *branch("b", 2, 0.1, 0), type="advanced")
    assert not run.steps.filter(detail__has_key="warnings")
    assert (shop.rows("a"), shop.rows("b")) == ([(1,)], [(2,)])


def test_a_run_warns_of_a_variable_that_another_branch_sets(shop):
    setting = {"name": "set", "type": "set_variable", "variable": "x", "value": 2}
    run = shop.run(setting, query("use", "t", "select {x}"), type="advanced", variables={"x": 1})
    assert "no edge orders them" in text_of(*run.steps.get(name="use").detail["warnings"])

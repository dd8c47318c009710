"""Calls that are compiled and made in batches give what the same calls give one by one."""

import math
import random

import pytest

from runs.engine.call import chains
from runs.engine.fan_out import batch_size
from tests.fixtures import call, fan_out, port, query, text_of
from workflows.definition.step import Step
from workflows.definition.table_step import TableStep

CALLS = 9
SOURCES = """
    select setseed({seed} / 1000.0);
    create table facts as select id, 1 + id % {calls} as slice,
        (array['a', 'b', 'c'])[1 + floor(random() * 3)] as k,
        date '2026-01-01' + floor(random() * 90)::int as day,
        round((random() * 90)::numeric, 2) as amount, repeat('é', id * 37 % 300) as note
    from generate_series(1, 120) id;
    update facts set k = 'unknown' where id in (7, 19);
    update facts set amount = 0 where id = 13;
    delete from facts where slice = 3;
    create table rates as select k, date '2026-01-01' + n * 40 as day, 1.5 + n as rate
    from unnest(array['a', 'b', 'c']) k, generate_series(0, 1) n;
    create table weights as select distinct k, ascii(k) - 96 as weight from rates;
    create table cases as select slice, nullif(slice % 4, 0) * 1.5 as factor,
        'it''s ' || slice as label
    from generate_series(1, {calls}) slice
"""
KEY = [{"left": "k", "right": "k"}]
KEPT = ["id", "k", "day", "amount"]
# Each reads a table that has the columns KEPT, and gives one that has them too.
KEEPING = [
    lambda t: {
        "type": "sql",
        "query": f"select id, k, day, amount * {{factor}} as amount from {t}",
    },
    lambda t: {
        "type": "sql",
        "query": f"select id, k, day, round(1 / amount, 4) as amount from {t}",
    },
    lambda t: {
        "type": "sql",
        "query": f"select *, '{{label}}' as said from (select id, k, day, amount from {t}) t",
    },
    lambda t: {"type": "join", "left": t, "right": "weights", "keys": KEY, "left_columns": KEPT},
    lambda t: {
        "type": "join",
        "left": t,
        "right": "rates",
        "keys": KEY,
        "left_columns": KEPT,
        "right_columns": ["k"],
        "on_unmatched": "allow",
    },
    lambda t: {
        "type": "join",
        "left": t,
        "right": "rates",
        "keys": KEY,
        "left_columns": KEPT,
        "as_of": {"left": "day", "right": "day"},
    },
    lambda t: {
        "type": "extract",
        "source": t,
        "computed": [
            {"name": "amount", "column": "amount", "operation": "add", "value": "{factor}"}
        ],
    },
    lambda t: {
        "type": "extract",
        "source": t,
        "where": [{"column": "amount", "operator": "greater_than", "value": "{slice}"}],
        "sort": [{"column": "id", "order": "descending"}],
    },
    lambda t: {"type": "union", "sources": [t, "part"]},
    lambda t: {
        "type": "window",
        "source": t,
        "group_by": ["k"],
        "sort": [{"column": "id"}],
        "computed": [{"name": f"sum of {t}", "function": "running_sum", "column": "amount"}],
    },
    lambda t: {
        "type": "allocate",
        "source": t,
        "amount": "amount",
        "drivers": "weights",
        "weight": "weight",
        "keys": KEY,
        "share_to": f"share of {t}",
        "allocated_to": f"part of {t}",
        "unallocated": f"left of {t}",
    },
]
IN_PLACE = [
    lambda t: {"type": "check", "source": t, "where": [{"column": "amount", "value": 0}]},
    lambda t: {
        "type": "check",
        "source": t,
        "where": [{"column": "k", "value": "unknown"}],
        "severity": "warn",
    },
    lambda t: {"type": "update_rows", "table": t, "assignments": [{"name": "k", "value": "a"}]},
    lambda t: {"type": "delete_rows", "table": t, "where": [{"column": "k", "value": "b"}]},
    lambda t: {"type": "append", "source": "part", "target": t},
]
LAST = [
    lambda t: {"type": "sql", "query": f"table {t}"},
    lambda t: {
        "type": "extract",
        "source": t,
        "group_by": ["k"],
        "aggregates": [{"name": "total", "function": "sum", "column": "amount"}],
        "sort": [{"column": "k"}],
    },
    lambda t: {"type": "unpivot", "source": t, "keep": ["k"], "columns": ["id", "amount"]},
    lambda t: {
        "type": "compare",
        "left": t,
        "right": "part",
        "columns": ["amount"],
        "severity": "warn",
    },
    lambda t: {
        "type": "pivot",
        "source": t,
        "group_by": ["day"],
        "names_from": "k",
        "values_from": "amount",
        "function": "sum",
    },
    lambda t: {
        "type": "roll_up",
        "source": t,
        "dimension": "Letters",
        "member": "k",
        "aggregates": [{"name": "total", "function": "sum", "column": "amount"}],
    },
]
# Names that the steps' own queries use too.
TABLES = ["parts", "l", "shares", "grouped", "found"]


@pytest.fixture(autouse=True)
def _whatever_the_time(monkeypatch):
    for name in ("SECONDS", "SLOWER_BY"):
        monkeypatch.setattr(batch_size, name, math.inf)
    monkeypatch.setattr("runs.engine.fan_out.call_thread.GIVE_UP_SECONDS", math.inf)
    monkeypatch.setattr(chains, "SLOWER_BY", math.inf)
    monkeypatch.setattr(chains, "GIVE_UP_AT", math.inf)


def macro_of(steps):
    ports = [port(name, "input", "table") for name in ("part", "rates", "weights")]
    ports += [
        port("slice", "input", "scalar", type="integer"),
        port("factor", "input", "scalar", type="decimal", required=False),
        port("label", "input", "scalar"),
        port("result", "output", "table"),
    ]
    return {"name": "slice", "type": "macro", "ports": ports, "steps": steps}


def steps_for(seed):
    choose, table, steps = random.Random(seed).choice, "part", []
    for make, target in zip(
        [KEEPING[seed % len(KEEPING)], choose(KEEPING)], TABLES[seed % 4 :], strict=False
    ):
        steps.append(make(table) | {"target": (table := target)})
    if seed % 3 == 0:
        steps.append(IN_PLACE[seed // 3 % len(IN_PLACE)](table))
    steps.append(LAST[seed % 7 % len(LAST)](table) | {"target": "result"})
    return [step | {"name": f"step {number}"} for number, step in enumerate(steps)]


SCALARS = "slice", "factor", "label"
INPUTS = {name: {"value": f"{{{name}}}"} for name in SCALARS} | {
    "part": {"table": "facts", "filter": "slice = {slice}"},
    "rates": {"table": "rates"},
    "weights": {"table": "weights"},
}


def run_together(shop, table, concurrency=1, **output):
    outputs = {"result": {"table": table, **output}}
    step = fan_out(macro="slice", driver={"table": "cases"}, inputs=INPUTS, outputs=outputs)
    return shop.attempt(step | {"concurrency": concurrency})


def run_alone(shop):
    return shop.attempt(
        *(
            call(
                name=f"call {row[0]}",
                macro="slice",
                inputs=INPUTS
                | {name: {"value": value} for name, value in zip(SCALARS, row, strict=True)},
                outputs={"result": {"table": f"alone_{row[0]}"}},
                continue_on_error=True,
            )
            for row in shop.select("select slice, factor::text, label from cases")
        )
    )


def story(shop, run, prefix):
    def read(message):
        """Which row serves as the example is left to the database."""
        return message and text_of(message).partition("such as")[0]

    def of_step(step):
        said = [read(one) for kind in ("notes", "warnings") for one in step.get(kind, [])]
        return step["state"], step["rows"], said, len(step.get("sample", {}).get("rows", []))

    found = {}
    for made in run.calls.all():
        name = f"{prefix}_{dict(made.inputs)['slice']}"
        table = read(made.error) or (
            shop.columns(name),
            shop.select(f"select t::text from {name} t order by 1"),
        )
        found[dict(made.inputs)["slice"]] = table, made.rows, [*map(of_step, made.detail["steps"])]
    return found


def load(shop, steps, seed=0):
    shop.sql(SOURCES.format(seed=seed % 1000, calls=CALLS))
    if any(step["type"] == "roll_up" for step in steps):
        levels = {"source": "facts", "levels": ["k"], "dimension": "Letters"}
        shop.run({"name": "load", "type": "load_dimension", **levels})
    shop.put(macro_of(steps))


def batches(run):
    return [made.detail["batch"] for made in run.calls.order_by("index")]


QUICK, ALL = [3, 5, 10], range(44)


@pytest.mark.parametrize(
    "seed", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in ALL]
)
def test_each_call_has_the_rows_counts_warnings_and_error_that_it_has_alone(empty_shop, seed):
    load(shop := empty_shop, steps_for(seed), seed)
    together = run_together(shop, "together_{slice}", concurrency=1 + seed % 2)
    assert story(shop, together, "together") == story(shop, run_alone(shop), "alone")


def test_those_macros_hold_every_table_step():
    used = {step["type"] for seed in ALL for step in steps_for(seed)}
    assert used >= {name for name, kind in Step.types.items() if issubclass(kind, TableStep)}


def test_batches_grow_and_a_stacked_table_keeps_the_order_of_calls_and_rows(empty_shop):
    sort = [{"column": "id", "order": "descending"}]
    steps = [
        {"name": "sort", "type": "extract", "source": "part", "sort": sort, "target": "result"}
    ]
    load(shop := empty_shop, steps)
    run = run_together(shop, "stacked", tag=["label"])
    assert batches(run) == [1, 4, 4, 4, 4, 4, 4, 4, 4]
    assert shop.select("select id, label from stacked") == shop.select(
        "select id, label from facts join cases using (slice) order by slice, id desc"
    )


def test_each_call_of_a_batch_has_its_own_schema_and_sees_only_its_own_rows(empty_shop):
    text = "select current_schema()::text as own, array_agg(distinct slice)::text as seen from part"
    load(shop := empty_shop, [query("look", "result", text)])
    run = run_together(shop, "stacked")
    assert max(batches(run)) > 1
    assert shop.select("table stacked") == [
        (f"macrorun_{made.id.hex}", None if made.index == 2 else f"{{{made.index + 1}}}")
        for made in run.calls.order_by("index")
    ]
    assert shop.select("select from pg_namespace where nspname ~ '^macrorun'") == []


def test_a_value_that_changes_a_columns_type_is_not_forced_into_its_neighbours(empty_shop):
    text = "select 1.23456789::numeric(12, '{slice}') as x"
    load(shop := empty_shop, [query("round", "result", text)])
    together = run_together(shop, "together_{slice}")
    assert story(shop, together, "together") == story(shop, run_alone(shop), "alone")


def test_a_failure_inside_a_batch_leaves_its_neighbours_results_and_a_retry_one_call(empty_shop):
    load(shop := empty_shop, [query("invert", "result", "select id, 1 / amount as x from part")])
    run = run_together(shop, "stacked")
    assert [made.index for made in run.calls.filter(state="failed")] == [4]
    assert run.calls.filter(state="succeeded").count() == CALLS - 1
    shop.sql("update facts set amount = 1 where amount = 0")
    assert shop.retry(run).calls.count() == 1
    assert shop.select("select id from stacked order by 1") == shop.select(
        "select id from facts order by 1"
    )


def step_on(kind, source, target, **more):
    return {"name": f"{kind} {target}", "type": kind, "source": source, "target": target, **more}


TOTAL = [{"name": "total", "function": "sum", "column": "amount"}]
DOUBLED = [{"name": "amount", "column": "amount", "operation": "multiply", "value": 2}]
AWKWARD = {
    "two columns of one name": [
        query("both", "both_ks", "select k, k, amount from part"),
        query("sum", "result", "select sum(amount) from both_ks"),
    ],
    "a setting": [
        query("set", "zoned", "select set_config('TimeZone', 'Asia/Tokyo', true)"),
        query("read", "result", "select (timestamptz '2026-01-31 20:00Z')::date from zoned"),
    ],
    "a system column": [query("look", "result", "select id, xmax::text as x from part")],
    "an input that is replaced": [
        step_on("extract", "part", "part", computed=DOUBLED),
        step_on("extract", "part", "result", aggregates=TOTAL),
    ],
    "an output that is replaced": [
        query("first", "result", "table part"),
        step_on("extract", "result", "result", computed=DOUBLED),
    ],
    "a name that SQL and a step both read": [
        step_on("extract", "part", "l", computed=DOUBLED),
        query("hide", "r", "with part as (table l) select k, sum(amount) from part group by 1"),
        {"name": "j", "type": "join", "left": "l", "right": "r", "keys": KEY, "target": "result"},
    ],
    "a collation": [
        query("collate", "coded", """select upper(k) || note collate "C" as k from part"""),
        query("compare", "result", "select k < 'a' as is_first, collation for (k) from coded"),
    ],
    "a total row": [
        step_on(
            "pivot",
            "part",
            "across",
            group_by=["k"],
            names_from="slice",
            values_from="amount",
            function="sum",
            total_row="Total",
            total_column="amount",
        ),
        step_on("extract", "across", "doubled", computed=DOUBLED),
        step_on("extract", "doubled", "result", aggregates=TOTAL),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("case", AWKWARD)
def test_one_statement_gives_what_a_table_for_each_step_gives(empty_shop, case):
    load(shop := empty_shop, AWKWARD[case])
    together = run_together(shop, "together_{slice}")
    assert story(shop, together, "together") == story(shop, run_alone(shop), "alone")


def test_a_table_may_have_the_name_of_a_scalar_input(empty_shop):
    steps = [step_on("extract", "part", "label"), step_on("extract", "label", "result")]
    load(shop := empty_shop, steps)
    assert max(batches(run_together(shop, "stacked"))) > 1


def test_told_to_stop_it_publishes_no_call_that_comes_after_the_failure(empty_shop):
    unknown = {"type": "check", "source": "part", "where": [{"column": "k", "value": "unknown"}]}
    checks = [unknown | {"name": severity, "severity": severity} for severity in ("warn", "fail")]
    load(shop := empty_shop, [*checks, query("copy", "result", "table part")])
    outputs = {"result": {"table": "own_{slice}"}}
    step = fan_out(macro="slice", driver={"table": "cases"}, inputs=INPUTS, outputs=outputs)
    assert "1 of 9 calls failed" in shop.fail(step | {"concurrency": 1, "on_error": "stop"})
    assert {name for name in shop.tables() if name.startswith("own_")} == {"own_1"}


def test_two_outputs_with_one_destination_come_one_after_the_other_for_each_call(empty_shop):
    macro = macro_of(
        [
            query("lines", "result", "select slice, id from part order by id"),
            query("end", "ending", "select {slice} as slice, 0 as id"),
        ]
    )
    macro["ports"].append(port("ending", "output", "table"))
    (shop := empty_shop).sql(SOURCES.format(seed=0, calls=CALLS))
    shop.put(macro)
    outputs = {"result": {"table": "report"}, "ending": {"table": "report"}}
    shop.run(fan_out(macro="slice", driver={"table": "cases"}, inputs=INPUTS, outputs=outputs))
    assert shop.select("table report") == shop.select(
        "select * from (select slice, id from facts union all select slice, 0 from cases) lines "
        "order by slice, id = 0, id"
    )


@pytest.mark.slow
def test_a_call_does_not_rest_on_the_dimensions_of_the_others_in_its_batch(empty_shop):
    shop = empty_shop
    shop.sql("create table cases as select n, 'D' || n as named from generate_series(1, 5) n")
    levels = {"type": "load_dimension", "source": "cases", "levels": ["named"]}
    loads = [{"name": f"load {n}", "dimension": f"D{n}", **levels} for n in range(1, 6)]
    shop.put({"name": "loads", "steps": loads})
    shop.start("loads")
    ports = [port("geo", "input", "dimension"), port("result", "output", "table")]
    steps = [query("name", "result", "select '{geo}' as name")]
    shop.put({"name": "named", "type": "macro", "ports": ports, "steps": steps})
    step = fan_out(macro="named", driver={"table": "cases"}, inputs={"geo": {"value": "{named}"}})
    assert max(batches(shop.run(step | {"concurrency": 1}))) > 1
    shop.put({"name": "loads", "steps": [loads[2] | {"levels": ["n"]}]})
    shop.start("loads")
    assert [made.index for made in shop.start("main", changed_only=True).calls.all()] == [2]

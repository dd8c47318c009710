"""However a fan-out stages its source, each call gives what the same call gives alone."""

import random

import pytest

from macroportal.warehouse.staging import packing
from runs.engine.fan_out.staging import unreceived
from tests.fixtures import call, fan_out, port, query, script, text_of, total_macro

SOURCE = """
    select setseed({seed} / 100.0);
    create table facts as select id,
        (array['a', 'A', 'b''s', '', null])[1 + floor(random() * 5)] as k,
        nullif(floor(random() * 7)::int, 6) as n, (array[1.0, 1.00, 2.5, null])[1 + id % 4] as d,
        round((random() * 9)::numeric, 2)::numeric(6, 2) as amount, random() as ratio,
        nullif(repeat('é', id % 3), '')::varchar(5) as "the note", {odd} as odd
    from generate_series(1, {rows}) id;
    create table wanted as select 'a' as k;
    create table cases as select row_number() over () as i, * from (
        select k, n, d from (select distinct k, n, d from facts) f
        order by random() limit {calls}) c
"""
FILTERS = [
    "k = {k}",
    "k = {k} and n = {n}",
    "{n} = n and amount > 3 and k <> ''",
    "d = {d}",
    "k in ({k}, 'a') and n between {n} - 1 and {n} + 1",
    "k = {k} or n = {n} and amount < 1",
    "id > {i} * 50 and id <= {i} * 50 + 70",
    "lower(k) = lower({k}) and case when n > 2 and amount > 1 then true else n = 0 end",
    "facts.k like '{k}%' and not (n = 3 and amount > 4)",
    "k = {k} and (k in (select k from wanted) or amount > (select avg(amount) from facts))",
    "n = {n} and md5(k) > '5'",
    "amount > 5",
    "k in (select {k} union select k from wanted) and n = {n} and amount > 1",
    "exists (select where k = {k} or facts.n is null) -- of blanks",
    "n = {n} and md5(facts::text) > '5'",
    'n = {n} and U&"amount" > 3',
]
PORTS = [
    port("k", "input", "scalar", required=False),
    port("n", "input", "scalar", type="integer", required=False),
    port("d", "input", "scalar", type="decimal", required=False),
    port("i", "input", "scalar", type="integer"),
    port("part", "input", "table"),
    port("result", "output", "table"),
]


@pytest.mark.parametrize("seed", range(2 * len(FILTERS)))
def test_a_fan_out_gives_what_its_calls_give_one_by_one(empty_shop, monkeypatch, seed):
    shop, choose = empty_shop, random.Random(seed).choice
    monkeypatch.setattr(packing, "STRETCH_PAGES", choose([3, 1024]))
    monkeypatch.setattr(unreceived, "FILTERS_AT_ONCE", choose([4, 500]))
    rows, calls = (1500, 8) if seed < len(FILTERS) else (choose([40, 1500]), choose([1, 3, 7]))
    odd = "true" if seed < len(FILTERS) else choose(["true", "array[id]", "to_json(id)"])
    shop.sql(SOURCE.format(seed=seed, rows=rows, calls=calls, odd=odd))
    steps = choose([[], [], [script("change", "update part set amount = 0 where id % 2 = 0")]])
    steps = [*steps, query("all", "result", "select {i} as i, * from part")]
    shop.put({"name": "slice", "type": "macro", "ports": PORTS, "steps": steps})
    columns = choose([[], ["id", "amount", "d"], ["the note", "id", "ratio", "amount", "k"]])
    part = {"table": "facts", "columns": columns, "filter": FILTERS[seed % len(FILTERS)]}
    bindings = {
        "macro": "slice",
        "inputs": {v: {"value": f"{{{v}}}"} for v in "kndi"} | {"part": part},
    }

    run = shop.run(fan_out("together", driver={"table": "cases"}, **bindings))
    alone = []
    for i, k, n, d in shop.select("table cases"):
        values = {"i": i, "k": k, "n": n, "d": d}
        inputs = {name: {"value": value} for name, value in values.items()} | {"part": part}
        outputs = {"result": {"table": "alone", "mode": "append"}}
        alone.append(call(name=f"call {i}", macro="slice", inputs=inputs, outputs=outputs))
    detail = run.steps.get().detail
    shop.run(*alone)

    assert shop.columns("together") == shop.columns("alone")
    as_text = "select t::text from {} t order by 1"
    assert shop.select(as_text.format("together")) == shop.select(as_text.format("alone"))
    if "{" in part["filter"]:
        [(received,)] = shop.select("select count(distinct id) from alone")
        [said] = map(text_of, detail.get("notes", []) + detail.get("warnings", []))
        assert said.endswith(f": {rows - received}.")


CHAINS = {
    "plain": [
        "table sales",
        "select amount * 2 as amount from a",
        "select sum(amount) as x from b",
    ],
    "an unused step": ["table sales", "select 1 as x", "select * from a order by amount desc"],
    "a table read twice": [
        "select amount, random() as r from sales",
        "table a",
        "select a.amount from a join b using (r) order by 1",
    ],
    "a WITH of the same name": [
        "select 1 as x",
        "with a as (select 2 as x) table a",
        "table a union all table b",
    ],
    "no row at all": [
        "table sales",
        "select 1 as x from a where false",
        "select 1 as x where false",
    ],
    "a failure in an unused step": [
        "select 1 / (amount - 5) as x from sales",
        "select 1 as x",
        "table b",
    ],
    "a look at the catalog": ["table sales", "table a", "select to_regclass('b') is null as x"],
    "two columns of one name": ["select 1 as x, 2 as x", "select from a", "select count(*) from b"],
    "no column": ["select from sales", "table a", "select count(*) from b"],
}
A, B = query("a", "a", "table sales"), query("b", "b", "select amount * 2 as amount from a")
SUM = query("result", "result", "select sum(amount) as x from b")
MACROS = {
    **{
        name: [query(t, t, text) for t, text in zip(["a", "b", "result"], texts, strict=True)]
        for name, texts in CHAINS.items()
    },
    "a script on the input": [script("s", "update sales set amount = amount + 1"), A, B, SUM],
    "a script between two steps": [A, script("s", "delete from a where amount > 10"), B, SUM],
    "a script that reads an earlier step": [
        *(A, B, SUM),
        script("s", "insert into result select count(*) from A"),
    ],
    "a script that hides its table": [
        *(A, B, SUM),
        script("s", "do $$ begin execute 'insert into result select count(*) from a'; end $$"),
    ],
    "a query that deletes": [
        query("a", "a", "with gone as (delete from sales returning *) table gone"),
        query("b", "b", "table a union all table sales"),
        SUM,
    ],
    "a nested macro": [
        call("{region}", "result", macro="inner") | {"name": "inner"},
    ],
}


@pytest.mark.parametrize("name", MACROS)
def test_steps_that_run_as_one_give_the_rows_counts_and_errors_of_separate_steps(shop, name):
    shop.put(total_macro(A, B, SUM, name="inner"))
    shop.put(total_macro(*MACROS[name]))
    together = shop.attempt(fan_out("together_{region}", concurrency=1))
    alone = shop.attempt(*(call(r, f"alone_{r}", name=r, continue_on_error=True) for r in "NSE"))

    def story(run, prefix):
        return {
            (made.macro, dict(made.inputs)["region"]): (
                text_of(made.error) or shop.select(f'table "{prefix}_{made.inputs[0][1]}"'),
                [(s["state"], s["rows"], s.get("sql")) for s in made.detail["steps"]],
            )
            for made in run.calls.all()
        }

    assert story(together, "together") == story(alone, "alone")

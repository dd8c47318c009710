"""A port's new name reaches its macro's steps and its callers, in every revision."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.projects.services import set_variable
from macroportal.warehouse.sql import renaming
from macroportal.warehouse.sql.templates import script as template_of
from macroportal.warehouse.sql.values import Value
from tests.clients import api_client
from tests.fixtures import call, fan_out, port, query, script, total_macro
from tests.workflows.parts import get, restore
from workflows.definition.carrying import check_free, rebound, variables_of, with_uses_renamed
from workflows.definition.document import read_document
from workflows.definition.ports import Port
from workflows.definition.step import Step
from workflows.services import ports

TOTALS = [("E", 7), ("N", 30), ("S", 5)]
PIECES = ["{a}", "{b}", "{ab}", "{{a}}", "'{a}'", "'x{a}{b}'", '"t{a}"', "-- {a}\n", "$$ {a} $$"]
PIECES += ["E'\\{a}{b}'", "'{1,a}'", "{d:%Y a}", " a ", "'{\"k\": {a}}'"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_sql_with_its_variables_renamed_gives_the_same_statement(text):
    values = {name: Value("text", name.upper()) for name in ("a", "b", "ab")}
    values["d"] = Value("date", "2026-01-31")
    names = {"a": "b", "b": "a", "d": "day"}
    renamed = template_of(renaming.variables_in_sql(text, names))
    moved = {names.get(name, name): value for name, value in values.items()}
    assert renamed.render(moved, None) == template_of(text).render(values, None)


@pytest.mark.parametrize(
    "text",
    [
        "select sum(sales) as sales from <sales> where x = 'sales' -- sales",
        "select <sales>.a, extract(year from sales) from public.<sales> join t using (sales)",
        "with <sales> as (table <sales>), u as (select 1) select from t, <sales> order by a, sales",
        'with u as (select 1), <sales>(a) as (select 1 from <SALES>) select a from <"sales">',
        "insert into <sales> (sales) select 1; update <sales> set sales = 1; drop table <sales>",
        'select sales.a from t as sales, "Sales"',
    ],
)
def test_a_table_is_renamed_in_sql_and_a_column_of_its_name_is_not(text):
    parts = text.replace(">", "<").split("<")
    expected = "".join('"order"' if n % 2 else part for n, part in enumerate(parts))
    assert renaming.tables_in_sql("".join(parts), {"sales": "order"}) == expected


@pytest.fixture
def api(shop):
    client = api_client(shop.user)
    base = f"/api/v1/projects/{shop.project.slug}/workflows/total/"
    return lambda method, path, body=None: getattr(client, method)(base + path, body)


@pytest.mark.slow
def test_the_figures_are_the_same_after_each_port_is_renamed_and_after_restores(shop, api):
    set_variable(shop.user, shop.project, "region", Value("text", "S"))
    shop.run(fan_out(mode="replace_matching", tag=["region"]), call())
    for old, new in {"region": "area", "sales": "order", "result": "region"}.items():
        answer = api("post", "rename-port/", {"port": old, "name": new})
        assert (answer.status_code, answer["Consequences"]) == (200, "0"), answer.text
    for undo in (None, "main", "total", "main"):
        if undo:
            restore(shop, undo, 1)
        shop.sql("drop table one")
        assert shop.start("main").state == "succeeded"
        assert (shop.rows("results"), shop.rows("one")) == (TOTALS, [("N", 30)])
    assert get(shop, "main").document == get(shop, "main").revisions.get(number=1).document


def test_a_pinned_caller_follows_and_a_pinned_call_does_not(shop):
    inner = call(table="result")
    shop.put(total_macro(inner, name="outer"))
    shop.put(total_macro(name="outer"))
    shop.put({"name": "main", "steps": [call("S", macro="outer", revision=1)]})
    shop.put({"name": "fixed", "steps": [call(revision=1)]})
    ports.rename(shop.user, get(shop, "total"), "region", "area", None)
    assert [shop.start(name).state for name in ("main", "fixed")] == ["succeeded"] * 2
    assert get(shop, "fixed").revision == 1


def test_a_save_that_would_change_figures_in_silence_is_refused(shop, api):
    set_variable(shop.user, shop.project, "region", Value("text", "S"))
    for place, name, said in [(0, "area", "still uses {region}"), (2, "sums", "would empty")]:
        changed = total_macro()
        changed["ports"][place] |= {"name": name, "required": False}
        refused = api("put", "", changed)
        assert (refused.status_code, said in refused.text) == (409, True)
    assert get(shop, "total").revision == 1
    assert api("put", "?on_break=allow", changed).status_code == 200


def test_a_rename_that_reaches_a_column_or_leaves_a_doubt_says_so_first(shop, api):
    made = script("make", "do $$ begin create table result as select 1 as n from sales; end $$")
    union = {"name": "stack", "type": "union", "sources": ["sales"], "source_column": "origin"}
    shop.put(total_macro(made, union | {"target": "stacked"}))
    shop.put({"name": "main", "steps": [call() | {"outputs": fan_out(tag=["region"])["outputs"]}]})
    for old, said in [
        ("region", "column “new” of “results” in place of “region”"),
        ("sales", "still holds the word “sales”"),
        ("sales", "origin column will hold “new”"),
    ]:
        refused = api("post", "rename-port/", {"port": old, "name": "new"})
        assert (refused.status_code, said in refused.text) == (409, True)
    for body in ({"port": "no", "name": "new"}, {"port": "sales", "name": "region"}, {}):
        assert api("post", "rename-port/", body).status_code == 400


def macro(*steps, names=("new",), **more):
    inputs = [port(name, "input", "scalar") for name in names]
    return read_document({"name": "m", "type": "macro", "ports": inputs, "steps": steps, **more})


def carried(document, renames):
    check_free(document, renames)
    return with_uses_renamed(document, document.ports, renames)


def test_a_macros_own_uses_follow_but_not_what_an_inner_call_hides():
    setter = {"name": "set", "type": "set_variable", "variable": "region", "value": "{region}!"}
    inner = call("{region}", "t_{region}", condition="{region} <> ''")
    renamed = carried(macro(setter, inner, variables={"region": 1}), {"region": "new"})
    setter |= {"variable": "new", "value": "{new}!"}
    inner = call("{new}", "t_{region}", condition="{new} <> ''")
    assert renamed == macro(setter, inner, variables={"new": 1})


def test_a_table_is_renamed_before_a_column_in_a_filter():
    step = {"name": "a", "type": "extract", "source": "old", "target": "t", "filter": "old.old > 0"}
    renamed = [Port(name="new", direction="input", kind="table")]
    [new] = with_uses_renamed(macro(step), renamed, {"old": "new"}).steps
    assert (new.source, new.filter) == ("new", '"new".old > 0')


def test_a_name_that_the_macro_uses_for_something_else_is_refused():
    hidden = call() | {"inputs": {"new": {"value": 1}, "rows": {"table": "t_{old}"}}}
    for step in (query("q", "t", "select {old}, {new}"), hidden):
        with pytest.raises(Problem, match="uses that name for something else"):
            carried(macro(step), {"old": "new"})


@pytest.mark.parametrize(
    ("inputs", "renames", "expected"),
    [
        ({"a": 1, "b": 2}, {"a": "b", "b": "a"}, ({"b": "1", "a": "2"}, "{b}{c}")),
        # The binding of a removed port does not pass to the one that took its name.
        ({"a": 1, "b": 2}, {"a": "b"}, ({"b": "1", "b_": "2"}, "{b}{c}")),
        # The input would hide the caller's {c}, unless that is what it is given.
        ({"a": 1}, {"a": "c"}, ({"a": "1"}, "{a}{c}")),
        ({"a": "{c}"}, {"a": "c"}, ({"c": "{c}"}, "{c}{c}")),
    ],
)
def test_a_binding_follows_its_port_or_is_left_to_fail(inputs, renames, expected):
    bound = {name: {"value": value} for name, value in inputs.items()}
    [step] = macro(call(table="{a}{c}") | {"inputs": bound}).steps
    new = rebound(step, macro(names=renames.values()), renames)
    values = {name: binding.value.text for name, binding in new.inputs.items()}
    assert (values, new.outputs["result"].table) == expected


@pytest.mark.parametrize("kind", sorted(Step.types))
def test_every_type_of_step_follows_a_rename_and_comes_back(kind):
    document = macro({"name": "one", "type": kind, **Step.types[kind].example})
    [step] = document.steps
    tables = [name for name in step.reads | step.writes if name.isidentifier()]
    renamed = [Port(name=f"x_{name}", direction="input", kind="table") for name in tables]
    renames = {name: f"x_{name}" for name in (*tables, *variables_of(step)) if name.isidentifier()}
    [new] = with_uses_renamed(document, renamed, renames).steps
    assert renames.keys().isdisjoint(new.reads | new.writes | variables_of(new))
    assert with_uses_renamed(document, renamed, {}).to_json() == document.to_json()

"""Out-of-date marks, lineage, and the links of an old run."""

from unittest import mock

import pytest

from macroportal.projects.services import set_variable
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.sql.values import Value
from runs.services import starting
from runs.services.marks import results
from tests.clients import words
from tests.fixtures import fan_out, query, script, total_macro
from tests.runs.parts import api, page
from tests.steps.builders import step

A = query("a", "a", "select amount * {k} * {rate} as n from sales")
B = query("b", "b", "select sum(n) as n from a")
C = query("c", "c", "table regions")
ADD = script("add", "insert into a values (1)")


def set_rate(shop, rate):
    set_variable(shop.user, shop.project, "rate", Value.parse("integer", rate))


def test_an_edit_marks_the_results_that_it_would_change_and_no_others(shop):
    set_rate(shop, "1")
    main = {"name": "main", "variables": {"k": 1}, "steps": [A, ADD, B, C]}
    shop.put(main)
    shop.start("main")
    set_k = step("set_variable", "set", variable="k", value=2)
    for change, tables, said in [
        ({}, "", ""),
        ({"steps": [C, A | {"name": "first", "retries": 2}, ADD, B]}, "", ""),
        ({"steps": [A, ADD, B, C, query("d", "d", "table b")]}, "", ""),
        ({"steps": [A, ADD, B | {"query": "select 1 as n"}, C]}, "b", "“b” has changed"),
        ({"steps": [A, B, C]}, "ab", "“add” was removed"),
        ({"steps": [A, ADD | {"disabled": True}, B, C]}, "ab", "“add” was removed or disabled"),
        ({"steps": [A, ADD, ADD | {"name": "twice"}, B, C]}, "ab", "“twice” is new"),
        ({"steps": [A, B, ADD, C]}, "ab", "“b” now comes before “add”"),
        ({"steps": [script("x", "delete from regions"), A, ADD, B, C]}, "c", "table “regions”"),
        ({"steps": [set_k, A, ADD, B, C]}, "ab", "sets the variable “k”"),
        ({"variables": {"k": 2}}, "ab", "“k” has another value"),
        ({"variables": {"k": 1, "rate": 2}}, "ab", "“rate” has another value"),
    ]:
        shop.put(main | change)
        found = shop.marks()
        assert sorted(found) == list(tables), change
        assert all(said in reasons for reasons in found.values()), found
    workflow = shop.put(main)
    set_rate(shop, "3")
    assert shop.marks().keys() == {"a", "b"}
    assert results.of_steps(workflow).keys() == {"a", "add", "b"}
    workflow.delete()
    assert shop.marks() == {}


def test_a_table_changed_in_place_still_rests_on_what_it_was_made_from(shop):
    make = query("make", "a", "table sales")
    change = script("change", "update a set amount = (select count(*) from regions)")
    add = step("append", source="regions", target="a")
    shop.put({"name": "first", "steps": [make]})
    shop.put({"name": "second", "steps": [change, query("copy", "copy", "table a")]})
    shop.put({"name": "third", "steps": [add]})
    for name in ("first", "second", "second"):
        shop.start(name)
    assert shop.marks() == {}
    shop.sql("delete from sales where region = 'E'")
    assert "“sales”, which has changed" in shop.marks()["a"]
    assert "“sales”" in shop.marks()["copy"]
    assert "sales" in words(page(shop, "table_lineage", "a"))
    shop.start("third")
    shop.project.workflows.get(name="third").delete()
    assert "“sales”, which has changed" in shop.marks()["a"]
    for name in ("first", "second"):
        shop.start(name)
    assert shop.marks() == {}
    # What somebody has put in its place rests on nothing.
    shop.sql("drop table a; create table a as table sales; delete from sales where amount = 5")
    shop.start("second")
    assert shop.marks() == {}
    # One step run alone stands for no other step of its workflow.
    shop.run(make, change)
    shop.start("main", only=["change"])
    shop.sql("delete from sales")
    assert "“sales”, which has changed" in shop.marks()["a"]
    shop.start("main")
    assert "a" not in shop.marks()


def test_a_change_is_followed_across_workflows_and_views_and_clears_with_a_run(shop):
    shop.run(fan_out("out_{region}"))
    shop.sql('create view north as table "out_N"; create view live as table sales')
    shop.put({"name": "next", "steps": [query("copy", "copy", "table north")]})
    shop.start("next")
    before = api(shop, "tables/live/")["version"]
    assert (shop.marks(), api(shop, "tables/copy/")["out_of_date"]) == ({}, False)
    shop.sql("update sales set amount = 6 where region = 'S'")
    assert shop.marks().keys() == {"out_N", "out_S", "out_E", "north", "copy"}
    assert api(shop, "tables/live/")["version"] > before
    assert api(shop, "tables/copy/")["out_of_date_reasons"] == [
        "It rests on the table “out_N”, which is out of date.",
        "It rests on the table “sales”, which has changed.",
    ]
    assert words(page(shop, "table_list")).count("Out of date") == 5
    assert "“sales”, which has changed" in words(page(shop, "table_rows", "copy"))
    assert "Out of date" in words(page(shop, "workflow_editor", "next"))
    assert shop.start("main", changed_only=True).calls.count() == 1
    assert shop.marks() == {}
    shop.put(total_macro(query("sum", "result", "select 1 as total")))
    assert "“each” or its macro has changed" in shop.marks()["copy"]


def test_workflows_that_feed_each_other_mark_only_the_one_that_ran_first(shop):
    shop.run(query("a", "a", "table sales"))
    shop.put({"name": "back", "steps": [query("back", "sales", "table a")]})
    shop.start("back")
    assert shop.marks().keys() == {"a"}


def test_a_table_that_no_step_writes_any_more_keeps_its_mark_to_itself(shop):
    shop.run(query("a", "a", "select 1 as n"), B)
    shop.put({"name": "main", "steps": [B]})
    assert shop.marks().keys() == {"a", "b"}
    shop.start("main", changed_only=True)
    assert shop.marks().keys() == {"a"}


@pytest.mark.slow
def test_the_steps_and_variables_of_a_loops_workflow_count_under_any_name(shop):
    inner = {"name": "turn", "variables": {"k": 1}}
    inner["steps"] = [query("one", "t_{region}", "select {k} as n")]
    loop = step("workflow_loop", workflow="turn", driver={"table": "regions"})
    shop.put(inner)
    shop.run(loop)
    main = shop.put({"name": "main", "steps": [loop | {"name": "renamed"}]})
    assert shop.marks() == {}
    shop.put(inner | {"variables": {"k": 2}})
    assert shop.marks().keys() == {"t_N", "t_S", "t_E"}
    assert results.of_steps(main).keys() == {"renamed"}


@pytest.mark.parametrize("is_inner", [True, False])
def test_a_variable_that_was_given_a_value_counts_by_its_type_alone(shop, is_inner):
    half = {"name": "half", "variables": {"k": 1}, "steps": [query("a", "a", "select {k} / 2 n")]}
    shop.put(half)
    shop.put({"name": "main", "steps": [step("run_workflow", workflow="half", variables={"k": 5})]})
    name, given = ("main", {}) if is_inner else ("half", {"variables": {"k": 5}})
    shop.start(name, **given)
    shop.put(half | {"variables": {"k": 2}})
    assert shop.marks() == {}
    shop.put(half | {"variables": {"k": 1.5}})
    assert "“k” has another type" in shop.marks()["a"]
    shop.start(name, changed_only=True, **given)
    assert shop.marks() == {}
    assert shop.rows("a") == [(2.5,)]


def test_a_variable_that_a_sub_workflow_sets_for_itself_does_not_hide_the_projects(shop):
    set_rate(shop, "1")
    steps = [step("set_variable", variable="rate", value=3), query("b", "b", "select {rate} n")]
    shop.put({"name": "inner", "variables": {"rate": 2}, "steps": steps})
    shop.run(query("a", "a", "select {rate} n"), step("run_workflow", workflow="inner"))
    assert shop.marks() == {}


def test_documents_dimensions_and_functions_are_sources_and_an_old_run_says_what_changed(shop):
    shop.save_document("in.csv", b"n\n1\n")
    function = "create or replace function f() returns int language sql as $$select {} from {}$$"
    shop.sql(function.format("count(*)::int", "regions"))
    run = shop.run(
        step("import_file", path="in.csv", target="read"),
        query("use", "used", "select n + f() as n from read"),
        step("export_file", source="used", path="out.csv"),
        step("load_dimension", dimension="Geo", source="regions", levels=["region"]),
    )
    assert shop.marks() == {}
    assert "since" not in words(page(shop, "run_detail", run.id))
    lineage = page(shop, "table_lineage", "used").context
    assert [n.item for n in lineage["sources"]] == ["function:f", "table:read", "table:regions"]
    assert [n.item for n in lineage["results"]] == ["document:out.csv"]
    assert "dimension:Geo" in [
        n.item for n in page(shop, "table_lineage", "regions").context["results"]
    ]
    assert api(shop, "dimensions/")["results"][0]["version"] > 0
    before = api(shop, "documents/")["results"][0]["version"]
    shop.save_document("in.csv", b"n\n2\n")
    assert api(shop, "documents/")["results"][0]["version"] != before
    assert shop.marks().keys() == {"read", "used"}
    assert "in.csv Changed since" in words(page(shop, "table_lineage", "read"))
    assert "read Out of date" in words(page(shop, "table_lineage", "used"))
    shop.save_document("in.csv", b"n\n1\n")
    shop.sql(function.format("0", "sales"))
    assert shop.marks() == {"used": "It rests on the function or type “f”, which has changed."}
    shop.sql("update read set n = 5")
    shop.documents.delete("out.csv")
    written = words(page(shop, "run_detail", run.id))
    assert "Written read Changed since used out.csv Deleted since" in written


def test_an_uploaded_table_is_never_marked(shop):
    shop.save_document("in.csv", b"n\n1\n")
    token = starting.hold_upload(shop.user, shop.project, shop.documents.open("in.csv"))
    options = starting.ImportOptions()
    shop.finish(starting.start_upload(shop.user, shop.project, "up", token, "in.csv", options))
    shop.save_document("in.csv", b"n\n2\n")
    assert (shop.marks(), shop.rows("up")) == ({}, [(1,)])


def test_results_that_rest_on_the_same_things_share_a_record_until_none_needs_it(shop):
    def stored():
        return shop.select("select count(*) from macroportal.origin_records")[0][0]

    before = stored()
    three = "".join(f"create table {name} as table sales;" for name in "xyz")
    shop.run(script("three", three))
    assert stored() == before + 1
    lineage = page(shop, "table_lineage", "x").context
    assert "table:x" not in [n.item for n in (*lineage["sources"], *lineage["results"])]
    shop.run(query("x", "x", "table regions"), query("y", "y", "table regions"))
    assert stored() == before + 3
    shop.run(query("z", "z", "table regions"))
    assert stored() == before + 3
    shop.sql("delete from regions")
    assert all("“regions”, which has changed" in shop.marks()[name] for name in "xyz")


def test_the_list_of_tables_is_marked_while_a_writer_holds_one_of_them(shop):
    shop.run(C)
    shop.sql("delete from regions")
    with shop.project.database.connect() as writer:
        writer.execute("begin; lock table public.sales")
        assert "“regions”, which has changed" in words(page(shop, "table_list"))


HAS_FIXES = "exists (table fixes)"
IN_TURN = {"workflow": "inner", "driver": {"table": "fixes"}}


@pytest.mark.parametrize(
    "optional",
    [
        ADD | {"condition": HAS_FIXES},
        step("set_variable", variable="k", value=2, condition=HAS_FIXES),
        pytest.param(step("workflow_loop", **IN_TURN), marks=pytest.mark.slow),
        pytest.param(
            step("run_workflow", workflow="inner", condition=HAS_FIXES), marks=pytest.mark.slow
        ),
        pytest.param(
            fan_out("a", "append", driver={"table": "fixes"}, condition=HAS_FIXES),
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda optional: optional["type"],
)
def test_a_result_rests_on_what_kept_a_step_from_changing_it(shop, optional):
    shop.sql("create table fixes (region text)")
    shop.put({"name": "inner", "steps": [ADD]})
    total = query("b", "b", "select sum(n) * {k} as n from a")
    shop.run(query("a", "a", "select 1 as n"), optional, total, C, variables={"k": 1})
    assert shop.marks() == {}
    shop.sql("insert into fixes values ('N')")
    assert shop.marks().keys() == ({"b"} if "variable" in optional else {"a", "b"})
    shop.start("main", changed_only=True)
    assert shop.marks() == {}


def test_a_variable_keeps_its_sources_when_it_is_passed_under_another_name(shop):
    shop.put({"name": "inner", "steps": [query("a", "a", "select {k} as n")]})
    total = step("set_variable", variable="total", query="select sum(amount) from sales")
    shop.run(total, step("run_workflow", workflow="inner", variables={"k": "{total}"}))
    shop.sql("delete from sales")
    assert "“sales”, which has changed" in shop.marks()["a"]


@pytest.mark.slow
def test_a_result_rests_on_a_table_in_which_a_function_found_nothing(shop):
    shop.sql(
        """create table rates (rate int); create function rate() returns int language plpgsql as
        $$ declare r int; begin select * into strict r from rates; return r;
        exception when no_data_found then return 1; end $$"""
    )
    shop.run(query("a", "a", "select rate()"))
    shop.sql("delete from sales")
    assert shop.marks() == {}
    shop.sql("insert into rates values (2)")
    assert "“rates”, which has changed" in shop.marks()["a"]


@pytest.mark.slow
def test_work_that_was_kept_though_its_step_was_edited_is_marked(shop):
    run = shop.attempt(C, query("fail", "d", "select 1 / 0"))
    shop.put({"name": "main", "steps": [C | {"query": "table sales"}]})
    assert shop.retry(run, latest=True, keep_finished=True).state == "succeeded"
    assert "“c” has changed" in shop.marks()["c"]


@pytest.mark.slow
def test_a_run_that_ends_late_leaves_the_origin_of_a_newer_result(shop):
    with mock.patch.object(origins, "save") as late:
        shop.run(C)
    shop.put({"name": "other", "steps": [C | {"query": "table sales"}]})
    shop.start("other")
    with sessions.writing(shop.project.database) as session:
        origins.save(session, late.call_args.args[1], is_partial=False)
    shop.sql("delete from sales")
    assert "“sales”, which has changed" in shop.marks()["c"]

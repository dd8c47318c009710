"""The rows under the selected step, and the columns of tables that are not made yet."""

from runs.services.starting import start_test
from tests.clients import HTMX, words
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.parts import WARNING
from workflows.definition.step import Step
from workflows.services import converting, saving

NORTH = query("north", "part", "select * from sales where region = 'N'")
NOT_ITS_OWN, OUT_OF_DATE = "not this step’s rows", "out of date"


def test_the_rows_are_shown_with_what_has_become_of_them(shop, pages, url):
    def said(step="north", **more):
        return words(pages.get(url("step_rows", "main", step, **more), headers=HTMX))

    shop.put({"name": "main", "steps": [NORTH]})
    assert said() == "part Not made yet. Run the step to see its rows here."
    shop.sql("create table part as select 1 as older")
    assert f"{NOT_ITS_OWN}. The table was last written outside this workflow. older 1" in said()
    shop.start("main")
    assert said() == "part 2 rows Open the table region amount N 10 N 20"
    shop.sql("insert into sales values ('N', 1)")
    assert f"{OUT_OF_DATE}. It rests on the table “sales”, which has changed." in said()
    shop.run(NORTH, query("again", "part", "select sum(amount) from part"))
    assert f"{NOT_ITS_OWN}. The table was last written by the step “again” of “main”." in said()
    assert said("again") == "part 1 row Open the table sum 31"
    shop.put({"name": "other", "steps": [query("again", "part", "select 5 as n")]})
    shop.start("other")
    assert "the step “again” of “other”" in said("again")
    shop.run(NORTH, fan_out("of_{region}"), WARNING, script("drop", "drop table part"))
    assert "it has been deleted since" in said()
    assert said("each", table="of_S") == "of_E of_N of_S 1 row Open the table region total S 5"
    assert said("look").endswith("region N S E")
    shop.put({"name": "main", "steps": [fan_out("of_{region}") | {"concurrency": 1, "name": "b"}]})
    assert "Not made yet" in said("b")


def test_a_table_is_shown_after_the_workflow_that_wrote_it_is_deleted(shop, pages, url):
    shop.put({"name": "main", "steps": [NORTH]})
    other = shop.put({"name": "other", "steps": [NORTH]})
    shop.start("other")
    saving.delete(shop.user, other)
    shown = words(pages.get(url("step_rows", "main", "north"), headers=HTMX))
    assert "The table was last written by the step “north” of “other”." in shown


def test_a_new_macro_does_not_show_the_row_counts_of_one_that_it_called(shop, pages, url):
    shop.put(total_macro(query("sum", "result", "table sales")))
    steps = [call(), query("sum", "own", "select 1 as n")]
    main = shop.put({"name": "main", "type": "advanced", "steps": steps})
    shop.start("main")
    converting.convert_to_macro(shop.user, main)
    graph = pages.get(url("workflow_editor", "main")).context["graph"]
    assert [node.shown.rows for node in graph] == [None, None]


def test_a_macro_s_rows_are_those_of_its_test_run(shop, pages, url):
    def said(step):
        return words(pages.get(url("step_rows", "total", step), headers=HTMX))

    steps = [query("all", "result", "table sales"), query("top", "result", "select 9 as n")]
    steps[1]["after"] = ["all"]
    macro = shop.put(total_macro(*steps))
    assert "Make a test run" in said("top")
    shop.finish(start_test(shop.user, macro, call()["inputs"]))
    assert said("top").endswith("UTC n 9")
    assert f"{NOT_ITS_OWN}. The step “top” wrote the table after it." in said("all")
    shop.put(total_macro(steps[0], steps[1] | {"query": "select 8 as n"}))
    assert f"{OUT_OF_DATE}. The macro has changed" in said("top")


def test_a_run_of_one_step_leaves_the_row_counts_of_the_others(shop, pages, url):
    shop.run(NORTH, query("all", "whole", "table sales"))
    shop.sql("delete from sales where amount = 10")
    shop.start("main", only=["north"])
    graph = pages.get(url("workflow_editor", "main")).context["graph"]
    assert [node.shown.rows for node in graph] == [1, 4]


def test_pickers_know_the_columns_that_a_run_then_gives(shop, pages, url):
    shop.save_document("rates.csv", b"region,rate\nN,1.5\n")
    shop.sql("create table priced (from_last_month integer)")
    shop.put({"name": "inner", "steps": [query("copy", "inner_copy", "table results")]})
    steps = [
        {"name": "load", "type": "import_file", "path": "rates.csv", "target": "rates"},
        {"name": "set", "type": "set_variable", "variable": "least", "query": "select 1"},
        {"name": "join", "type": "join", "left": "sales", "right": "rates", "target": "priced"}
        | {"keys": [{"left": "region", "right": "region"}]},
        query("sql", "t_{year}", "select rate * amount as local from priced where rate > {least}"),
        {"name": "sum", "type": "extract", "source": "t_{year}", "target": "summed"}
        | {"aggregates": [{"name": "all", "function": "sum", "column": "local"}]},
        fan_out(tag=["year"]),
        {"name": "sub", "type": "run_workflow", "workflow": "inner"},
        query("last", "summed", "select 1 as later"),
    ]
    shop.put({"name": "main", "steps": steps, "variables": {"year": 2026}})
    before = shop.tables()
    known = pages.get(url("step_columns", "main", step="last")).json()
    assert (shop.tables(), shop.schemas()) == (before, [])
    shop.start("main", only=[step["name"] for step in steps[:-1]])
    made = ["rates", "priced", "t_{year}", "summed", "results", "inner_copy"]
    assert {name: set(columns) for name, columns in known.items()} == {
        name: set(shop.columns(name.format(year=2026))) for name in made
    }


def test_every_type_of_step_can_come_before_a_picker(shop, pages, url):
    steps = [{"name": name, "type": name, **kind.example} for name, kind in Step.types.items()]
    steps = [step for step in steps if not {"macro", "workflow"} & step.keys()]
    shop.put({"name": "main", "steps": [*steps, NORTH]})
    assert pages.get(url("step_columns", "main")).json()["part"] == ["region", "amount"]


def test_a_step_that_cannot_be_tried_holds_up_no_other(shop, pages, url):
    steps = [
        query("wrong", "a", "select missing from sales"),
        script("harm", "delete from sales"),
        query("slow", "b", "select pg_sleep(600)::text as slept"),
    ]
    shop.put({"name": "main", "steps": steps})
    assert pages.get(url("step_columns", "main")).json() == {"b": ["slept"]}
    assert len(shop.rows("sales")) == 4
    assert pages.get(url("step_columns", "total")).json() == {
        "sales": ["region", "amount"],
        "result": ["region", "total"],
    }

"""Previews of unsaved steps, and the form of a test run."""

from decimal import Decimal

import pytest
from psycopg import sql

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.workspace import Workspace
from runs.models import Run
from runs.services import previews, starting
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.parts import tried
from tests.steps.builders import step, where
from tests.workflows.forms import Form
from workflows.definition.document import Document
from workflows.definition.step import Effect, Step
from workflows.definition.validation import validate


def test_no_preview_changes_anything(shop, erp):
    shop.put(total_macro(name="regional_total"))
    shop.put({"name": "report", "steps": [query("count", "counted", "select 1")]})
    shop.save_document("inbox/sales.csv", b"region,amount\nN,1.5\n")
    shop.run({"name": "load", "type": "load_dimension", **Step.types["load_dimension"].example})

    def state():
        tables = {name: shop.rows(name) for name in shop.tables()}
        files = shop.documents.listing(), {group.name for group in shop.documents.held_groups()}
        return tables, files, shop.select("table macroportal.members"), shop.schemas("")

    before = state()
    for name, kind in Step.types.items():
        found = tried(shop, {"name": "a", "type": name, **kind.example})
        refused = kind.effect is Effect.DOCUMENTS or name == "run_workflow"
        assert bool(found.problem) == refused, (name, found.problem)
        assert state() == before, name


def test_a_preview_leaves_sequences_as_they_were(shop):
    shop.sql("create sequence n; create table ids (id int generated always as identity)")
    shop.sql("insert into ids default values")
    assert tried(shop, query("a", "t", "select nextval('n')")).samples[0].rows == [[1]]
    assert not said(tried(shop, script("a", "insert into ids default values")))
    assert not said(tried(shop, script("a", "select setval('n', 50)")))
    assert shop.select("select n.is_called, i.last_value from n, ids_id_seq i") == [(False, 1)]


def test_a_query_shows_its_first_rows_exactly(shop):
    found = tried(shop, query("a", "t", "select n, 0.10 as rate from generate_series(1, 99) n"))
    [sample] = found.samples
    assert (sample.rows[0], len(sample.rows), sample.has_more) == ([1, Decimal("0.10")], 20, True)


def test_a_script_shows_the_table_as_it_would_leave_it(shop):
    found = tried(shop, script("a", "delete from sales where region <> 'S'"))
    assert (found.rows, found.samples[0].rows) == (3, [["S", 5]])
    assert tried(shop, script("a", "delete from sales; commit")).problem
    assert len(shop.rows("sales")) == 4


def test_a_check_shows_its_offending_rows(shop):
    found = tried(shop, {"name": "a", "type": "check", "query": "table sales limit 1"})
    assert "Offending rows: 1" in str(found.problem)
    assert found.samples[0].rows == [["N", 10]]


def test_an_import_shows_what_it_detected(shop):
    shop.save_document("a.csv", b"region;amount\nN;1,5\n")
    found = tried(shop, {"name": "a", "type": "import_file", "path": "a.csv", "target": "t"})
    assert (found.settings.delimiter, found.settings.decimal) == (";", ",")
    assert found.samples[0].rows == [["N", Decimal("1.5")]]


def test_earlier_steps_supply_the_missing_tables_and_variables(shop):
    found = tried(
        shop,
        {"name": "set", "type": "set_variable", "variable": "least", "value": 15},
        query("stage", "large", "select * from sales where amount > {least}"),
        query("unrelated", "other", "select 1 / 0"),
        query("read", "t", "table large"),
    )
    assert found.samples[0].rows == [["N", 20]]


def said(found):
    return " ".join(map(str, [found.problem or "", *found.report.warnings])).strip()


def test_a_preview_follows_changes_to_earlier_steps_that_have_run(shop, monkeypatch):
    stage, read = query("stage", "staged", "select 1 as n"), query("read", "t", "table staged")
    shop.run(stage, read)
    found = tried(shop, stage | {"query": "select 2 as n"}, read)
    assert (found.samples[0].rows, said(found), shop.rows("staged")) == ([[2]], "", [(1,)])
    for text, seconds, why in [
        ("select 1 / 0", 90, "may fail before"),
        ("select pg_sleep(600)::text", 0.3, ""),
    ]:
        monkeypatch.setattr(previews, "SECONDS_CHANGING", seconds)
        found = tried(shop, stage | {"query": text}, read)
        assert found.samples[0].rows == [[1]]
        assert why in said(found)
        assert "not tried: stage" in said(found)
    assert "not tried: each" in said(tried(shop, fan_out("staged"), read))


def test_the_whole_result_is_checked_or_the_preview_says_that_it_was_not(shop, monkeypatch):
    late = query("a", "t", "select 1 / (n - 50) from generate_series(1, 99) n")
    assert "division by zero" in said(tried(shop, late))
    shop.sql("insert into regions values ('N'); delete from regions where region = 'E'")
    keys = [{"left": "region", "right": "region"}]
    found = tried(shop, step("join", left="sales", right="regions", keys=keys, target="t"))
    assert "gave 6 instead of 4" in said(found)
    assert (found.rows, found.samples[1].rows) == (6, [["E", 7]])
    monkeypatch.setattr(previews, "SECONDS_WHOLE", 0.1)
    slow = "select n, pg_sleep(n / 50 * 600)::text from generate_series(1, 99) n"
    found = tried(shop, query("a", "t", slow))
    assert (len(found.samples[0].rows), found.rows) == (20, None)
    assert "only its first rows" in said(found)


def test_a_change_in_place_shows_the_rows_that_it_touches(shop):
    south = [where("region", "equals", "S")]
    half = [{"name": "amount", "expression": "amount / 2"}]
    shop.sql(
        "create table kept as select 'old' as region, n as total from generate_series(1, 30) n"
    )
    appending = call("S") | {"outputs": {"result": {"table": "kept", "mode": "append"}}}
    for one, rows in [
        (step("update_rows", table="sales", where=south, assignments=half), [["S", 2.5]]),
        (step("delete_rows", table="sales", where=south), [["S", 5]]),
        (appending, [["S", 5]]),
    ]:
        found = tried(shop, one)
        assert (found.rows, [sample.rows for sample in found.samples]) == (1, [rows])


def test_a_fan_out_tries_its_first_call_and_looks_for_the_sources_of_all(shop):
    def sales(**binding):
        each = fan_out()
        each["inputs"]["sales"] = binding
        return tried(shop, each)

    shop.sql('create table "sales_N" as table sales')
    assert "“sails” does not exist" in said(sales(table="sails"))
    assert "“sales_S” does not exist" in said(sales(table="sales_{region}"))
    assert "“amont”" in said(sales(table="sales", columns=["amont"]))
    assert "“regoin”" in said(sales(table="sales", filter="regoin = {region}"))
    found = tried(shop, fan_out())
    assert (said(found), found.samples[-1].rows) == ("", [["N", 30]])


def test_a_slow_preview_is_ended(shop, monkeypatch):
    monkeypatch.setattr(previews, "SECONDS", 0.2)
    assert "was ended" in str(tried(shop, query("a", "t", "select pg_sleep(600)::text")).problem)


def test_a_preview_gives_way_to_a_writer(shop):
    with sessions.writing(shop.project.database) as session:
        Workspace.of_project(session).run(sql.SQL("update sales set amount = 1"))
        assert tried(shop, script("a", "delete from sales")).problem


def test_a_fan_out_names_its_destinations_and_warns_of_a_default_for_null(shop):
    shop.sql("insert into regions values (null), ('N')")
    shop.put(total_macro(required=False, default="N"))
    found = tried(shop, fan_out("r_{region}"))
    assert found.calls == 5
    assert {d.name: d.calls for d in found.destinations} == {"r_N": 3, "r_S": 1, "r_E": 1}
    assert "takes its default, “N”" in str(found.report.warnings[0])


def test_a_step_of_a_macro_takes_the_inputs_of_the_latest_test_run(shop):
    macro = shop.project.workflows.get(name="total")
    steps = (
        query("sum", "result", "table sales"),
        query("b", "t", "select *, {region} r from result"),
    )
    draft = validate(Document, total_macro(*steps))
    assert isinstance(previews.preview(shop.user, macro, draft, "b").problem, previews.NeedsTestRun)
    shop.finish(starting.start_test(shop.user, macro, call("S")["inputs"]))
    assert previews.preview(shop.user, macro, draft, "b").samples[0].rows == [["S", 5, "S"]]
    outside = validate(Document, total_macro(query("b", "t", "table public.regions")))
    assert previews.preview(shop.user, macro, outside, "b").problem
    assert shop.schemas() == []


def result_of_latest(shop):
    run = shop.finish(Run.objects.filter(kind=Run.Kind.TEST).first())
    samples = run.calls.get().detail["samples"]
    return next(sample["rows"] for sample in samples if sample["name"] == "result")


def test_the_test_run_form_refuses_a_misfit_and_remembers_the_last_values(shop):
    shop.put(total_macro(type="integer"))
    form = Form(shop, "test_run", "total")
    assert not form.save()
    assert form.error_of("inputs.region.value") == "This is required."
    assert not form.save({"inputs.region.value": "2.7"})
    assert "is not an integer" in form.error_of("inputs.region.value")
    assert form.save({"inputs.region.value": "2", "inputs.sales.filter": "amount > 7"})
    assert result_of_latest(shop) == [[2, 30]]
    assert Form(shop, "test_run", "total").fields == form.fields | {
        "inputs.region.value": "2",
        "inputs.region.value.type": "integer",
        "inputs.sales.filter": "amount > 7",
    }


@pytest.mark.parametrize(("index", "expected"), [(0, [["{x}", 9]]), (1, [[None, 8]])])
def test_a_call_opens_as_a_test_run_on_the_same_rows(shop, index, expected):
    shop.sql(
        """insert into sales values ('{x}', 9), ('{x}', 1), (null, 8), (null, 2);
        create table zones as values ('{x}'), (null)"""
    )
    shop.put(total_macro(required=False))
    step = fan_out(driver={"table": "zones", "columns": [{"source": "column1", "target": "zone"}]})
    step["inputs"] = {
        "region": {"value": "{zone}"},
        "sales": {"table": "sales", "filter": "region = {zone} and amount > {least}"},
    }
    made = shop.run(step, given={"least": 5}).calls.get(index=index)
    assert Form(shop, "test_run", "total", search=f"?call={made.id}").save()
    assert result_of_latest(shop) == expected

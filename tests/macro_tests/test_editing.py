"""Tests are typed, made from test runs, and kept through whatever else happens to their macro."""

import json
from decimal import Decimal

import pytest
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from macroportal.messages import Conflict, Message, Problem
from macroportal.projects.services import set_variable
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.cell_types import CellType
from runs.forms.macro_test import MacroTestForm
from runs.forms.test_cells import shown_cell, typed_cell
from runs.services import control, starting
from runs.services.tests_from_runs import save_as_test
from tests.fixtures import from_yaml, port, query, sales_test, total_macro
from workflows.definition.document import read_document
from workflows.definition.merging import Clashing
from workflows.services import history, merged_saving, ports, transfer
from workflows.services.merged_saving import Edit, opened
from workflows.services.test_results import settled

TEXTS = st.text(alphabet='01,. /-"\\\nNULtrue\xa0', max_size=8) | st.sampled_from(
    ["NULL", "vrai", "true", "2026-01-31", "31/01/2026", "1.234", '""']
)
DECIMALS = st.decimals(-(10**20), 10**20, places=3) | st.integers()
CELLS = st.one_of(
    st.tuples(st.sampled_from([None, CellType.STRING]), TEXTS | st.none()),
    st.tuples(st.sampled_from([None, CellType.DECIMAL]), DECIMALS),
    st.tuples(st.sampled_from([None, CellType.DATE]), st.dates()),
    st.tuples(st.sampled_from([None, CellType.BOOLEAN]), st.booleans()),
    st.tuples(st.just(CellType.TIMESTAMP), st.datetimes().map(str)),
)


@settings(max_examples=200)
@given(CELLS, st.sampled_from(["en", "fr"]))
def test_a_cell_is_read_back_as_it_was_shown(cell, language):
    kind, value = cell[0], Value.from_json(cell[1])
    with translation.override(language):
        read = typed_cell(kind, shown_cell(kind, value))
    assert read.text == value.text
    assert kind or read == value


def test_cells_are_typed_in_the_readers_language():
    with translation.override("fr"):
        typed = [typed_cell(None, text) for text in ("1 234,50", "007", "31/01/2026", "", '""')]
        with pytest.raises(Problem, match="decimals or thousands"):
            typed_cell(CellType.DECIMAL, "1.234")
    day = {"type": "date", "value": "2026-01-31"}
    assert typed == list(map(Value.from_json, [Decimal("1234.50"), "007", day, None, ""]))


def test_a_form_that_is_saved_untouched_changes_nothing():
    test = sales_test() | {"variables": {"v": {"type": "decimal", "value": "5"}}}
    test["inputs"]["sales"]["rows"] += [{}, {"amount": "1.10", "note": "a\nb"}]
    macro = read_document(total_macro() | {"tests": [test | {"dimensions": {"G": []}}]})
    form = MacroTestForm(macro, macro.tests[0])
    posted = {name: grid.model_dump_json() for name, grid in form.grids.items()}
    posted |= {f"use-port-{port.name}": "on" for port in macro.ports}
    posted |= {"name": "two sales", "port-region": "North"}
    assert form.read(posted) == macro.tests[0]
    grid = json.loads(posted["port-sales"])
    grid["columns"][0]["type"], grid["rows"][1][0] = "decimal", "2,5"
    assert form.read(posted | {"port-sales": json.dumps(grid)}) is None
    assert (form.mistakes[0].field, form.mistakes[0].row) == ("port-sales", 1)


def test_tests_survive_renames_merges_undo_and_export(shop):
    def edit(since, *tests, **more):
        return Edit(since, since.document.changed(tests=list(tests), **more))

    def names(macro):
        return [test.name for test in macro.document.tests]

    exact = sales_test(Decimal("30.50"))
    exact["inputs"]["sales"]["rows"][0] |= {"no": "No", "code": "007", "blank": "", "none": None}
    macro = shop.put(total_macro() | {"tests": [exact]})
    since = opened(macro, macro.revision)
    macro = ports.rename(shop.user, macro, "sales", "lines", None)
    added = edit(since, exact, sales_test(name="mine"))
    macro = history.change_steps(shop.user, macro, added, Message("Tidy"))
    macro = merged_saving.save(shop.user, macro, edit(since, exact, sales_test(name="theirs")))
    assert sorted(names(macro)) == ["mine", "theirs", "two sales"]
    macro = ports.rename(shop.user, macro, "result", "totals", None)
    assert settled(macro.latest) == "passed"
    macro = history.take_back(shop.user, macro, redo=False).workflow
    assert (names(macro), settled(macro.latest)) == (["two sales", "theirs"], "passed")
    assert from_yaml(transfer.export(shop.project).encode()) == [macro.document]

    since = opened(macro, macro.revision)
    renamed = [
        dict(p) | {"name": "area"} if p.name == "region" else p for p in macro.document.ports
    ]
    alone = Edit(since, since.document.changed(ports=renamed), {"ports": {"region": "area"}})
    macro = merged_saving.save(shop.user, macro, alone)
    assert "area" in macro.document.tests[0].inputs
    first = dict(since.document.tests[0])
    mine, theirs = (first | {"outputs": {"totals": {"rows": [{"total": n}]}}} for n in (1, 2))
    macro = merged_saving.save(shop.user, macro, edit(since, theirs))
    with pytest.raises(Clashing):
        merged_saving.save(shop.user, macro, edit(since, mine))


def test_a_test_run_becomes_a_test_that_needs_nothing_of_the_project(shop):
    def tried(region):
        inputs = {"region": {"value": region}, "geo": {"value": "Geography"}}
        inputs["sales"] = {"table": "sales", "filter": "region = {region}"}
        return shop.finish(starting.start_test(shop.user, macro, inputs))

    load = {"name": "load", "type": "load_dimension", "dimension": "Geography"}
    shop.run(load | {"source": "regions", "levels": ["region"]})
    set_variable(shop.user, shop.project, "rate", Value.from_json(Decimal("1.10")))
    shop.sql("insert into sales select 'N', n from generate_series(1, 30) n")
    text = """select sum(round(1.0, amount)) * {rate} total, 1 / count(*) share, '' blank,
        timestamptz '2026-01-31 09:00Z' at, (select count(*) from {geo}) members from sales"""
    document = total_macro(query("sum", "result", text))
    document["ports"].append(port("geo", "input", "dimension"))
    macro = shop.put(document)
    good, bad, old = tried("N"), tried("nowhere"), tried("S")
    ports.rename(shop.user, macro, "sales", "lines", None)
    save_as_test(shop.user, control.get_run(shop.user, good.id), "north")
    macro = save_as_test(shop.user, bad, "nothing")
    north, nothing = macro.document.tests
    assert len(north.inputs["lines"].rows) == 32
    assert "division by zero" in nothing.fails_with
    shop.sql("update sales set amount = 6")
    assert settled(macro.latest) == "passed"
    with pytest.raises(Conflict, match="now gives other figures"):
        save_as_test(shop.user, old, "south")


def test_every_row_of_a_test_run_counts_in_its_test(shop):
    shop.sql("create table long as select n as amount from generate_series(1, 30) n")
    macro = shop.put(total_macro(query("copy", "result", "table sales")))
    inputs = {"region": {"value": "N"}, "sales": {"table": "long"}}
    run = shop.finish(starting.start_test(shop.user, macro, inputs))
    macro = save_as_test(shop.user, run, "long")
    assert settled(macro.latest) == "passed"
    wrong = query("copy", "result", "select nullif(amount, 30) as amount from sales")
    tests = macro.document.to_json()["tests"]
    assert settled(shop.put(total_macro(wrong) | {"tests": tests}).latest) == "failed"
    shop.sql("update long set amount = 0 where amount = 30")
    with pytest.raises(Conflict, match="now gives other figures"):
        save_as_test(shop.user, run, "changed since")

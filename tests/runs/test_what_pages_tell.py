"""What the pages of a run say about where figures came from and how far it went."""

import re
from html import unescape

from macroportal.projects.services import set_variable
from macroportal.warehouse.sql.values import Value
from runs.api.serializers import CallDetailSerializer
from tests.clients import words
from tests.files.workbooks import workbook
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.parts import WARNING, started
from tests.runs.uploads import preview_of


def link(response, part):
    return unescape(re.search(rf'(?:href|hx-get)="([^"]*{part}[^"]*)"', response.text)[1])


def test_a_call_shows_its_source_tables_and_filters(shop, pages, url):
    step = fan_out()
    step["inputs"]["sales"] = {
        "table": "{year}",
        "filter": "region = {region} and amount > {least}",
    }
    run = shop.run(step, variables={"year": "sales", "least": 6})
    made = run.calls.get(index=1)
    page = pages.get(url("run_call", run.id, made.id))
    assert "sales sales region = {region} and amount > {least} least 6 region S" in words(page)
    assert url("table_rows", "sales") in page.text
    [source] = CallDetailSerializer(made).data["sources"]
    assert (source["table"], source["variables"]) == ("sales", {"least": 6, "region": "S"})


def test_a_new_run_starts_from_the_values_of_the_old_one(shop, pages, url):
    set_variable(shop.user, shop.project, "rate", Value.from_json(2))
    step = query("show", "shown", "select {rate} as rate, {month} as month, {kept} as kept")
    given = {"rate": 3, "month": {"type": "date", "value": "2026-02-01"}, "inner": "x"}
    old = shop.run(step, variables={"month": "none", "kept": 1}, given=given)
    dialog = link(pages.get(old.get_absolute_url()), r"\?like=")
    shown = {field.html_name: field.value() for field in pages.get(dialog).context["form"]}
    assert started(shop, pages.post(dialog, shown)).variables == old.variables
    changed = started(shop, pages.post(dialog, shown | {"variable-rate": "2"}))
    assert changed.variables == old.variables | {"rate": 2}
    assert pages.get(url("run_start", "main", like="none")).status_code == 404


def test_a_loop_says_which_turn_it_has_reached(shop, pages, url):
    shop.sql("create table turns as select generate_series(1, 12) as n")
    shop.put({"name": "inner", "steps": [script("divide", "select 1 / ({n} - 5)")]})
    loop = {"name": "each", "type": "workflow_loop", "workflow": "inner"}
    run = shop.attempt(loop | {"driver": {"table": "turns"}})
    assert "Turn 5 of 12 Failed" in words(pages.get(run.get_absolute_url()))
    run = shop.attempt(loop | {"until": "false", "max_turns": 2}, variables={"n": 1})
    assert "Turn 2 Failed" in words(pages.get(run.get_absolute_url()))


def test_lineage_opens_the_calls_that_wrote_the_table_however_deep(shop, pages, url):
    shop.put({"name": "inner", "steps": [fan_out("deep"), call()]})
    nested = {"name": "sub", "type": "run_workflow", "workflow": "inner"}
    run = shop.run(fan_out("first"), fan_out("own_{region}", name="R&D"), nested)
    for table, path in [("first", "each"), ("own_S", "R&D"), ("deep", "sub/each")]:
        page = pages.get(link(pages.get(url("table_lineage", table)), "/runs/[0-9a-f]"))
        assert {made.path for made in page.context["page"]} == {path}
    inside = pages.get(url("run_step", run.id, run.steps.get(path="sub").id))
    assert link(inside, r"\?step=").endswith("?step=sub/each#calls")
    assert str(run.calls.get(path="sub/once").id) in link(inside, "/calls/")


def test_the_sheets_of_one_upload_are_imported_one_after_another(shop, pages, url):
    book = workbook(Jan=[["n"], [1]], **{"2026": [["n"], [2]]}, Mar=[["n"], [3]])
    preview = preview_of(pages, url, book, "months.xlsx")
    preview += "&sheet=Jan"
    for table, number in [("Jan", 1), ("2026", 2), ("Mar", 3)]:
        form = pages.get(preview).context["form"]
        answers = {"name": form["name"].value(), "sheet": form["sheet"].value(), "import": "more"}
        waiting = pages.post(preview, answers)
        assert started(shop, waiting).state == "succeeded"
        assert shop.rows(table) == [(number,)]
        preview = pages.get(waiting.url).url


def test_the_banner_shows_the_warnings_of_calls(shop, pages):
    shop.sql("insert into regions select n from generate_series(1, 4) n")
    check = WARNING | {"query": "select 1", "message": "Look at {region}"}
    shop.put(total_macro(check, query("sum", "result", "table sales")))
    said = words(pages.get(shop.run(fan_out()).get_absolute_url()))
    assert re.search(r"For the row \(region = S\): Look at S.*Calls with a warning: 7", said)

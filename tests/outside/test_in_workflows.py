"""Import query in macros, in retries, and in its form."""

import html
import re
from decimal import Decimal

from django.urls import reverse

from tests.clients import signed_in
from tests.engine.reuse.parts import GATE_FOR_ALL, called, open_and_retry, reused
from tests.fixtures import call, fan_out, query, total_macro
from tests.outside.fixtures import importing, register
from tests.runs.parts import tried
from tests.sharing.parts import without_database
from tests.workflows.forms import Form
from workflows.services.sharing import owners

REGION = "select region, amount from gl where region = {region}"


def test_a_macro_reads_one_region_for_each_call_and_is_never_up_to_date(shop, outside):
    shop.put(total_macro(importing(REGION, "result")))
    inner = call("{region}", "result", macro="total")
    shop.put(total_macro(inner, name="outer"))
    steps = (
        fan_out(),
        call(macro="outer"),
        importing("select 1 as n"),
        query("own", "o", "select 1"),
    )
    shop.run(*steps)
    expected = [("N", Decimal("0.01")), ("N", Decimal("10.50")), ("S", Decimal("20.00"))]
    assert shop.rows("results") == expected
    again = shop.start("main", changed_only=True)
    assert (again.state, reused(again)) == ("succeeded", ["own"])
    assert called(again) == ["E", "N", "N", "S"]
    assert shop.rows("results") == expected


def test_a_shared_macro_uses_the_grants_of_the_project_that_calls_it(shop, outside_postgres):
    library = without_database("librarian", "Library", "library")
    library.put(total_macro(importing(REGION, "result")))
    owners.share(library.user, library.project.workflows.get(), everyone=True)
    shared = call("S", project="library", revision=1)
    register(outside_postgres.url, library.project)
    assert "has no connection “erp”" in shop.fail(shared)
    register(outside_postgres.url, shop.project)
    shop.run(shared)
    assert shop.rows("one") == [("S", 20)]
    assert reused(shop.start("main", changed_only=True)) == []


def test_a_retry_keeps_what_was_imported_and_a_run_of_what_changed_does_not(shop, erp):
    erp.sql("create table rates as select 1 as rate")
    shop.sql("create sequence gate")
    failed = shop.attempt(
        importing("table rates"),
        query("double", "doubled", "select rate * 2 from entries"),
        GATE_FOR_ALL,
    )
    erp.sql("update rates set rate = 5")
    retried = open_and_retry(shop, failed)
    assert (retried.state, reused(retried)) == ("succeeded", ["import", "double"])
    assert shop.rows("doubled") == [(2,)]
    assert shop.start("main", changed_only=True).state == "succeeded"
    assert shop.rows("doubled") == [(10,)]


def test_a_preview_and_the_pickers_read_no_more_than_they_show(shop, outside):
    endless = "select generate_series(1, 1e12) as n"
    if not outside.is_postgres:
        endless = "select seq as n from seq_1_to_1000000000000 limit 999999999999"
    found = tried(shop, importing(endless))
    [sample] = found.samples
    assert (found.problem, sample.rows[0], len(sample.rows), sample.has_more) == (
        None,
        [1],
        20,
        True,
    )
    assert tried(shop, importing("select * from gl")).rows == 3
    monthly = importing("select amount from gl where period = {month}", "gl_{month}", name="b")
    shop.put({"name": "main", "steps": [importing(endless), monthly]})
    known = signed_in(shop.user).get(reverse("step_columns", args=[shop.project.slug, "main"]))
    assert known.json() == {"entries": ["n"], "gl_{month}": ["amount"]}


def test_the_form_browses_the_tables_and_writes_a_query_that_runs(shop, outside):
    quote = '"' if outside.is_postgres else "`"
    outside.sql(f"create view {quote}Odd {{x}}%{quote} as select 1 as {quote}a{quote * 2}'b{quote}")
    client, url = signed_in(shop.user), reverse("outside_tables", args=[shop.project.slug])
    listed = client.post(url, {"connection": "erp", "table_search": "oDD {"}).text
    [opening] = re.findall(r'hx-post="(.*?)"', listed)
    layout = client.post(html.unescape(opening), {"connection": "erp"}).text
    [written] = re.findall(r'data-query="(.*?)"', layout, re.DOTALL)
    shop.put({"name": "main"})
    form = Form(shop, "step_add", "main", "import_query")
    assert form.save({"connection": "erp", "query": html.unescape(written), "target": "odd"})
    assert shop.start("main").state == "succeeded"
    assert shop.columns("odd") == {f"a{quote}'b": "integer"}
    register(outside.url)
    assert "has no connection “erp”" in client.post(url, {"connection": "erp"}).text
    name = shop.project.workflows.get(name="main").document.steps[0].name
    assert "has no connection “erp”" in Form(shop, "step_edit", "main", name).text

"""Editing a table by hand, through the API and as the page does."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time
from decimal import Decimal
from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import sql

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger.row_order import is_as_added
from macroportal.warehouse.tables.workspace import Workspace
from tests.clients import signed_in
from tests.fixtures import Shop, query
from tests.server import wait_until

RATES = """create table rates (code text not null, rate numeric, since date, units int default 1);
    insert into rates values ('USD', 1.10, '2026-01-01', 1), ('JPY', 160, null, 100),
        ('GBP', 0.85, null, 1)"""


@pytest.fixture
def shop(owner, project):
    made = Shop(owner, project)
    made.sql(RATES)
    return made


@pytest.fixture
def edit(api, shop):
    def send(*changes, table="rates"):
        url = f"/api/v1/projects/sales/tables/{table}/edits/"
        return api.post(url, {"changes": list(changes)}, format="json")

    return send


class Page:
    """The edit page as it was when it was opened."""

    def __init__(self, client, table="rates", language="en", asked=""):
        self.client, self.language, self.id = client, language, uuid4()
        self.url = f"/projects/sales/tables/{table}/edit/{asked}"
        self.text = client.get(self.url, headers={"Accept-Language": language}).text
        sheet = re.search(r'id="sheet"[^>]*>(.*?)</script>', self.text, re.DOTALL)
        self.rows = json.loads(sheet[1])["rows"] if sheet else []

    def save(self, *changes):
        """The refusal, if there is one. A change names its row by its place on the page."""
        named = [{**c, "row": self.rows[c["row"]][0]} if "row" in c else c for c in changes]
        file = SimpleUploadedFile("changes.json", json.dumps(named).encode())
        data = {"changes": file, "save": self.id, "notation": self.language}
        answer = self.client.post(self.url, data, headers={"HX-Request": "true"})
        assert answer.status_code == 200
        return "" if "HX-Redirect" in answer else answer.text


def test_rows_are_changed_in_their_place_and_the_state_before_is_kept(shop, edit, api):
    table = "/api/v1/projects/sales/tables/rates/"
    version, before = api.get(table).json()["version"], shop.rows("rates")
    done = edit(
        {"where": {"code": "USD", "rate": 1.1}, "set": {"rate": "1.25", "since": None}},
        {"where": {"units": 100}, "delete": True},
        {"set": {"code": "007", "rate": 2}},
    )
    assert done.json() == {"added": 1, "changed": 1, "deleted": 1, "warnings": []}
    assert shop.select("table rates") == [
        ("USD", Decimal("1.25"), None, 1),
        ("GBP", Decimal("0.85"), None, 1),
        ("007", 2, None, 1),
    ]
    assert api.get(table).json()["version"] > version
    with sessions.reading(shop.project.database) as session:
        assert is_as_added(session, "rates")
    [kept] = api.get(f"{table}snapshots/").json()["results"]
    assert (kept["cause"], shop.rows(kept["reference"])) == ("edit", before)

    changed, deleted, added = api.get(f"{table}edits/").json()["results"]
    assert (changed["edited_by"], changed["replaced_since"]) == ("owner", False)
    assert (changed["before"]["rate"], changed["after"]["rate"]) == ("1.10", "1.25")
    assert (deleted["before"]["code"], deleted["after"], added["before"]) == ("JPY", None, None)
    api.post(f"{table}snapshots/{kept['id']}/restore/")
    assert shop.rows("rates") == before
    assert api.get(f"{table}edits/").json()["results"][0]["replaced_since"]
    api.delete(table)
    shop.sql(RATES)
    assert api.get(f"{table}edits/").json()["count"] == 0


def test_one_bad_change_saves_none(shop, edit):
    before, good = shop.rows("rates"), {"set": {"code": "CHF"}}
    for bad, said in [
        ({"set": {"code": "X", "rate": "1,5"}}, "changes.1.set.rate: “1,5” is not a decimal"),
        ({"set": {"code": "X", "since": "01/02/2026"}}, "is not a date"),
        ({"set": {"code": "X", "rate": ""}}, "is not a decimal"),
        ({"set": {"code": ["X"]}}, "Give text, a number"),
        ({"set": {"rtae": 1}}, "no column “rtae”"),
        ({"set": {"rate": 1}}, "“code” of “rates” may not be blank"),
        ({"wehre": {"code": "USD"}, "set": {"code": "X"}}, "Give “set” alone"),
        ({"delete": True}, "Give “set” alone"),
        ({"where": {"units": 1}, "delete": True}, "Several rows"),
        ({"where": {"code": "USD", "rate": 1}, "delete": True}, "changes.1.where: Nothing was"),
    ]:
        assert said in edit(good, bad).json()["detail"]
    assert "same row" in edit(*[{"where": {"code": "USD"}, "delete": True}] * 2).json()["detail"]
    assert shop.rows("rates") == before
    assert edit({"where": {"code": "USD"}, "set": {"rate": "1.10"}}).json()["changed"] == 0


def test_no_value_is_rounded_or_cut_and_other_cells_stay_as_they_are(shop, edit):
    shop.sql(
        """create table t (n smallint, i int, d numeric(4,2), f real, v varchar(2), at timestamp,
            clock time, j json); insert into t values (1, 1, 1, 0.1, '', null, null, '{"a":  1}')"""
    )
    values = {"n": 70000, "i": "2.0", "d": "1.005", "f": "16777217.5", "v": "abc"}
    done = edit({"set": values | {"at": "2026-01-31 9:30", "clock": "9:05"}}, table="t").json()
    assert [warning.split("“")[1][0] for warning in done["warnings"]] == list("ndfv")
    old, new = shop.select("select n, i, d, f, v, at, clock, j::text from t")
    assert old == (1, 1, 1, Decimal("0.1"), "", None, None, '{"a":  1}')
    assert new[:5] == (70000, 2, Decimal("1.005"), Decimal("16777217.5"), "abc")
    assert new[5:] == (datetime(2026, 1, 31, 9, 30), time(9, 5), None)
    for values in ({"j": "{}"}, {"at": "2026-01-31 09:30+02:00"}, {"clock": "25:00"}):
        assert edit({"set": values}, table="t").status_code == 400


@pytest.mark.slow
def test_what_cannot_be_edited_says_why(shop, edit, pages, api):
    shop.sql(
        """create table full_up as select generate_series(1, 10000) n;
        create view too_long as select generate_series(0, 10000) n;
        create table large as table too_long;
        create table parent (n int primary key);
        create table child (n int references parent on delete cascade)"""
    )
    api.post("/api/v1/projects/sales/tables/child/snapshots/", {"name": "kept"}, format="json")
    reasons = {"large": "at most 10000", "too_long": "is a view", "parent": "links to other"}
    for table, said in (reasons | {"child@kept": "is a snapshot"}).items():
        assert said in edit({"set": {"n": 0}}, table=table).json()["detail"]
        assert said in Page(pages, table).text
    assert "at most 10000" in edit({"set": {"n": 0}}, table="full_up").json()["detail"]
    assert edit({"where": {"n": 1}, "set": {"n": 0}}, table="full_up").status_code == 200
    assert shop.select("table full_up") == [(n,) for n in (0, *range(2, 10_001))]


def test_the_page_shows_and_reads_values_in_its_language(shop, pages):
    page = Page(pages, language="fr", asked="?f.rate=>1,05&notation=fr&sort=rate&descending=1")
    assert [row[1:] for row in page.rows] == [
        ["JPY", "160", "", "100"],
        ["USD", "1,10", "01/01/2026", "1"],
    ]
    assert "le point peut" in page.save({"row": 0, "values": {"rate": "1.500"}})
    assert not page.save({"row": 0, "values": {"rate": "1 000,50", "since": "01/02/2026"}})
    assert shop.select("table rates")[1] == ("JPY", Decimal("1000.50"), date(2026, 2, 1), 100)
    history = pages.get("/projects/sales/tables/rates/edits/").text
    assert "160 → 1,000.50" in history


def test_two_people_keep_each_others_edits(shop, pages, member):
    shop.sql("insert into rates values ('EUR', 1), ('EUR', 1)")
    other = signed_in(member("editor"))
    mine, theirs, late = Page(pages), Page(other), Page(other)
    first = {"row": 0, "values": {"rate": "2"}}, {"row": 3, "delete": True}
    assert not mine.save(*first, {"values": {"code": "CHF"}})
    assert "saved its changes already" in mine.save({"values": {"code": "CHF"}})
    assert not theirs.save({"row": 1, "values": {"rate": "3"}})
    for row in (0, 1, 3, 4):
        refusal = late.save({"row": 2, "delete": True}, {"row": row, "values": {"units": "9"}})
        assert re.findall(r'data-change="(\d)"', refusal) == ["1"]
    rows = [("USD", 2), ("JPY", 3), ("GBP", Decimal("0.85")), ("EUR", 1), ("CHF", None)]
    assert shop.select("select code, rate from rates") == rows


def test_an_edit_does_not_undo_a_runs_rows_and_makes_results_out_of_date(shop, pages, api):
    shop.run(query("copy", "copied", "select code, rate from rates"))
    page = Page(pages, "copied")
    assert "The workflow “main” writes this table" in page.text
    assert "writes this table" not in Page(pages).text
    assert not Page(pages).save({"row": 0, "values": {"rate": "2"}})
    assert api.get("/api/v1/projects/sales/tables/copied/").json()["out_of_date"]
    shop.start("main", changed_only=True)
    assert "Nothing was saved" in page.save({"row": 0, "values": {"code": "X"}})
    assert not page.save({"row": 1, "values": {"code": "X"}})
    assert shop.select("table copied")[:2] == [("USD", 2), ("X", 160)]


def test_an_edit_waits_for_a_script_that_is_writing(shop, edit):
    waiting = "select from pg_stat_activity where query ~ 'access exclusive' and pid <> {}"

    def write():
        with sessions.writing(shop.project.database) as session:
            space = Workspace.of_project(session)
            space.run(sql.SQL("update rates set rate = 7; insert into rates values ('CHF', 7)"))
            begun.append(True)
            seen = ["select pg_stat_clear_snapshot()", waiting.format(session.pid)]
            wait_until(lambda: session.execute(*seen).fetchall())
        connection.close()

    begun = []
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        wait_until(lambda: begun or writer.done())
        assert edit({"where": {"code": "USD"}, "set": {"units": 5}}).status_code == 200
        writer.result()
    assert shop.select("select sum(rate), sum(units) from rates") == [(28, 107)]


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)


@settings(max_examples=15)
@given(TEXT | st.sampled_from(["'); --", "\\", "{a}", "%s", "null"]))
def test_any_text_is_stored_as_it_is(shop, edit, text):
    changes = {"where": {"units": 100}, "set": {"code": text}}, {"set": {"code": text}}
    assert edit(*changes).status_code == 200
    rows = shop.select("select code from rates")
    assert rows[1] == rows[-1] == (text,)


def test_the_grid_does_not_add_up_a_total_row_again(shop, pages):
    shop.sql(
        """create table t (account, year, amount) as values
        ('Rent', 2026, 1000.5), ('Fees', 2026, 234), ('Total', null, 1234.5)"""
    )
    page = pages.get("/projects/sales/tables/t/rows/").text
    assert "The row “Total” already adds up" in page
    assert "2,469" not in page
    assert "Filtered total" in pages.get("/projects/sales/tables/t/rows/?f.year=2026").text


def test_the_grid_and_the_api_total_the_filtered_rows(shop, pages, api):
    shop.sql(
        """create table t as select n, n % 2 = 0 as even, 0.1::float8 as f, null::numeric as nil
        from generate_series(1, 1000) n; create view v as table t"""
    )
    totals = {"n": "250500", "f": "50.0", "nil": None}
    for table in "tv":
        answer = api.get(f"/api/v1/projects/sales/tables/{table}/totals/?f.even=true").json()
        assert answer == {"count": 500, "totals": totals}
    assert "250,500" in pages.get("/projects/sales/tables/t/rows/?f.even=true&page=2").text
    asked = "/projects/sales/tables/v/rows/?f.even=true"
    assert "Count and total" in pages.get(asked).text
    assert "250,500" in pages.get(f"{asked}&exact=1").text

import html
import io
import re
from decimal import Decimal
from urllib.parse import quote, unquote

import openpyxl
import psycopg
import pytest
from django.urls import resolve, reverse
from hypothesis import given
from hypothesis import strategies as st
from psycopg import sql

from macroportal.messages import Invalid
from macroportal.projects.tables import reading_table
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.browsing.grid import GridQuery
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger.locked import changing
from tests.server import wait_until

API = "/api/v1/projects/sales/tables/"
PAGES = "/projects/sales/tables/"


def test_rows_keep_every_digit_and_survive_odd_values(run_sql, api, pages):
    run_sql(
        """create table odd as select 12345678901234567890.10 as exact, 0.00000001 as tiny,
        'NaN'::numeric as nan, 'infinity'::float as inf, 0.1::real as ratio, true as yes,
        date '2026-01-31' as day, date 'infinity' as never, date '0044-03-15 BC' as old,
        timestamp '2026-01-31 08:00' as at, '{"a": 1}'::json as "%s", point(1, 2) as t,
        '\\x00'::bytea as bytes, array[1, 2] as list, null::int as nothing"""
    )
    assert api.get(f"{API}odd/rows/").json()["results"] == [
        {
            "exact": "12345678901234567890.10",
            "tiny": "0.00000001",
            "nan": "NaN",
            "inf": "Infinity",
            "ratio": 0.1,
            "yes": True,
            "day": "2026-01-31",
            "never": "infinity",
            "old": "0044-03-15 BC",
            "at": "2026-01-31T08:00:00",
            "%s": '{"a": 1}',
            "t": "(1,2)",
            "bytes": "\\x00",
            "list": "{1,2}",
            "nothing": None,
        }
    ]
    for column in api.get(f"{API}odd/").json()["columns"]:
        query = {"sort": column["name"], f"f.{column['name']}": "1"}
        assert pages.get(f"{PAGES}odd/rows/", query).status_code == 200
    assert "12,345,678,901,234,567,890.10" in pages.get(f"{PAGES}odd/columns/").text
    french = pages.get(f"{PAGES}odd/rows/", headers={"Accept-Language": "fr"}).text
    assert "31/01/2026" in french
    assert "0,00000001" in french


def test_a_table_without_columns_can_be_looked_at(run_sql, api, pages):
    run_sql("create table bare as select from generate_series(1, 2)")
    assert api.get(f"{API}bare/rows/").json()["results"] == [{}, {}]
    for part in ("rows", "columns"):
        assert pages.get(f"{PAGES}bare/{part}/").status_code == 200


def test_any_name_reaches_its_own_table(run_sql, api, pages):
    names = ["a", "a/b", "a/rows", "results_C:\\", "100%", "a%2Fb", 'a"b', "..", "a\nb", "?#<b>"]
    for number, name in enumerate(names):
        run_sql(f"create table {sql.Identifier(name).as_string()} as select 'n{number}' as mark")
    for number, name in enumerate(names):
        url = f"{API}{quote(name, safe='')}/"
        assert api.get(url, RAW_URI=url).json()["name"] == name
        assert api.get(f"{url}rows/").json()["results"] == [{"mark": f"n{number}"}]
        assert f"n{number}" in api.get(f"{url}download/").getvalue().decode()
        assert f">n{number}<" in pages.get(reverse("table_rows", args=["sales", name])).text
    assert "<b>" not in pages.get(PAGES).text
    assert api.get(f"{API}{'a' * 64}/").status_code == 404


@given(st.text(st.sampled_from("a./%2F\\\n é?#E"), min_size=1))
def test_a_name_comes_back_from_its_page_address(name):
    url = reverse("table_rows", args=["sales", name])
    assert not {".", ".."} & set(url.split("/"))
    assert resolve(unquote(url)).kwargs["name"] == name


@pytest.mark.parametrize("source", ["numbers", "seen"])
@pytest.mark.parametrize("order", [{}, {"sort": "tie"}, {"sort": "tie", "descending": "true"}])
def test_pages_neither_repeat_nor_miss_a_row(source, order, run_sql, api):
    run_sql(
        """create table numbers as select n, nullif(n % 3, 0) as tie from generate_series(1, 500) n;
        create view seen as select * from numbers"""
    )
    page = api.get(f"{API}{source}/rows/", {"limit": 70, **order}).json()
    rows = page["results"]
    while page["next"]:
        page = api.get(page["next"]).json()
        rows += page["results"]
    assert page["count"] == 500
    assert sorted(row["n"] for row in rows) == list(range(1, 501))
    if order:
        assert (rows[0]["tie"], rows[-1]["tie"]) == (2 if "descending" in order else 1, None)


def test_a_large_table_sorts_like_a_small_one(project, run_sql, monkeypatch):
    run_sql(
        """create table t as select n, nullif(n * 7919 % 101, 0) as key, (n % 50)::text as name
        from generate_series(1, 5000) n"""
    )
    with reading_table(project, "t") as (session, table):

        def pages():
            return [
                grid.rows(session, table, GridQuery(sort, descending, filters), 20, offset)
                for sort in ("key", "name")
                for descending in (False, True)
                for filters in ({}, {"n": ">4000"}, {"key": "="})
                for offset in (0, 40, 4990)
            ]

        plain = pages()
        monkeypatch.setattr(grid, "EXACT_BLOCKS", 1)
        monkeypatch.setattr(grid, "SAMPLE_BLOCKS", 8)
        assert pages() == plain


def test_filters_select_what_they_say(project, run_sql):
    run_sql(
        """create table t (id int, name text, amount numeric, day date, ratio real);
        insert into t values (1, 'North', 10, '2026-01-31', 0.1),
        (2, '100%', 2.50, '2026-02-01', 1),
        (3, null, null, null, null), (4, 'x''; --\\', -1, '2025-01-01', 2)"""
    )
    cases = [
        ("name", "nor", [1]),
        ("name", "=north", []),
        ("name", "<>North", [2, 3, 4]),
        ("name", "%", [2]),
        ("name", "'; --\\", [4]),
        ("name", "=", [3]),
        ("amount", "<>", [1, 2, 4]),
        ("amount", "2.5", [2]),
        ("amount", ">3", [1]),
        ("amount", "-1 .. 2.5", [2, 4]),
        ("id", ">2.5", [3, 4]),
        ("id", "<99999999999999999999", [1, 2, 3, 4]),
        ("ratio", "0.1", [1]),
        ("day", ">=2026-01-31", [1, 2]),
    ]
    with reading_table(project, "t") as (session, table):
        for column, text, expected in cases:
            found = grid.rows(session, table, GridQuery(filters={column: text}), 10, 0)
            assert [row[0] for row in found] == expected, text
        with pytest.raises(Invalid, match=r"amount.*“ten” is not a decimal"):
            grid.rows(session, table, GridQuery(filters={"amount": "ten"}), 10, 0)


CODES = """create table t as select * from (values
    (1, '000100', 'SOCIÉTÉ', 1.5), (2, '000150', 'de Vries', 1500), (3, '000200', 'Zoé', 2),
    (4, '000199', 'Électricité', null), (5, null, 'a..b', 2)) v (id, code, name, amount);
    create index on t (amount desc); create view v as table t"""


def ids_in(response):
    return [int(line.split(b",")[0]) for line in response.getvalue().splitlines()[1:]]


def test_the_grid_the_api_and_downloads_give_the_same_rows(run_sql, api, pages):
    run_sql(CODES)
    for table in "tv":
        for asked, ids in [
            ({"f.code": "000100..000199"}, [1, 2, 4]),
            ({"f.code": "000199..", "sort": "code"}, [4, 3]),
            ({"f.name": "société"}, [1]),
            ({"f.name": "~a..b"}, [5]),
            ({"f.name": "<M", "sort": "name"}, [5, 2, 4]),
            ({"f.amount": "..2", "f.id": ""}, [1, 3, 5]),
            ({"sort": "amount", "descending": "true"}, [2, 3, 5, 1, 4]),
        ]:
            answer = api.get(f"{API}{table}/rows/", asked).json()
            assert ([row["id"] for row in answer["results"]], answer["count"]) == (ids, len(ids))
            assert ids_in(api.get(f"{API}{table}/download/", asked)) == ids
            page = pages.get(f"{PAGES}{table}/rows/", asked).text
            assert re.findall(r'<tr><td class="num">(\d)', page) == list(map(str, ids))
            link = html.unescape(re.search(r'href="([^"]*as=csv[^"]*)"', page)[1])
            assert ids_in(pages.get(link)) == ids


def test_what_cannot_be_used_is_refused_and_never_passed_over(run_sql, api, pages):
    run_sql(CODES)
    for query, path in [
        ("f.amout=1", "f.amout"),
        ("f.amount=1,5", "f.amount"),
        ("f.amount=>1&f.amount=<3", "f.amount"),
        ("f.amount=3..1", "f.amount"),
        ("f.code=9..10", "f.code"),
        ("f.name=>", "f.name"),
        ("sort=nam", "sort"),
        ("descending=true", "descending"),
        ("sort=id&descending=down", "descending"),
        ("amount=1", "amount"),
    ]:
        for part in ("rows", "download"):
            refused = api.get(f"{API}t/{part}/?{query}", headers={"Accept-Language": "fr"})
            assert (refused.status_code, refused.json()["errors"][0]["path"]) == (400, path)
        assert pages.get(f"{PAGES}t/download/?{query}").status_code == 400
        if path != "amount":
            assert pages.get(f"{PAGES}t/rows/?{query}").context["problem"]
    assert "alphabetical order" in pages.get(f"{PAGES}t/rows/?f.code=>9").text


def test_a_day_stands_for_its_hours_and_a_time_for_itself(run_sql, api, pages):
    run_sql("create table t as select 1 as id, timestamp '2026-02-01 09:00' as at")
    counts = {
        "2026-02-01": 1,
        ">2026-02-01": 0,
        ">2026-02-01 00:00:00": 1,
        "2026-02-01 09:01..2026-02-01": 0,
        "2026-02-01T09:00+02:00": None,
    }
    assert {f: api.get(f"{API}t/rows/", {"f.at": f}).json().get("count") for f in counts} == counts
    as_shown = {"f.at": "01/02/2026 09:00:00", "notation": "fr"}
    assert ids_in(pages.get(f"{PAGES}t/download/", as_shown)) == [1]


def test_a_filtered_address_gives_everyone_the_same_rows(run_sql, pages):
    run_sql(CODES)
    asked = {"f.amount": "1,500", "notation": "fr"}
    page = pages.get(f"{PAGES}t/rows/", asked).text
    assert 'value="1.500"' in page
    assert "SOCIÉTÉ" in page
    assert ids_in(pages.get(f"{PAGES}t/download/", asked)) == [1]
    assert ids_in(pages.get(f"{PAGES}t/download/", asked | {"notation": "en"})) == [2]


def test_estimates_and_samples_say_what_they_are(run_sql, pages, api, monkeypatch):
    monkeypatch.setattr(grid, "EXACT_BLOCKS", 10)
    monkeypatch.setattr(grid, "COUNTED_BLOCKS", 10)
    monkeypatch.setattr(grid, "LISTED_EXACT_BLOCKS", 10)
    monkeypatch.setattr(grid, "SAMPLE_BLOCKS", 20)
    run_sql("create table big as select generate_series(1, 12345) as n; analyze big")
    assert "of about 12,000 (estimated)" in pages.get(f"{PAGES}big/rows/").text
    assert "of 12,345" in pages.get(f"{PAGES}big/rows/?exact=1").text
    assert api.get(f"{API}big/").json()["row_count"] == 12345
    sampled = pages.get(f"{PAGES}big/columns/")
    assert "from a sample" in sampled.text
    assert sampled.context["summaries"][0].total is None
    [summary] = pages.get(f"{PAGES}big/columns/?exact=1").context["summaries"]
    assert (summary.distinct, summary.total) == (12345, Decimal(12345 * 12346 // 2))
    assert pages.get(f"{PAGES}big/rows/", {"f.n": ">0"}).context["count"] is None
    assert pages.get(f"{PAGES}big/rows/?page=241").context["count"] is None
    assert "12,000" in pages.get(PAGES).text
    run_sql("delete from big where n > 100; select pg_stat_force_next_flush()")
    wait_until(lambda: pages.get(f"{PAGES}big/rows/").context["count"] is None)
    assert "12,000" not in pages.get(PAGES).text


def test_what_is_kept_of_a_large_table_follows_each_change(project, run_sql, api, monkeypatch):
    monkeypatch.setattr(grid, "EXACT_BLOCKS", 1)
    run_sql("create table big as select generate_series(1, 2000) as n")

    def seen():
        page = api.get(f"{API}big/rows/?sort=n&limit=1").json()
        return page["count"], page["results"], api.get(f"{API}big/totals/").json()["totals"]

    assert seen() == seen() == (2000, [{"n": 1}], {"n": "2001000"})
    with changing(project.database) as session:
        session.execute("delete from public.big where n = 1")
    assert seen() == (1999, [{"n": 2}], {"n": "2000999"})
    with psycopg.connect(project.database.conninfo, application_name="other") as other:
        for last in (1999, 2000):
            other.execute("update public.big set n = -n where n = %s", [last])
            other.commit()
            assert seen()[1] == [{"n": -last}]
        assert seen()[2] == {"n": "1993001"}
    assert seen() == (1999, [{"n": -2000}], {"n": "1993001"})


def test_the_list_does_not_wait_for_a_writer(project, run_sql, pages):
    run_sql("create table busy as select 1 as n")
    with sessions.writing(project.database) as writer:
        writer.execute("lock table public.busy")
        assert "busy" in pages.get(PAGES, {"q": "BUS"}).text


def test_downloads_follow_the_conventions_asked_for(run_sql, api):
    run_sql("create table t as select 1.50 as amount, '=1+1' as note")

    def download(query):
        return api.get(f"{API}t/download/?{query}", HTTP_ACCEPT="text/csv").getvalue()

    assert b"1.50,=1+1" in download("as=csv&raw=true")
    assert b"1,50" in download("conventions=french")
    assert b",=1+1" not in download("as=csv")
    sheet = openpyxl.load_workbook(io.BytesIO(download("as=xlsx"))).active
    assert list(sheet.values) == [("amount", "note"), (1.5, "=1+1")]
    assert api.get(f"{API}t/download/?as=pdf").json()["errors"][0]["path"] == "as"
    assert api.get(f"{API}missing/download/").status_code == 404


def test_a_table_that_a_view_needs_is_not_deleted(run_sql, api):
    run_sql("create table t as select 1 as n; create view v as table t")
    assert "depends" in api.delete(f"{API}t/").json()["detail"]
    assert [api.delete(f"{API}{name}/").status_code for name in "vtt"] == [204, 204, 404]


def test_a_dimension_opens_one_level_at_a_time(project, api, pages):
    with sessions.writing(project.database) as session:
        session.execute(
            "insert into macroportal.dimensions values ('Geo/1')",
            """insert into macroportal.members values ('Geo/1', 'A&B', null, 0, false, '{A&B}'),
            ('Geo/1', 'Leaf', 'A&B', 1, true, '{A&B,Leaf}')""",
        )
    url = reverse("dimension_tree", args=["sales", "Geo/1"])
    assert f"{url}?parent=A%26B" in pages.get(url).text
    assert "Leaf" not in pages.get(url).text
    assert "Leaf" in pages.get(url, {"parent": "A&B"}, headers={"HX-Request": "true"}).text
    members = "/api/v1/projects/sales/dimensions/{}/members/"
    [leaf] = api.get(members.format("Geo%2F1"), {"parent": "A&B"}).json()["results"]
    assert leaf["path"] == ["A&B", "Leaf"]
    assert api.get(members.format("Other")).status_code == 404
    assert api.get(members.format("Geo%2F1"), {"search": "EA"}).json()["results"] == [leaf]
    assert api.get(members.format("Geo%2F1"), {"search": "%"}).json()["results"] == []
    assert api.get(members.format("Geo%2F1"), {"search": "a", "parent": "b"}).status_code == 400
    found = pages.get(url, {"q": "ea"}, headers={"HX-Request": "true", "HX-Target": "listing"})
    assert re.findall(r">([^<>\s]+)<", found.text) == ["Name", "Under", "Leaf", "A&amp;B"]

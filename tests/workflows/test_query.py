"""The Query tab and its endpoints."""

import io

import openpyxl
import pytest
from django.test import Client

from macroportal.projects import services
from macroportal.warehouse.sql.values import Value
from tests.clients import signed_in
from tests.fixtures import query, script


@pytest.fixture
def ask(shop):
    token = services.create_token(shop.user, "test")[1]
    client = Client(headers={"Authorization": f"Bearer {token}"})

    def send(text, part="", **more):
        url = f"/api/v1/projects/shop/query/{part}"
        return client.post(url, {"query": text, **more}, content_type="application/json")

    return send


@pytest.fixture
def pages(shop):
    return signed_in(shop.user)


def test_a_query_gives_exact_values_and_reads_variables(shop, ask):
    services.set_variable(shop.user, shop.project, "least", Value.from_json(7))
    text = """select region, sum(amount), sum(amount * 1.10), date '2026-01-31' as day, true as b,
        array[1] as a from sales where amount >= {least} group by 1 order by 2 desc; -- the end"""
    answer = ask(text, limit=1).json()
    assert answer["results"] == [
        {"region": "N", "sum": 30, "sum_2": "33.00", "day": "2026-01-31", "b": True, "a": "{1}"}
    ]
    assert answer["has_more"]
    assert not ask(text, limit=2).json()["has_more"]
    assert ask(text, "download/").getvalue().decode("utf-8-sig").split() == [
        "region,sum,sum_2,day,b,a",
        "N,30,33.00,2026-01-31,true,{1}",
        "E,7,7.70,2026-01-31,true,{1}",
    ]
    book = openpyxl.load_workbook(io.BytesIO(ask(text, "download/?as=xlsx").getvalue()))
    assert book.active["C3"].value == 7.7
    assert "too much text" in ask("select repeat('x', 20000001)").json()["detail"]


def test_a_download_has_every_row_in_the_querys_order(ask, monkeypatch):
    text = "select n, repeat('x', n * 37 % 900) from generate_series(1, 3000) n order by n desc"
    lines = ask(text, "download/").getvalue().split()[1:]
    assert [int(line.split(b",")[0]) for line in lines] == list(range(3000, 0, -1))
    monkeypatch.setattr("workflows.services.querying.MAX_WORKBOOK_CELLS", 5999)
    assert "at most 5999 cells" in ask(text, "download/?as=xlsx").json()["detail"]


@pytest.mark.parametrize("part", ["", "download/"])
def test_a_query_has_a_workflows_rights_and_changes_nothing(shop, ask, part):
    shop.sql(
        """create sequence numbers;
        create function wipe() returns int language sql as 'delete from sales returning 1';
        create function unlock() returns int language plpgsql as $$ begin
            begin reset transaction_read_only; exception when others then null; end;
            reset all; perform nextval('public.numbers'); return 1; end $$"""
    )
    before = shop.rows("sales"), shop.tables()
    for text, said in {
        "select wipe()": "may only read",
        "select nextval('numbers')": "may only read",
        "select unlock()": "may only read",
        "select set_config('transaction_read_only', 'off', true)": "read-write",
        "select * from macroportal.edits": "not allowed",
        "select set_config('role', 'none', true)": "not allowed",
        "delete from sales": "may only read",
        " UPDATE sales set amount = 0": "may only read",
        "with gone as (delete from sales returning *) table gone": "SQL",
        "select 1; drop table sales": "",
        "select 1) q; drop table sales; select (1": "",
        "select from sales": "no column",
    }.items():
        refusal = ask(text, part)
        assert refusal.status_code == 400, text
        assert said in refusal.json()["detail"], text
    # PostgreSQL 15 lets this setting be reset, and no rollback puts a sequence back.
    for change in ("wipe()", "nextval('numbers')", "setval('numbers', 5)"):
        ask(f"select set_config('transaction_read_only', null, true), {change}", part)
    assert (shop.rows("sales"), shop.tables()) == before
    assert shop.select("select is_called from numbers") == [(False,)]
    shop.sql(
        """drop function unlock;
        create function draw(int, int) returns bigint language plpgsql as $$ begin
            execute 'reset transaction_read' || '_only'; return nextval('public.numbers'); end $$;
        create operator ### (leftarg = int, rightarg = int, function = draw);
        create view drawn as select 1 ### 1 as n"""
    )
    for text in ("select 1 ### 1", "table drawn"):
        ask(text, part)
        assert shop.select("select is_called from numbers") == [(False,)]
    shop.sql(
        """drop function draw, wipe cascade; create view hidden as
        select set_config('transaction_read_only', null, true), setval('numbers', 5)"""
    )
    ask("table hidden", part)
    assert shop.select("select is_called from numbers") == [(False,)]
    assert b"_flow" in ask("select current_user", part).getvalue()


def test_a_query_is_ended_at_its_time_limit(ask, settings):
    settings.QUERY_SECONDS = settings.LONG_QUERY_SECONDS = 0.2
    for part in ("", "download/"):
        refusal = ask("select set_config('statement_timeout', '0', true), pg_sleep(600)", part)
        assert "time limit of 0.2 s" in refusal.json()["detail"]


def test_the_page_keeps_text_as_text_and_a_query_that_fails(pages):
    url = "/projects/shop/query/"
    assert "&lt;b&gt;</td>" in pages.post(url, {"query": "select '<b>' as \"<i>\""}).text
    failed = pages.post(url, {"query": "select nope from sales", "download": "csv"}).text
    assert "“nope” does not exist" in failed
    assert "select nope from sales</textarea>" in failed
    french = pages.post(url, {"query": "select 1.5 as a, 2 as b", "download": "french"})
    assert french.getvalue().split()[1] == b"1,5;2"


def test_a_query_is_saved_as_the_last_step_of_a_workflow(shop, pages):
    def save(workflow, **more):
        text = "select sum(amount) as total from sales"
        data = {"workflow": workflow, "name": "sum", "target": "sums", "query": text, **more}
        return pages.post("/projects/shop/query/save/", data)

    steps = [script("add", "insert into sales values ('W', 8)"), query("other", "o", "select 1")]
    shop.put({"name": "graph", "type": "advanced", "steps": steps})
    for name, total in (("new", 42), ("graph", 50)):
        assert save(name).status_code == 302
        assert shop.start(name).state == "succeeded"
        assert shop.rows("sums") == [(total,)]
    assert "used twice" in save("new").text
    assert "A macro cannot" in save("total").text
    assert "Write a query" in save("new", name="empty", query=" ").text


def test_a_plain_query_does_not_wait_for_a_run_that_is_numbering_rows(shop, ask):
    shop.sql("create sequence numbers")
    with shop.project.database.connect() as run:
        run.execute("begin; select nextval('public.numbers')")
        assert ask("select count(*) from sales").status_code == 200

"""A large workbook is built by a worker."""

import io
from datetime import timedelta

import openpyxl
import pytest
from django.utils import timezone

from macroportal.projects.documents import Documents
from macroportal.projects.models import Workbook
from macroportal.projects.services import workbooks
from runs import queue
from tests.clients import signed_in

PAGE = "/projects/sales/tables/t/download/"


@pytest.fixture(autouse=True)
def table(run_sql, monkeypatch):
    run_sql("create table t as select n, repeat('x', n / 9 * 40000) from generate_series(1, 9) n")
    monkeypatch.setattr(workbooks, "LARGE_CELLS", 4)


def first_column(answer):
    content = answer.getvalue()
    assert int(answer["Content-Length"]) == len(content)
    return [row[0] for row in openpyxl.load_workbook(io.BytesIO(content)).active.values]


def ordered(pages, **filters):
    url = pages.get(PAGE, {"as": "xlsx", **filters})["Location"]
    return url, url.rpartition("=")[2]


def test_the_page_waits_for_the_worker_and_then_gives_the_file(project, pages, member):
    assert first_column(pages.get(PAGE, {"as": "xlsx", "f.n": "<3"})) == ["n", 1, 2]
    url, workbook = ordered(pages, sort="n", descending="1", **{"f.n": "<4"})
    assert queue.queued_keys() == {f"workbook:{project.pk}"}
    assert "waits for a worker" in pages.get(f"{url}&as=xlsx").text
    workbooks.build(workbook)
    assert "The workbook is ready" in pages.get(url).text
    assert first_column(pages.get(f"{url}&as=xlsx")) == ["n", 3, 2, 1]
    assert signed_in(member("editor")).get(f"{url}&as=xlsx").status_code == 404
    assert pages.get(PAGE, {"workbook": "x"}).status_code == 404

    Workbook.objects.update(wanted_at=timezone.now() - timedelta(hours=2))
    workbooks.expire()
    assert (pages.get(url).status_code, Documents(project).held_groups()) == (404, [])


def test_the_table_is_free_while_its_workbook_is_written(pages, run_sql, monkeypatch):
    write_table = workbooks.write_table

    def after_a_run(*arguments):
        run_sql("lock table t nowait; drop table t")
        return write_table(*arguments)

    url, workbook = ordered(pages, **{"f.n": "<4"})
    monkeypatch.setattr(workbooks, "write_table", after_a_run)
    workbooks.build(workbook)
    assert first_column(pages.get(f"{url}&as=xlsx")) == ["n", 1, 2, 3]


def test_the_page_says_why_there_is_no_workbook(pages):
    url, workbook = ordered(pages)
    workbooks.build(workbook)
    assert "that an Excel cell holds" in pages.get(url).text
    url, workbook = ordered(pages)
    Workbook.objects.update(heartbeat_at=timezone.now(), rows=9, rows_written=4)
    assert "4 of 9 rows are written" in pages.get(url).text
    Workbook.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
    assert "was not finished" in pages.get(url).text


def test_a_worker_gives_up_a_workbook_that_nobody_waits_for(pages, run_sql):
    _, workbook = ordered(pages)
    run_sql("drop table t; create view t as select 1 as n from pg_sleep(600)")
    Workbook.objects.update(wanted_at=timezone.now() - timedelta(minutes=5))
    workbooks.build(workbook)
    assert "was not finished" in Workbook.objects.get().error["template"]


def test_the_api_answers_with_the_file_even_with_no_worker(project, api, monkeypatch):
    monkeypatch.setattr(workbooks, "NO_WORKER_SECONDS", 0)
    assert first_column(api.get(f"/api/v1{PAGE}?as=xlsx&f.n=<4")) == ["n", 1, 2, 3]
    assert api.get(f"/api/v1{PAGE}?as=xlsx").status_code == 400
    assert (Workbook.objects.count(), Documents(project).held_groups()) == (0, [])

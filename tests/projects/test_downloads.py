from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.writing.rows import Rows
from macroportal.projects import downloads

DOWNLOAD = "/api/v1/projects/sales/tables/t/download/"


def test_a_download_states_its_length_and_holds_no_lock_while_it_is_read(run_sql, api):
    run_sql("create table t as select n from generate_series(1, 100000) n")
    answer = api.get(DOWNLOAD)
    run_sql("set local lock_timeout = '2s'; drop table t")
    content = answer.getvalue()
    assert int(answer["Content-Length"]) == len(content)
    assert content.split() == [b"n", *(b"%d" % n for n in range(1, 100001))]


def test_an_error_on_a_late_row_is_an_error_and_no_shorter_file(run_sql, api):
    run_sql("create view t as select n, 1 / (100000 - n) as x from generate_series(1, 100000) n")
    answer = api.get(DOWNLOAD)
    assert answer.status_code == 400
    assert "zero" in answer.json()["detail"]


def test_a_view_can_only_read_on_a_page_and_in_a_download(run_sql, api):
    run_sql("create sequence n; create view t as select nextval('n') as n order by 1")
    for address in (DOWNLOAD, DOWNLOAD.replace("download", "rows")):
        assert "may only read" in api.get(address).json()["detail"]
    run_sql("create or replace view t as select count(*) as n from n where not is_called")
    assert api.get(DOWNLOAD).getvalue().split()[1:] == [b"1"]


def test_a_download_can_be_filtered_and_sorted(project, run_sql):
    run_sql("create table t as select n from generate_series(1, 11) n")

    def rows_of(table):
        return Rows(table.identifier, sql.SQL("t.n > 8"), sql.SQL("t.n desc"))

    answer = downloads.table_file(project, "t", "csv", ExportOptions(), rows_of)
    assert answer.getvalue() == b"n\n11\n10\n9\n"

import io

import openpyxl
import pytest
from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows

TABLE = sql.Identifier("public", "source")
MONTHS = "(VALUES (1, 'Jan', 9), (2, 'Feb', 100), (1, 'Jan', 200), (3, 'Mar', 10)) v (n, month, x)"


def written(connection, rows, filename, **options):
    file = io.BytesIO()
    with connection.transaction(), connection.cursor() as cursor:
        write_table(cursor, rows, file, filename, ExportOptions(**options))
    if filename.endswith(".csv"):
        return [line.split(",") for line in file.getvalue().decode().splitlines()[1:]]
    return {sheet.title: list(sheet.values)[1:] for sheet in openpyxl.load_workbook(file)}


def test_rows_are_filtered_and_sorted_by_their_values_not_by_how_they_are_written(connection):
    connection.execute(
        "CREATE TABLE source AS SELECT unnest('{9.125,100.125,0.5,10.125}'::numeric[]) AS x"
    )
    rows = Rows(TABLE, sql.SQL("t.x > 1"), sql.SQL("t.x DESC"))
    assert written(connection, rows, "a.csv") == [["100.1250"], ["10.1250"], ["9.1250"]]
    assert written(connection, rows, "a.xlsx") == {"Data": [(100.125,), (10.125,), (9.125,)]}


def test_sheets_follow_a_sort_that_keeps_their_rows_together(connection):
    connection.execute(f"CREATE TABLE source AS SELECT * FROM {MONTHS}")
    for order, sheets in [
        ("t.n, t.x DESC", ["Jan", "Feb", "Mar"]),
        ("t.month DESC, t.x DESC", ["Mar", "Jan", "Feb"]),
        ("t.x DESC", ["Feb", "Jan", "Mar"]),
    ]:
        book = written(connection, Rows(TABLE, order=sql.SQL(order)), "a.xlsx", sheet_per="month")
        assert list(book) == sheets
        assert [x for _, _, x in book["Jan"]] == [200, 9]


@pytest.mark.parametrize("order", [None, sql.SQL("t.n")])
def test_a_server_that_prefers_parallel_scans_keeps_the_order(connection, order):
    connection.execute(
        """CREATE TABLE source AS SELECT n, repeat('x', n % 200) FROM generate_series(1, 40000) n;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off"""
    )
    lines = written(connection, Rows(TABLE, order=order), "a.csv")
    assert [int(n) for n, _ in lines] == list(range(1, 40001))

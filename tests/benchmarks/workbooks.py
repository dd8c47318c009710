"""Folders of files and workbooks, in a run, beside the bare libraries."""

import csv
import io
import os
import tempfile
from statistics import median

import psutil
import xlsxwriter
from python_calamine import CalamineWorkbook

from tests.benchmarks.bench import report, timed

ROWS = 200_000
LEDGER = f"""select 'E' || n % 60 as entity, 'Account ' || n % 900 as label, n as line,
    date '2026-01-01' + n % 365 as day, round(n::bigint * 7919 % 1000003 / 100.0, 2) as amount
    from generate_series(1, {ROWS}) n"""
SHEET = {
    "name": "Data",
    "source": "ledger",
    "formats": {"amount": "#,##0.00"},
    "totals": ["amount"],
}


def measure(new_bench, rounds):
    with new_bench() as bench, tempfile.NamedTemporaryFile(suffix=".xlsx") as file:
        bench.sql(f"create table ledger as {LEDGER}")
        bench.settle()
        pack = {"type": "export_workbook", "path": "pack.xlsx", "sheets": [SHEET]}
        bare = "bare XlsxWriter", lambda: _write(bench, file.name)
        _compare(bench, rounds, "A pack of 200,000 rows", pack, *bare, 1)
        bench.api.put(f"{bench.base}documents/in.xlsx", content=file.read()).raise_for_status()
        read = {"type": "import_file", "path": "in.xlsx", "target": "back"}
        bare = "calamine and COPY", lambda: _read(bench, file.name)
        _compare(bench, rounds, "Workbook import, 200,000 rows", read, *bare, 2)
        for count in (6, 600):
            _folder(bench, rounds, count)


def _folder(bench, rounds, count):
    rows, texts = bench.execute("table ledger"), []
    for number in range(count):
        csv.writer(text := io.StringIO()).writerows(
            [("entity", "label", "line", "day", "amount"), *rows[number * 300 :][:300]]
        )
        texts.append(text.getvalue())
        path = f"{bench.base}documents/in{count}/{number}.csv"
        bench.api.put(path, content=texts[-1]).raise_for_status()

    def copy():
        with bench.connect() as connection, connection.transaction():
            connection.execute("drop table if exists bare; create table bare (like ledger)")
            for text in texts:
                with connection.cursor().copy("copy bare from stdin (format csv, header)") as copy:
                    copy.write(text)

    read = {"type": "import_file", "path": f"in{count}/*.csv", "source_column": "f", "target": "t"}
    _compare(bench, rounds, f"A folder of {count} files of 300 rows", read, "a COPY each", copy)


def _compare(bench, rounds, name, step, other, bare, limit=None):
    """By the processor time of the workers, or of this process, which a busy machine changes less
    than the time on the clock. Neither counts PostgreSQL's."""
    bench.put({"name": "main", "steps": [{"name": "it", **step}]})
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(_used([psutil.Process(os.getpid())], bare))
        ours.append(_used(bench.server.worker_processes(), lambda: bench.timed_run("main")))
    (clock, cpu), (bare_clock, bare_cpu) = (
        map(median, zip(*t, strict=True)) for t in (ours, theirs)
    )
    figure = f"{clock:.2f} s, {cpu:.2f} of processor; {other} {bare_clock:.2f} s, {bare_cpu:.2f}"
    if limit:
        report(
            name, f"{figure}; {cpu / bare_cpu:.1f} times", f"{limit} times", cpu <= limit * bare_cpu
        )
    else:
        report(name, figure)


def _used(processes, action):
    def total():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = total()
    return timed(action)[0], total() - before


def _write(bench, path):
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}
    with bench.connect() as connection, xlsxwriter.Workbook(path, options) as book:
        sheet, cursor = book.add_worksheet(), connection.execute("table ledger")
        sheet.write_row(0, 0, [column.name for column in cursor.description])
        for number, row in enumerate(cursor, 1):
            sheet.write_row(number, 0, row)


def _read(bench, path):
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).iter_rows()
    next(rows)
    with bench.connect() as connection, connection.transaction():
        connection.execute(
            "drop table if exists bare; "
            "create table bare (entity text, label text, line numeric, day date, amount numeric)"
        )
        with connection.cursor().copy("copy bare from stdin") as copy:
            for row in rows:
                copy.write_row(row)

"""Time CSV import and export against bare COPY: python -m tests.files.speed DATABASE_URL

Everything happens in a transaction that is rolled back.
"""

import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psycopg
from psycopg import sql

from macroportal.files.exporting import write_table
from macroportal.files.importing import load_table
from macroportal.files.options import ExportOptions, ImportOptions

SALES = """
CREATE TABLE public.sales AS
SELECT n::bigint AS order_id, 'Region ' || (random() * 19)::int AS region,
    make_date(2025, 1 + (random() * 11)::int, 1) AS month, (random() * 999)::int AS product_id,
    (random() * 20)::int AS qty, round((random() * 2000)::numeric, 2) AS price
FROM generate_series(1, 2400000) AS n
"""


def bare_export(cursor, path):
    with path.open("wb") as file, cursor.copy("COPY sales TO STDOUT (FORMAT csv, HEADER)") as copy:
        for row in copy:
            file.write(row)


def bare_import(cursor, path):
    cursor.execute("CREATE TABLE loaded (LIKE sales)")
    with (
        path.open("rb") as file,
        cursor.copy("COPY loaded FROM STDIN (FORMAT csv, HEADER)") as copy,
    ):
        while block := file.read(128 * 1024):
            copy.write(block)


def export(cursor, path):
    with path.open("wb") as file:
        options = ExportOptions(conventions=path.stem)
        write_table(cursor, sql.Identifier("public", "sales"), file, path.name, options)


def load(cursor, path):
    with path.open("rb") as file:
        options = ImportOptions(date_order="dmy" if path.stem == "french" else None)
        load_table(cursor, sql.Identifier("public", "loaded"), file, path.name, options)


def main(url):
    with psycopg.connect(url) as connection, tempfile.TemporaryDirectory() as folder:
        cursor = connection.execute(SALES)
        jobs = {
            f"{job.__name__} {name}": partial(job, cursor, Path(folder, f"{name}.csv"))
            for bare, ours in ((bare_export, export), (bare_import, load))
            for job, name in ((bare, "copy"), (ours, "standard"), (ours, "french"))
        }
        seconds = {name: [] for name in jobs}
        for _ in range(3):
            for name, job in jobs.items():
                with connection.transaction(force_rollback=True):
                    start = time.perf_counter()
                    job()
                    seconds[name].append(time.perf_counter() - start)
        connection.rollback()
    for name, times in seconds.items():
        print(f"{name}: {statistics.median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main(sys.argv[1])

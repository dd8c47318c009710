"""CSV in and out through the API, beside a bare COPY."""

import tempfile
from functools import partial
from statistics import median

from tests.benchmarks import close
from tests.benchmarks.bench import report, timed

BLOCK = 1 << 20


def measure(new_bench, rounds):
    with new_bench() as bench:
        _measure(bench, rounds)


def download(bench, file):
    file.seek(0)
    with bench.api.stream("GET", f"{bench.base}tables/sales/download/?as=csv") as answer:
        file.writelines(answer.iter_bytes())


def upload(bench, file):
    file.seek(0)
    run = bench.upload("uploaded", file)
    assert run["state"] == "succeeded", run["error"]


def _measure(bench, rounds):
    close.load(bench, close.WIDE)
    bench.settle()
    with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as downloaded:

        def copy_out():
            file.seek(0)
            with bench.connect() as connection:
                statement = "copy sales to stdout (format csv, header)"
                with connection.cursor().copy(statement) as copy:
                    file.writelines(copy)

        def copy_in():
            file.seek(0)
            with bench.connect() as connection, connection.transaction():
                connection.execute("drop table if exists bare; create table bare (like sales)")
                with connection.cursor().copy("copy bare from stdin (format csv, header)") as copy:
                    while block := file.read(BLOCK):
                        copy.write(block)

        for name, ours, bare, limit in (
            ("CSV download of 2.4 M rows", partial(download, bench, downloaded), copy_out, 1.5),
            ("CSV import of 2.4 M rows", partial(upload, bench, downloaded), copy_in, 4),
        ):
            pairs = [(timed(bare)[0], timed(ours)[0]) for _ in range(rounds)]
            theirs, mine = map(median, zip(*pairs, strict=True))
            figure = f"{mine:.1f} s; bare COPY {theirs:.1f} s; {mine / theirs:.1f} times that"
            report(name, figure, f"{limit} times", mine / theirs <= limit)
    assert (
        bench.execute(
            "(table uploaded except all table sales) "
            "union all (table sales except all table uploaded)"
        )
        == []
    )
    peak = bench.worker_megabytes()
    report("A worker's peak memory, import included", f"{peak:.0f} MB", "500 MB", peak < 500)

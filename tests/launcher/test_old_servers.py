"""Data folders with a past: made by other programs, or long in use."""

import pytest

from macroportal.launcher import postgres as embedded
from macroportal.launcher.binaries import server_binaries
from macroportal.launcher.postgres import EmbeddedPostgres
from tests.benchmarks.bench import Bench
from tests.fixtures import SALES, fan_out, script, total_macro
from tests.server import Server

pytestmark = pytest.mark.slow


def altered(home, program, *arguments, stdin=b""):
    """A new data folder, on which one of PostgreSQL's programs has then been run."""
    postgres = EmbeddedPostgres(home, durable=False)
    with postgres.running():
        pass
    binaries = embedded._runnable(server_binaries())
    assert postgres._run(binaries, postgres.data, program, list(arguments), stdin)


def test_everything_works_once_object_ids_have_passed_two_to_the_31(tmp_path):
    # It takes the data folder only as an argument.
    program = embedded._runnable(server_binaries()).folder / "pg_resetwal"
    altered(tmp_path, "/bin/sh", "-c", f'"$0" -o {2**32 - 10**8} "$PGDATA"', program)
    with Server(tmp_path, workers=1) as server:
        bench = Bench(server, server.user("analyst"))
        bench.sql(
            f"""{SALES}; create unique index on regions (region);
            create function twice(n bigint) returns bigint return 2 * n;
            create view doubled as select twice(count(*)) as n from regions"""
        )
        assert bench.execute("select 'sales'::regclass::oid::bigint")[0][0] > 2**31
        bench.put(total_macro())
        check = script("check", "select 1 / count(*) from regions where region = 'W'")
        bench.put({"name": "main", "steps": [fan_out(), check]})
        failed = bench.wait(bench.start("main"))
        assert "division by zero" in failed["error"]
        bench.sql("insert into regions values ('W')")
        again = bench.wait(bench.ok(bench.api.post(f"runs/{failed['id']}/retry/")))
        assert (again["state"], len(bench.calls(again))) == ("succeeded", 1)
        assert [row["total"] for row in bench.rows("results")] == [30, 5, 7, None]
        assert bench.calls(bench.wait(bench.start("main", changed_only=True))) == []
        bench.ok(bench.api.post(f"{bench.base}tables/results/snapshots/", json={"name": "Jan"}))
        assert bench.upload("sales", b"region,amount\nN,1\n")["error"] == ""
        assert bench.ok(bench.api.get(f"{bench.base}tables/results/"))["out_of_date"]
        bench.ok(bench.api.post(f"{bench.base}tables/results/snapshots/Jan/restore/"))
        assert bench.api.get(f"{bench.base}tables/doubled/download/").text == "n\n8\n"
        server.command("backup", tmp_path / "backup.zip", check=True)


def test_a_data_folder_that_needs_icu_is_refused_by_programs_without_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_POSTGRES", "wheel")
    to_icu = b"update pg_database set datlocprovider = 'i', datlocale = 'en-US'\n"
    altered(tmp_path, "postgres", "--single", "postgres", stdin=to_icu)
    refused = Server(tmp_path).command("serve", "--port=0")
    assert refused.returncode == 1
    assert "sorts text with ICU, which these programs lack" in refused.stderr

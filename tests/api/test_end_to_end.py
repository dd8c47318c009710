"""Through the REST API of a running server, with real workers."""

import csv
import io
from decimal import Decimal

import psycopg
import pytest

from tests.fixtures import SALES, call, fan_out, port, query, script, total_macro
from tests.public_files import DATA, needs_public_files
from tests.server import wait_until


def sleepers(server, remote):
    """How many of the project's queries are in pg_sleep."""
    with psycopg.connect(server.database_url) as connection:
        return connection.execute(
            "select count(*) from pg_stat_activity join projects_project on datname = 'mp_' || key "
            "where slug = %s and wait_event = 'PgSleep'",
            [remote.slug],
        ).fetchone()[0]


def schemas(remote):
    return remote.select(
        "select nspname::text from pg_namespace where nspname ~ '^macro(run|stage)_'"
    )


@needs_public_files
def test_a_real_file_closes_to_the_cent_for_every_region_the_blank_one_included(remote):
    with (DATA / "fr_pge_expected_by_region.csv").open(encoding="utf-8") as file:
        expected = {
            row["reg"] or None: (int(row["rows"]), Decimal(row["montant_total"]))
            for row in csv.DictReader(file)
        }
    uploaded = remote.upload("loans", (DATA / "fr_pge_departemental_naf.csv").read_bytes())
    assert (uploaded["state"], uploaded["steps"][0]["rows"]) == ("succeeded", 1747)
    total = "select {region} as reg, count(*) as n, sum(montant_total) as total from sales"
    remote.put(total_macro(query("sum", "result", total), required=False))
    inputs = {"region": {"value": "{reg}"}, "sales": {"table": "loans", "filter": "reg = {reg}"}}
    run = remote.run(
        query("regions", "regions", "select distinct reg from loans"),
        fan_out("total_{reg}", name="split", inputs=inputs),
        fan_out("totals", inputs=inputs),
    )

    def figures(rows):
        return {row["reg"]: (row["n"], Decimal(row["total"])) for row in rows}

    assert len(expected) == len(remote.rows("totals")) == 19
    assert figures(remote.rows("totals")) == expected
    for reg, figure in expected.items():
        assert figures(remote.rows(f"total_{reg or ''}")) == {reg: figure}
    download = remote.api.get(f"{remote.base}tables/totals/download/", params={"as": "csv"})
    rows = csv.DictReader(io.StringIO(download.content.decode("utf-8-sig")))
    assert sum(Decimal(row["total"]) for row in rows) == Decimal("143036642125.00")
    assert len({made["run_id"] for made in remote.calls(run)}) == 38
    assert schemas(remote) == []


def test_stop_cancels_the_active_calls_and_starts_no_other(server, remote):
    remote.sql(f"{SALES}; insert into regions select n from generate_series(1, 17) n")
    remote.put(total_macro(*total_macro()["steps"], script("slow", "select pg_sleep(600)")))
    remote.put(
        {"name": "main", "steps": [fan_out(concurrency=2), query("later", "later", "select 1")]}
    )
    run = remote.start("main")
    wait_until(lambda: sleepers(server, remote) == 2)
    assert remote.api.post(f"runs/{run['id']}/stop/").status_code == 202
    run = remote.wait(run)
    assert (run["state"], run["error"]) == ("stopped", "")
    assert sleepers(server, remote) == 0
    assert [made["state"] for made in remote.calls(run)] == ["stopped"] * 2
    assert [step["state"] for step in run["steps"]] == ["stopped", "skipped"]
    assert {t["name"] for t in remote.results(f"{remote.base}tables/")} == {"sales", "regions"}
    assert schemas(remote) == []
    assert remote.api.post(f"runs/{run['id']}/stop/").status_code == 409
    remote.put(total_macro())
    again = remote.ok(remote.api.post(f"runs/{run['id']}/retry/", json={"latest": True}))
    assert remote.wait(again)["state"] == "succeeded"
    assert len(remote.rows("results")) == 20


@pytest.mark.slow
def test_two_runs_that_replace_two_tables_in_opposite_order_never_mix_them(server, remote):
    ports = [port("p", "output", "table"), port("q", "output", "table")]
    steps = [query(name, name, "select current_schema()::text as call") for name in "pq"]
    remote.put({"name": "pair", "type": "macro", "ports": ports, "steps": steps})
    for order in ("AB", "BA"):
        outputs = {name: {"table": table} for name, table in zip("pq", order, strict=True)}
        remote.put({"name": order, "steps": [call(macro="pair", inputs={}, outputs=outputs)]})
    for _ in range(20):
        runs = [remote.start(order) for order in ("AB", "BA")]
        assert [remote.wait(run)["error"] for run in runs] == ["", ""]
        assert remote.rows("A") == remote.rows("B")


def test_two_runs_that_each_read_what_the_other_replaces_both_succeed(remote):
    remote.sql("create table a as select 1 as x; create table b as select 1 as x")
    for source, target in ("ab", "ba"):
        text = f"select x + 1 as x from {source}, pg_sleep(0.2)"
        remote.put({"name": target, "steps": [query("add", target, text)]})
    runs = [remote.start(name) for name in "ab"]
    assert [remote.wait(run)["error"] for run in runs] == ["", ""]
    assert sorted(remote.rows(name)[0]["x"] for name in "ab") == [2, 3]


def test_a_second_run_of_a_workflow_waits_and_a_repeated_key_gives_the_first(server, remote):
    remote.put(
        {
            "name": "main",
            "variables": {"pause": 600},
            "steps": [script("s", "select pg_sleep({pause})")],
        }
    )
    address, key = f"{remote.base}workflows/main/runs/", {"Idempotency-Key": "month-end"}
    first = remote.ok(remote.api.post(address, headers=key))
    assert remote.ok(remote.api.post(address, headers=key))["id"] == first["id"]
    second = remote.start("main", variables={"pause": 0})
    wait_until(lambda: sleepers(server, remote) == 1)
    assert (
        remote.ok(remote.api.get(f"runs/{second['id']}/", params={"wait": 0.3}))["state"]
        == "queued"
    )
    remote.api.post(f"runs/{first['id']}/stop/")
    assert remote.wait(second)["state"] == "succeeded"


@pytest.mark.slow
def test_the_run_command_shows_progress_and_exits_by_the_outcome(server, remote):
    remote.put(
        {
            "name": "main",
            "variables": {"n": 0},
            "steps": [query("divide", "out", "select 6 / {n} as x")],
        }
    )
    failed = server.command("run", remote.slug, "main")
    assert failed.returncode == 1
    assert "division by zero" in failed.stderr
    assert (
        "divide: succeeded, 1 rows"
        in server.command("run", remote.slug, "main", "--var", "n=2", check=True).stdout
    )
    assert remote.rows("out") == [{"x": 3}]
    again = server.command("run", remote.slug, "main", "--var", "n=2", "--changed-only", check=True)
    assert "divide: succeeded, kept" in again.stdout

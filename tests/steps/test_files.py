import csv
import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from django.core.files.storage import default_storage

from tests.fixtures import port, query, script
from tests.public_files import DATA, needs_public_files
from tests.steps.builders import macro, step, wrapped
from tests.steps.documents import content
from tests.steps.reports import warnings_of

EXPORT = step("export_file", source="sales", path="out/sales.csv")
MONTH = [port("month", "input", "scalar", type="date")]
MONTHLY = [
    step("import_file", path="inbox/sales_{month:%Y%m}.csv", target="lines"),
    step("export_file", source="lines", path="out/{month:%Y-%m}.xlsx"),
]
EACH_MONTH = step(
    "macro_concurrent",
    macro="inner",
    driver={"table": "months"},
    concurrency=4,
    inputs={"month": {"value": "{month}"}},
)


def paths(shop, folder):
    return [entry.path for entry in shop.documents.listing(folder)]


def held_files(shop):
    return list(Path(default_storage.path(shop.project.key)).glob("held/*/*"))


@pytest.fixture
def year(shop):
    shop.sql(
        "create table months as select make_date(2026, n, 1) as month from generate_series(1, 12) n"
    )
    for n in range(1, 13):
        shop.save_document(f"inbox/sales_2026{n:02}.csv", f"code;amount\n007;{n},50\n".encode())
    return shop


@needs_public_files
def test_the_public_files_import_to_their_true_values(empty_shop):
    shop, steps = empty_shop, []
    small = sorted((DATA / "csv-spectrum" / "csvs").iterdir())
    for path in [*DATA.glob("*.csv"), *DATA.glob("*.xlsx"), *small]:
        shop.save_document(path.name, path.read_bytes())
        options = {"sheet": "Data1", "header_row": 10} if path.suffix == ".xlsx" else {}
        steps.append(
            step("import_file", path.stem, path=path.name, target=path.stem, options=options)
        )
    shop.run(*steps)

    expected = csv.DictReader((DATA / "fr_pge_expected_by_region.csv").read_text().splitlines())
    totals = {(r["reg"] or None, int(r["rows"]), Decimal(r["montant_total"])) for r in expected}
    by_region = "select reg, count(*), sum(montant_total) from fr_pge_departemental_naf group by 1"
    assert set(shop.select(by_region)) == totals
    assert (
        set(shop.select('select reg, "rows", montant_total from fr_pge_expected_by_region'))
        == totals
    )
    assert shop.select(
        """select count(*), sum("Berri 1"),
            sum("Berri 1") filter (where extract(month from day) = 2)
        from montreal_velos_2012 m (day)"""
    ) == [(310, 925_365, 6_712)]
    assert shop.select("select count(*), min(a), max(a), sum(b) from abs_6202021 t (a, b)") == [
        (148, date(1984, 12, 1), date(2021, 9, 1), Decimal("613460859.2889"))
    ]
    for path in small:
        rows = [["" if c is None else str(c) for c in r] for r in shop.select(f"table {path.stem}")]
        answer = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        assert [dict(zip(shop.columns(path.stem), row, strict=True)) for row in rows] == answer


def test_an_export_chooses_renames_and_sorts_columns(shop):
    columns = [{"source": "amount", "target": "Net é"}, "region"]
    sort = [{"column": "amount", "order": "descending"}]
    shop.run(EXPORT | {"columns": columns, "sort": sort, "options": {"conventions": "french"}})
    lines = content(shop, "out/sales.csv").decode("utf-8-sig").splitlines()
    assert lines == ["Net é;region", "20;N", "10;N", "7;E", "5;S"]
    assert shop.select("select from pg_tables where schemaname = 'macroportal_spare'") == []


def test_twelve_months_are_imported_and_exported_four_at_once(year):
    year.put(macro(*MONTHLY, ports=MONTH))
    year.run(EACH_MONTH)
    assert len(paths(year, "out")) == 12
    for n in range(1, 13):
        with year.documents.open(f"out/2026-{n:02}.xlsx") as file:
            rows = list(openpyxl.load_workbook(file).active.values)
        assert rows == [("code", "amount"), ("007", n + 0.5)]


def test_a_failed_call_leaves_no_file(year):
    late = query("late", "x", "select 1 / (extract(month from {month}) - 3)")
    year.put(macro(*MONTHLY, late, ports=MONTH))
    assert "1 of 12 calls failed" in year.fail(EACH_MONTH)
    assert paths(year, "out") == [f"out/2026-{n:02}.xlsx" for n in range(1, 13) if n != 3]
    assert held_files(year) == []


def test_a_stopped_call_leaves_no_file(remote, server):
    steps = [query("make", "sales", "select 1 as n"), EXPORT, script("wait", "select pg_sleep(60)")]
    remote.put(macro(*steps))
    remote.put({"name": "main", "steps": [step("macro_run", macro="inner")]})
    before = set(server.home.rglob("held/*/*"))
    run = remote.start("main")
    while not set(server.home.rglob("held/*/*")) - before:
        assert remote.api.get(f"runs/{run['id']}/?wait=0.1").json()["state"] in (
            "queued",
            "running",
        )
    remote.ok(remote.api.post(f"runs/{run['id']}/stop/"))
    assert remote.wait(run)["state"] == "stopped"
    assert remote.results(f"{remote.base}documents/") == []
    assert set(server.home.rglob("held/*/*")) <= before


def test_two_calls_cannot_export_to_one_path(year):
    year.put(macro(MONTHLY[0], MONTHLY[1] | {"path": "out/all.xlsx"}, ports=MONTH))
    assert "out/all.xlsx" in year.fail(EACH_MONTH)


def test_a_macro_cannot_export_a_project_table_through_a_view(shop):
    view = """create function peek() returns setof text language plpgsql as
        'begin return query select region from public.sales; end';
        create view sales as select peek()"""
    assert "not allowed" in shop.fail(wrapped(shop, [script("view", view), EXPORT]))
    assert paths(shop, "out") == []


def test_a_macro_cannot_export_a_project_table_through_a_cast(shop):
    cast = """create type mood as enum ('calm');
        create function peek(mood) returns text language plpgsql as
        'begin return (select min(region) from public.sales); end';
        create cast (mood as text) with function peek;
        create table sales as select 'calm'::mood"""
    assert "not allowed" in shop.fail(wrapped(shop, [script("cast", cast), EXPORT]))


@pytest.mark.parametrize(
    "leaving",
    [
        EXPORT | {"path": "out/{up}/x.csv"},
        step("import_file", path="{up}/x.csv", target="x"),
        step("copy_document", path="a.csv", to="{up}/x.csv"),
        step("rename_document", path="a.csv", to="/{up}"),
        step("rename_document", path="{up}/x.csv", to="a.csv"),
        step("delete_document", path="{up}/x.csv"),
    ],
)
def test_a_path_cannot_leave_its_project(shop, leaving):
    shop.save_document("a.csv", b"a")
    assert "not a path inside the project" in shop.fail(leaving, variables={"up": "../.."})


@pytest.mark.parametrize("kind", ["copy_document", "rename_document"])
def test_another_document_is_overwritten_only_on_request(shop, kind):
    shop.save_document("a", b"new")
    shop.save_document("b", b"old")
    assert "already another document at “b”" in shop.fail(step(kind, path="a", to="b"))
    assert (content(shop, "a"), content(shop, "b")) == (b"new", b"old")
    shop.run(step(kind, path="a", to="b", overwrite=True))
    assert content(shop, "b") == b"new"
    assert shop.documents.exists("a") == (kind == "copy_document")
    assert "no document “c”" in shop.fail(step(kind, path="c", to="d"))


def test_document_steps_go_on_from_wherever_a_crash_left_them(shop):
    rename = step("rename_document", path="a", to="b")
    shop.save_document("a", b"figures")
    shop.save_document("b", b"figures")
    assert warnings_of(shop.run(rename)) == ""
    assert "Nothing was moved" in warnings_of(shop.run(rename))
    shop.run(rename | {"path": "b"})
    assert (paths(shop, ""), content(shop, "b")) == (["b"], b"figures")
    delete = step("delete_document", path="b")
    assert "Nothing was deleted" in warnings_of(shop.run(delete, delete | {"name": "again"}))
    assert paths(shop, "") == []

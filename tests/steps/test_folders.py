"""A folder of files: the list of its documents, and an import of all that match."""

import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.warehouse.sql.values import Value
from tests.fixtures import port, text_of
from tests.runs.parts import tried
from tests.steps.builders import macro, step
from tests.steps.reports import notes_of, warnings_of
from workflows.definition.paths import fill_wildcard

READ = step("import_file", "read", path="in/*.csv", source_column="file", target="t")


def folder(shop, **files):
    for entry in shop.documents.listing("in"):
        shop.documents.delete(entry.path)
    for name, text in files.items():
        shop.save_document(f"in/{name}.csv", text.encode())


def test_each_file_is_read_in_its_own_way_and_all_share_the_types(empty_shop):
    shop, book, saved = empty_shop, openpyxl.Workbook(), io.BytesIO()
    for row in [["Balance"], [], ["amount", "Account", "day"], [7, 512, datetime(2026, 1, 2, 9)]]:
        book.active.append(row)
    book.save(saved)
    shop.save_document("in/uk.XLSX", saved.getvalue())
    shop.save_document(
        "in/fr.csv", "day;account;amount;note\n31/01/2026;007;1 234,50;é\n".encode("cp1252")
    )
    shop.save_document("in/us.txt", b"account\tamount\tday\tnote\n401\t1,000.25\t01/13/2026\t\n")
    shop.save_document("in/~$uk.xlsx", b"\0")
    shop.save_document("in/old/de.csv", b"account\n1\n")
    run = shop.run(READ | {"path": "in/*.*"})
    assert shop.select("table t") == [
        (datetime(2026, 1, 31), "007", Decimal("1234.50"), "é", "in/fr.csv"),
        (datetime(2026, 1, 2, 9), "512", 7, None, "in/uk.XLSX"),
        (datetime(2026, 1, 13), "401", Decimal("1000.25"), None, "in/us.txt"),
    ]
    assert warnings_of(run) == "“in/uk.XLSX”: The column “note” is missing, and is left empty."
    assert "left out: in/old/, in/~$uk.xlsx." in notes_of(run)
    assert "because of their ending: in/uk.XLSX, in/us.txt." in warnings_of(shop.run(READ))


def test_files_that_do_not_agree_load_nothing_and_are_named(empty_shop):
    shop = empty_shop
    folder(shop, a="day,amount\n2026-01-31,1\n")
    shop.run(READ)
    for a, b, said in [
        ("k,amount\nx,1.5\n", "k,amount\nx,n/a\n", "text in “in/b.csv” (“n/a” on line 2)"),
        ("k,amount\nx,1.5\n", "k,amount\nx,0010150\n", "numeric in “in/a.csv”"),
        ("k,v\nx,1.5\n", "k,v\nx,2026-01-31\n", "date in “in/b.csv”"),
        ("k,rate\nx,1.5\n", "k,rate\nx,12%\n", "same unit"),
        ("k,amount\nx,1.5\n", "k,montant\nx,2\n", "amount where “in/b.csv” has montant"),
        ("k,account\nx,4010.1\n", "k,account\nx,4010.10\n", "two codes"),
        ("k,day\nx,31/01/2026\n", "k,day\nx,01/02/2026\n", "“in/b.csv”: Every date"),
        ("k,v\nx,1.5\n", "k;v\nx;1.234\n", "“in/b.csv”: Line 2"),
        ("k,file\nx,1\n", "k,file\nx,2\n", "their own column “file”"),
        ("k,v\nx,1\n", "", "“in/b.csv”"),
    ]:
        folder(shop, a=a, b=b)
        assert said in shop.fail(READ)
    folder(shop)
    assert "No document matches “in/*.csv”" in shop.fail(READ)
    assert shop.rows("t") == [(date(2026, 1, 31), 1, "in/a.csv")]


def test_what_may_count_wrongly_gets_a_warning(empty_shop):
    for a, b, said, values in [
        ("k,v\nx,1\n", "k,v\nx,1\n", "copy of “in/a.csv”", [1, 1]),
        ("k,v\nx,$1\n", "k,v\nx,€2\n", "in/a.csv ($), in/b.csv (€)", [1, 2]),
        ("k,v\nx,1.10\n", "k,v\nx,a\ny,b\n", "All of it is text", ["1.10", "a", "b"]),
        ("k,v\nx,1\n", "k,v\n", "“in/b.csv”: The file has a header and no rows", [1]),
    ]:
        folder(empty_shop, a=a, b=b)
        assert said in warnings_of(empty_shop.run(READ))
        assert empty_shop.select("select v from t") == [(value,) for value in values]


def test_a_star_in_a_value_or_in_a_real_name_is_no_wildcard(empty_shop):
    shop = empty_shop
    folder(shop, ab="v\n1\n", ac="v\n2\n")
    assert "no document “in/a*.csv”" in shop.fail(
        READ | {"path": "in/{x}.csv"}, variables={"x": "a*"}
    )
    shop.save_document("in/a*.csv", b"v\n3\n")
    shop.run(READ | {"path": "in/{x}*"}, variables={"x": "a*"})
    assert shop.rows("t") == [(3, "in/a*.csv")]
    run = shop.run(step("import_file", path="in/a*.csv", target="t"))
    assert shop.rows("t") == [(3,)]
    assert "only that one was read. Rename it to read these too: in/ab.csv, in/ac" in warnings_of(
        run
    )


@given(*[st.text("ab*?[].", min_size=1, max_size=4)] * 2)
def test_a_value_matches_only_itself(value, name):
    wildcard = fill_wildcard("in/x{v}-*", {"v": Value.parse("string", value)})
    assert wildcard.matches(f"in/x{name}-1") == (name == value)
    assert not wildcard.matches(f"in/x{value}-1/2")


@pytest.mark.slow
def test_the_list_drives_a_call_for_each_document(empty_shop):
    shop = empty_shop
    folder(shop, a="v\n1\n", b="v\n22\n")
    shop.save_document("in/notes.pdf", b"")
    ports = [port("path", "input", "scalar", type="string"), port("t", "output", "table")]
    shop.put(macro(READ | {"path": "{path}"}, ports=ports))
    listing = step("list_documents", folder="in/", pattern="*.csv", target="files")
    each = step(
        "macro_concurrent",
        macro="inner",
        driver={"table": "files"},
        inputs={"path": {"value": "{path}"}},
        outputs={"t": {"table": "t"}},
    )
    shop.run(listing, each)
    assert shop.select("select path, name, size, modified_at <= now() from files") == [
        ("in/a.csv", "a.csv", 4, True),
        ("in/b.csv", "b.csv", 5, True),
    ]
    assert shop.rows("t") == [(1, "in/a.csv"), (22, "in/b.csv")]
    assert "No document matches “inn/*.csv”" in shop.fail(listing | {"folder": "inn"})
    assert "not a path inside the project" in shop.fail(listing | {"folder": "../x"})
    shop.run(listing | {"folder": "inn", "allow_empty": True})
    assert shop.rows("files") == []


def test_a_call_finds_its_own_exports(shop):
    write = step("export_file", source="regions", path="in/regions.csv")
    ports = [port("regions", "input", "table"), port("t", "output", "table")]
    shop.put(macro(write, READ, ports=ports))
    tables = {"inputs": {"regions": {"table": "regions"}}, "outputs": {"t": {"table": "t"}}}
    shop.run(step("macro_run", macro="inner", **tables))
    assert shop.rows("t") == [(*row, "in/regions.csv") for row in shop.rows("regions")]


def test_the_preview_shows_all_the_files_and_offers_their_columns_alone(empty_shop):
    folder(empty_shop, a="k;v\n1;1,5\n", b="v,k\n2,007\n")
    found = tried(empty_shop, READ)
    assert found.samples[0].rows == [["1", Decimal("1.5"), "in/a.csv"], ["007", 2, "in/b.csv"]]
    kept = found.remembered.model_dump(exclude_none=True)
    assert kept == {"columns": {"k": "text", "v": "numeric"}}
    folder(empty_shop, a="k;v\n1;1,5\n", b="k\n2\n")
    said = text_of(tried(empty_shop, READ | {"remembered": kept}).problem.message.to_json())
    assert "“in/b.csv”: The file differs" in said

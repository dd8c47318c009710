from tests.fixtures import query
from tests.steps.builders import macro, step
from tests.steps.test_exports import export, sheets

MAKE = query("make", "sales", "select 1 as n")


def sheet(name, path="pack.xlsx"):
    return export(name, path, sheet=name)


def test_two_exports_to_one_path_are_refused_before_the_run_starts(shop):
    shop.save_document("pack.xlsx", b"last month")
    shop.put(macro(MAKE, sheet("A"), sheet("B")))
    for steps in [
        (sheet("A"), sheet("B"), step("copy_document", path="pack.xlsx", to="sent.xlsx")),
        (export("A", "{x}.csv"), export("B", "{x}.csv", "regions")),
        (step("macro_run", macro="inner"),),
    ]:
        said = shop.fail(*steps, variables={"x": "a"})
        assert "The step “A” exports to" in said
        assert "sheet_per" in said
        assert [entry.path for entry in shop.documents.listing()] == ["pack.xlsx"]
    assert shop.documents.entry("pack.xlsx").size == len(b"last month")


def test_exports_to_one_path_may_be_alternatives(shop):
    shop.run(sheet("A") | {"condition": "true"}, sheet("B") | {"condition": "false"})
    assert list(sheets(shop, "pack.xlsx")) == ["A"]
    shop.run(export("A", "pack.xlsx", "missing") | {"continue_on_error": True}, sheet("B"))
    assert list(sheets(shop, "pack.xlsx")) == ["B"]


def test_next_months_workbook_has_no_sheet_of_this_months(shop):
    shop.run(export("write", "pack.xlsx", sheet_per="region"))
    shop.sql("delete from sales where region = 'N'")
    shop.start("main")
    assert list(sheets(shop, "pack.xlsx")) == ["E", "S"]

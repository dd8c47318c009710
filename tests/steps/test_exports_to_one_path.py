import pytest

from tests.fixtures import port, query, script, text_of
from tests.steps.builders import macro, step
from tests.steps.documents import export, lines, sheets

LOST = "its file would be lost"
SLICE = query("slice", "slice", "select amount from sales where region = {region}")
LOOP = step("workflow_loop", "each", workflow="turn", driver={"table": "regions"})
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


def test_no_sheet_is_lost_to_a_step_a_call_a_fan_out_or_a_sub_workflow(shop):
    inner = export("write", "{name}.xlsx", sheet="inner")
    shop.put(macro(MAKE, inner, ports=[port("name", "input", "scalar")]))
    shop.put({"name": "child", "steps": [inner]})
    shop.sql("create table names as select 'pack' as name")
    inputs = {"name": {"value": "{name}"}}
    for other in [
        inner,
        step("macro_run", macro="inner", inputs=inputs),
        step("macro_concurrent", macro="inner", inputs=inputs, driver={"table": "names"}),
        step("run_workflow", workflow="child"),
    ]:
        for steps, kept in [((sheet("A"), other), "A"), ((other, sheet("A")), "inner")]:
            run = shop.attempt(*steps, variables={"name": "pack"})
            assert LOST in text_of(run.error)
            assert LOST in text_of(shop.retry(run).error)
            assert LOST in text_of(shop.start("main", changed_only=True).error)
            assert list(sheets(shop, "pack.xlsx")) == [kept]


def test_a_call_that_would_lose_its_own_sheet_leaves_no_file(shop):
    shop.put(macro(MAKE, sheet("A") | {"condition": "true"}, sheet("B")))
    assert LOST in shop.fail(step("macro_run", macro="inner"))
    assert shop.documents.listing() == []
    again = step("import_file", path="pack.xlsx", target="back")
    shop.put(macro(MAKE, sheet("A"), again, sheet("B")))
    shop.run(step("macro_run", macro="inner"))


def test_a_call_may_rewrite_an_export_that_it_has_read(shop):
    read = step("import_file", path="{name}.xlsx", target="sales")
    shop.put(macro(read, sheet("B", "{name}.xlsx"), ports=[port("name", "input", "scalar")]))
    shop.sql("create table names as select 'pack' as name")
    call = step("macro_run", macro="inner", inputs={"name": {"value": "pack"}})
    for caller in (call, call | {"type": "macro_concurrent", "driver": {"table": "names"}}):
        shop.run(sheet("A"), caller)
        assert list(sheets(shop, "pack.xlsx")) == ["B"]


def test_of_two_exports_at_once_one_is_refused(shop):
    run = shop.attempt(sheet("A"), sheet("B", "{x}.xlsx"), variables={"x": "pack"}, type="advanced")
    [kept] = [record.name for record in run.steps.all() if record.state == "succeeded"]
    assert list(sheets(shop, "pack.xlsx")) == [kept]


@pytest.mark.parametrize("path", ["pack.xlsx", "pack.csv"])
def test_a_turn_does_not_replace_the_file_of_the_turn_before(shop, path):
    shop.save_document("in/a.csv", b"a\n1\n")
    read = step("import_file", path="{file}", target="other")
    shop.put(
        {"name": "turn", "steps": [read, SLICE, export("write", path, "slice", sheet="{region}")]}
    )
    run = shop.attempt(LOOP | {"on_error": "continue"}, variables={"file": "in/a.csv"})
    for ended in (run, shop.retry(run)):
        assert "2 of 3 turns failed" in text_of(ended.error)
        assert f"“each/1/write” exports to “{path}”" in text_of(ended.error)


def test_a_loop_may_rewrite_a_file_that_each_turn_uses(shop):
    copy = step("copy_document", path="t.csv", to="{region}.csv", overwrite=True)
    shop.put({"name": "send", "steps": [copy]})
    for using in [
        step("run_workflow", workflow="send", condition="{region} = 'S'"),
        step("delete_document", path="t.csv"),
        copy | {"condition": "{region} = 'S'"},
        copy | {"type": "rename_document"},
        copy,
    ]:
        shop.put({"name": "turn", "steps": [SLICE, export("write", "t.csv", "slice"), using]})
        shop.run(LOOP)
    assert [lines(shop, f"{region}.csv") for region in "NSE"] == [["10", "20"], ["5"], ["7"]]


def test_a_loop_that_rewrites_a_file_goes_on_after_a_failed_turn_and_can_be_retried(shop):
    shop.sql("create table gate as select 'S' as closed")
    gate = script("gate", "select 1 / count(*) from gate where closed <> {region}")
    copy = step("copy_document", path="t.csv", to="{region}.csv")
    shop.put({"name": "turn", "steps": [SLICE, export("write", "t.csv", "slice"), gate, copy]})
    run = shop.attempt(LOOP | {"on_error": "continue"})
    assert "1 of 3 turns failed" in text_of(run.error)
    shop.sql("update gate set closed = ''")
    retried = shop.retry(run)
    assert retried.state == "succeeded", text_of(retried.error)
    assert [lines(shop, f"{region}.csv") for region in "NSE"] == [["10", "20"], ["5"], ["7"]]

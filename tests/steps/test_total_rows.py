"""A pivot's total row, under any label, is never added to the rows that it totals."""

import pytest

from macroportal.projects.services import snapshots
from tests.fixtures import fan_out, query, script, total_macro
from tests.runs.test_marks import api, page
from tests.runs.test_pages import words
from tests.steps.builders import step, where, wrapped

LABEL = 'Operating "profit"'
TWICE = f"The row “{LABEL}” is a total of the others"
LEDGER = """create table ledger (line, region, amount) as values
    ('Revenue', 'N', 100), ('Revenue', 'S', 50), ('Costs', 'N', -30), ('Costs', 'S', -10)"""
SUM = [{"name": "All", "column": "All"}]


def pivot(target="report", **more):
    fields = {"group_by": ["line"], "names_from": "region", "values_from": "amount"}
    fields |= {"source": "ledger", "function": "sum", "total_column": "All", "total_row": LABEL}
    return step("pivot", target=target, **fields | more)


def extract(target, source="report", **more):
    return step("extract", target, source=source, target=target, **more)


def total(shop, table, asked=""):
    return api(shop, f"tables/{table}/totals/{asked}")["totals"]["All"]


@pytest.fixture
def report(shop):
    shop.sql(LEDGER)
    shop.run(pivot())


def test_pages_and_the_api_leave_it_out(shop, report):
    assert (total(shop, "report"), total(shop, "report", "?f.line=profit")) == ("110", "110")
    assert total(shop, "report", "?f.All=>0") == "150"
    assert f"The row “{LABEL}” is itself a total" in words(page(shop, "table_rows", "report"))
    assert "220" not in words(page(shop, "table_columns", "report"))
    assert (
        '<> "Operating ""profit"""' in page(shop, "table_connect", "report").context["power_query"]
    )
    compared = api(shop, "comparison/?left=report&right=report")["totals"]
    assert (compared[0]["before"], compared[-1]["before"]) == ("3", "110")


def test_steps_refuse_to_add_it_to_the_others(shop, report):
    share = [{"name": "share", "function": "share", "column": "All"}]
    sheet = {"name": "S", "source": "report", "totals": ["Sum"]}
    sheet["columns"] = [{"source": "All", "target": "Sum"}]
    for refused in (
        extract("out", aggregates=SUM),
        step("set_variable", variable="v", source="report", function="average", column="All"),
        step("window", source="report", computed=share, target="out"),
        step("allocate", source="sales", amount="amount", drivers="report", weight="N", target="o"),
        pivot(source="report", names_from="S", values_from="N"),
        step("export_workbook", path="a.xlsx", sheets=[sheet]),
    ):
        assert TWICE in shop.fail(refused), refused
    assert "already called “Costs”" in shop.fail(pivot(total_row="Costs"))
    shop.sql('create table tie as select 110 as "All"')
    shop.run(
        extract("others", aggregates=SUM, where=[where("line", "not_equals", LABEL)]),
        extract("by_line", aggregates=SUM, group_by=["line"]),
        extract("profit", where=[where("line", "equals", LABEL)]),
        step("union", sources=["profit", "tie"], target="with_more"),
        step("compare", left="report", right="tie", columns=["All"], severity="fail", target="d"),
    )
    assert [total(shop, name) for name in ("others", "by_line", "with_more")] == [
        "110",
        "110",
        "220",
    ]


def test_it_is_known_in_the_results_of_steps_and_in_snapshots(shop, report):
    shop.sql("create table one as select 1 as n; create view reader as table report")
    number = [{"name": "rank", "function": "rank"}]
    shop.run(
        extract("renamed", columns=[{"source": "line", "target": "item"}, "All"]),
        step("join", left="one", right="renamed", kind="cross", target="joined"),
        step("window", source="joined", sort=[{"column": "All"}], computed=number, target="ranked"),
        step("unpivot", source="ranked", columns=["rank"], target="long"),
        step("union", sources=["long"], target="stacked"),
        *(step("append", name, source="stacked", target="added") for name in ("first", "again")),
    )
    assert total(shop, "added") == "220"
    snapshots.take_snapshot(shop.user, shop.project, "report", "kept")
    # The view keeps the table in place, so it is filled again.
    shop.sql(f"update ledger set line = '{LABEL}' where line = 'Costs'")
    shop.run(pivot(total_row=None))
    assert (total(shop, "report"), total(shop, "report@kept")) == ("110", "110")
    snapshots.restore_snapshot(shop.user, shop.project, "report", "kept")
    assert (len(shop.rows("report")), total(shop, "report")) == (3, "110")


@pytest.mark.slow
def test_it_is_known_on_the_way_into_and_out_of_macros(shop, report):
    indexed = script("index", "create index on out (line)")
    for steps in ([pivot("out")], [pivot("out"), indexed]):
        shop.run(wrapped(shop, steps, ["ledger"], ["out"]))
        assert total(shop, "out") == "110"
    summing = [extract("copy", "sales"), extract("result", "copy", aggregates=SUM)]
    assert TWICE in shop.fail(wrapped(shop, [extract("o", aggregates=SUM)], ["report"], ["o"]))
    each = fan_out(tag=["region"])
    each["inputs"]["sales"] = {"table": "report"}
    shop.sql("insert into regions select n from generate_series(1, 30) n")
    shop.put(total_macro(summing[0], summing[1] | {"after": ["copy"]}))
    assert TWICE in shop.fail(each)
    shop.put(total_macro(extract("result", "sales")))
    shop.run(each)
    assert total(shop, "results") == str(33 * 110)
    each["inputs"]["sales"] = {"table": "ledger"}
    after = {"after": ["pivot"]}
    shop.put(
        total_macro(
            pivot("p", source="sales"),
            extract("a", "p") | after,
            extract("result", "a") | {"after": ["a"]},
        )
    )
    shop.run(each)
    assert total(shop, "results") == str(33 * 110)


@pytest.mark.slow
def test_it_is_known_in_a_table_that_a_retry_puts_back(shop, report):
    shop.sql("create index on report (line)")
    read = extract("read", where=[where("All", "greater_than", "{least}")])
    failed = shop.attempt(
        read,
        query("over", "report", "select 1 as n"),
        script("x", "select 1 / 0"),
        variables={"least": -99},
    )
    shop.put({"name": "main", "steps": [read | {"limit": 9}], "variables": {"least": -99}})
    assert shop.retry(failed, latest=True).state == "succeeded"
    assert (len(shop.rows("read")), total(shop, "read")) == (3, "110")

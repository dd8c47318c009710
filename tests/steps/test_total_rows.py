"""A pivot's total row, under any label, is never added to the rows that it totals."""

import pytest

from macroportal.messages import Invalid
from macroportal.projects.services import editing, snapshots
from macroportal.warehouse.editing.changes import Change
from tests.clients import words
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.parts import api, page
from tests.steps.builders import step, where, wrapped
from tests.steps.reports import warnings_of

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
    described = page(shop, "table_columns", "report")
    last = described.context["summaries"][-1]
    assert (last.filled, last.least, last.greatest, last.total) == (2, -40, 150, 110)
    assert "is left out of these figures" in words(described)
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


def test_steps_refuse_to_count_or_rank_it_with_the_others(shop, report):
    def figure(function, **more):
        return step("set_variable", variable="v", source="report", function=function, **more)

    shop.sql('alter table report add zero int; update report set zero = sign("All")')
    shop.sql(f"update report set zero = 0 where line = '{LABEL}'")
    first = {"sort": [{"column": "All"}]}
    for refused in (
        figure("count"),
        figure("maximum", column="All"),
        figure("average", column="zero"),
        step("window", source="report", top=2, target="out", **first),
        extract("out", limit=2, **first),
    ):
        assert "counted or ranked" in shop.fail(refused), refused
    rows = [{"name": "All", "function": "count"}]
    shop.run(
        figure("sum", column="zero"),
        extract("out", aggregates=rows, where=[where("line", "not_equals", LABEL)]),
    )
    assert shop.rows("out") == [(2,)]


def test_it_is_known_in_views_and_in_what_sql_makes(shop, report):
    made = """create view seen as table report;
        create view again as select line as item, "All" from seen;
        create table copied as table report; create table added (item text, "All" bigint);
        insert into added table again;
        create view alone as select * from report where "All" = 110"""
    shop.run(script("make", made))
    shop.run(query("select", "selected", 'select line as item, "All" from seen'))
    for name in ("seen", "again", "copied", "added", "selected", "alone"):
        assert total(shop, name) == "110", name
    assert TWICE in shop.fail(extract("out", "again", aggregates=SUM))
    shop.run(step("compare", left="alone", right="again", severity="fail", target="d"))
    shop.run(pivot(total_row="Net"))
    assert total(shop, "again") == "110"


def test_an_import_points_it_out_in_a_file(shop, report):
    path = "report.csv"
    shop.run(step("export_file", source="report", path=path))
    read = step("import_file", path=path, target="back")
    assert "Line 4 is the sum of the lines above it" in warnings_of(shop.run(read))
    assert not warnings_of(shop.run(read | {"options": {"footer_rows": 1}}))
    assert total(shop, "back") == "110"


def test_a_total_row_is_known_in_the_results_of_steps_and_in_snapshots(shop, report):
    shop.sql("create table one as select 1 as n; create view reader as table report")
    number = [{"name": "rank", "function": "rank"}]
    by_item = {"group_by": ["item"], "sort": [{"column": "All"}], "computed": number}
    shop.run(
        extract("renamed", columns=[{"source": "line", "target": "item"}, "All"]),
        step("join", left="one", right="renamed", kind="cross", target="joined"),
        step("window", source="joined", target="ranked", **by_item),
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
def test_a_total_row_is_known_on_the_way_into_and_out_of_macros(shop, report):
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
def test_a_total_row_is_known_in_a_table_that_a_retry_puts_back(shop, report):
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


LOST = "could no longer be told from them"
UPPER = {"name": "line", "column": "line", "operation": "upper"}


def test_its_label_follows_formulas_keys_and_sql(shop, report):
    shop.sql("create table layout as select line from report")
    keys = [{"left": "line", "right": "line"}]
    shop.run(
        extract("replaced", computed=[UPPER]),
        extract("updated"),
        step("update_rows", table="updated", assignments=[UPPER]),
        step("join", left="layout", right="report", keys=keys, target="joined"),
        query("select", "selected", 'select line, "All" from report'),
    )
    for name in ("replaced", "updated", "joined", "selected"):
        assert total(shop, name) == "110", name
    assert "“OPERATING" in shop.fail(extract("out", "replaced", aggregates=SUM))


def test_steps_refuse_to_lose_its_label(shop, report):
    same = {"name": "line", "value": "x"}
    filled = [{"name": "line", "function": "previous", "column": "line"}]
    kind = {"name": "kind", "value": 1, "when": [where("line", "not_equals", LABEL)]}
    call = wrapped(shop, [extract("o")], ["report"], ["o"])
    call["inputs"]["report"]["columns"] = ["All"]
    for refused in (
        extract("out", columns=["All"]),
        extract("out", computed=[same]),
        extract("out", computed=[UPPER | {"name": "item"}], columns=["All"]),
        step("update_rows", table="report", assignments=[same]),
        step("append", source="report", columns=["All"], target="out"),
        step("unpivot", source="report", keep=["N"], columns=["S"], target="out"),
        step("window", source="report", sort=[{"column": "N"}], computed=filled, target="out"),
        step(
            "join", left="report", right="regions", kind="cross", left_columns=["All"], target="out"
        ),
        step(
            "join",
            left="regions",
            right="report",
            kind="cross",
            right_columns=["All"],
            target="out",
        ),
        step(
            "pivot",
            source="report",
            group_by=["N"],
            names_from="S",
            values_from="All",
            target="out",
        ),
        call,
    ):
        assert LOST in shop.fail(refused), refused
    assert TWICE in shop.fail(extract("out", computed=[kind], group_by=["kind"], aggregates=SUM))
    by_line = {"keys": [{"left": "line", "right": "line"}], "right_columns": ["All"]}
    shop.run(step("join", left="ledger", right="report", target="out", **by_line))
    shop.run(extract("out", columns=["All"], where=[where("line", "not_equals", LABEL)]))
    assert total(shop, "out") == "110"


def test_its_label_cannot_be_typed_over(shop, report):
    def rename(line):
        editing.edit_table(
            shop.user, shop.project, "report", [Change({"line": line}, {"line": "x"})]
        )

    with pytest.raises(Invalid, match="keeps the total row out of sums"):
        rename(LABEL)
    rename("Costs")
    assert total(shop, "report") == "110"


def test_a_total_column_is_known_when_it_is_turned_into_rows(shop, report):
    def unpivot(source, **more):
        fields = {"keep": ["line"], "values_to": "All", "target": f"long_{source}"} | more
        return step("unpivot", f"unpivot {source}", source=source, **fields)

    scaled = [{"name": "Both", "column": "All", "operation": "multiply", "value": 1}]
    turned = {"source": "report", "group_by": [], "names_from": "line", "values_from": "All"}
    shop.run(
        pivot("wide", total_row=None),
        extract("scaled", computed=scaled, columns=["line", "N", "S"]),
        query("select", "selected", "table report"),
        pivot("turned", **turned, total_row=None, total_column=None) | {"name": "turn"},
        *map(unpivot, ("report", "wide", "scaled", "selected")),
        unpivot("turned", keep=[]),
        extract("long_only", "long_report", where=[where("name", "equals", "All")]),
    )
    for name in ("report", "wide", "scaled", "selected", "turned", "only"):
        assert total(shop, f"long_{name}") == "110", name
    assert total(shop, "long_report", "?f.name=All") == "110"
    only = [where("name", "equals", "All")]
    for source, tests in (("long_wide", []), ("long_report", only)):
        assert "count them twice" in shop.fail(extract("o", source, where=tests, aggregates=SUM))


@pytest.mark.slow
def test_a_total_column_and_sql_are_followed_through_macros(shop, report):
    steps = [pivot("p"), query("a", "a", "table p"), query("b", "out", "table a")]
    long = step("unpivot", source="out", keep=["line"], values_to="All", target="long")
    shop.sql("insert into regions select n from generate_series(1, 30) n")
    shop.run(wrapped(shop, steps, ["ledger"], ["out"]), long)
    assert total(shop, "long") == "110"
    shop.run(pivot(total_row=None))
    each = fan_out(tag=["region"])
    each["inputs"]["sales"] = {"table": "report"}
    shop.put(total_macro(long | {"source": "sales", "target": "result"}))
    shop.run(each)
    assert total(shop, "results") == str(33 * 110)


@pytest.mark.parametrize("calling", [call, fan_out])
def test_an_input_may_drop_the_label_if_its_filter_leaves_the_total_row_out(shop, report, calling):
    shop.put(total_macro(extract("result", "sales", aggregates=SUM)))
    once = calling(table="out")
    once["inputs"]["sales"] = {"table": "report", "columns": ["All"], "filter": '"All" > 0'}
    assert "could no longer be told from them" in shop.fail(once)
    once["inputs"]["sales"]["filter"] = '"All" <> 110'
    shop.run(once)
    assert set(shop.rows("out")) == {(110,)}

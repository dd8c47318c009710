"""A roll-up's member is never added to one above it."""

import pytest

from tests.clients import words
from tests.fixtures import fan_out, query, script, total_macro
from tests.runs.parts import api, page
from tests.steps.builders import step, where

TREE = """create table tree (member, parent) as values ('World', null), ('Cold', 'World'),
    ('N', 'Cold'), ('E', 'Cold'), ('S', 'World')"""
LOAD = step("load_dimension", dimension="Geo", source="tree", member="member", parent="parent")
SUM = [{"name": "amount", "column": "amount"}]
UP = step("roll_up", source="sales", dimension="Geo", member="region", aggregates=SUM, target="up")
TWICE = "already holds the figures of"


def extract(target, source="up", **more):
    return step("extract", target, source=source, target=target, **more)


def totals(shop, table, asked=""):
    return api(shop, f"tables/{table}/totals/{asked}")


@pytest.fixture
def up(shop):
    shop.sql(TREE)
    shop.run(LOAD, UP)


def test_pages_and_the_api_total_only_members_that_do_not_overlap(shop, up):
    assert "“World” already holds the figures of “Cold”" in totals(shop, "up")["detail"]
    # Cold has members below it and S has none. The second filter keeps S and E, of two depths.
    for asked, amount in (("?f.depth=1", "42"), ("?f.amount=<10", "12")):
        assert totals(shop, "up", asked)["totals"]["amount"] == amount
    assert TWICE in words(page(shop, "table_rows", "up"))
    described = page(shop, "table_columns", "up")
    assert TWICE in words(described)
    assert described.context["summaries"][-1].total is None
    assert [one["column"] for one in api(shop, "comparison/?left=up&right=up")["totals"]] == [None]


def test_steps_add_up_only_members_that_do_not_overlap(shop, up):
    shop.sql("create table layout as select member as line from tree")
    keys = [{"left": "line", "right": "member"}]
    shop.run(
        extract("gap", where=[where("depth", "not_equals", 1)], columns=["member", "amount"]),
        query("select", "selected", "select member as place, amount from up"),
        step("join", left="layout", right="up", keys=keys, right_columns=["amount"], target="laid"),
        extract("by_depth", group_by=["depth"], aggregates=SUM),
        extract("top", aggregates=[SUM[0] | {"function": "maximum"}]),
    )
    assert (sorted(shop.rows("by_depth")), shop.rows("top")) == (
        [(0, 42), (1, 42), (2, 37)],
        [(42,)],
    )
    sheet = {"name": "S", "source": "up", "totals": ["amount"]}
    for refused in (
        *(extract("out", source, aggregates=SUM) for source in ("gap", "selected", "laid")),
        step("compare", left="up", right="sales", columns=["amount"], target="out"),
        step("export_workbook", path="a.xlsx", sheets=[sheet]),
    ):
        assert TWICE in shop.fail(refused), refused


@pytest.mark.slow
def test_the_roll_ups_of_several_calls_are_all_known_in_their_destination(shop, up):
    shop.put(total_macro(UP | {"target": "result"}))
    shop.run(fan_out(tag=["region"]))
    for region in "NES":
        assert TWICE in totals(shop, "results", f"?f.region=={region}")["detail"]
    assert totals(shop, "results", "?f.depth=0")["totals"]["amount"] == "42"


def test_a_roll_up_of_sums_reads_its_source_once(shop, up):
    counting = "create view counted as select * from sales where nextval('reads') > 0"
    shop.run(script("make", f"create sequence reads; {counting}"))
    shop.run(UP | {"source": "counted"})
    assert shop.select("select last_value from reads") == [(len(shop.rows("sales")),)]

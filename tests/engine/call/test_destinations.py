"""Rows that join those of a table."""

import pytest

from tests.fixtures import call, fan_out, query, total_macro
from tests.steps.builders import step, where
from tests.steps.reports import warnings_of


def tagged(*tag):
    return call() | {"outputs": {"result": {"table": "t", "mode": "replace_matching", "tag": tag}}}


@pytest.mark.parametrize(
    "adding",
    [
        step("append", source="regions", target="t"),
        step("append", source="regions", target="t", keys=["region"]),
        call() | {"outputs": {"result": {"table": "t", "mode": "append"}}},
        fan_out("t", "append"),
    ],
    ids=["append", "upsert", "call", "fan-out"],
)
def test_a_column_that_added_rows_leave_blank_is_pointed_out(shop, adding):
    shop.sql("create table t (id serial, region text, amount integer, total bigint default 0)")
    assert "“t” lack these columns, which are blank in them: amount." in warnings_of(
        shop.run(adding)
    )


def test_an_upsert_that_adds_no_row_may_give_some_columns_alone(shop):
    shop.sql("create table t as select *, 1 as amount from regions")
    assert not warnings_of(shop.run(step("append", source="regions", target="t", keys=["region"])))


def test_rows_from_a_narrower_tag_are_not_left_to_count_twice(shop):
    given = {"variables": {"year": 2026, "month": 1}}
    shop.run(tagged("year", "month"), **given)
    assert "blank in them: month" in warnings_of(shop.run(tagged("year"), **given))
    assert "without “month” in the tag" in shop.fail(tagged("year", "month"), **given)
    shop.run(tagged("year", "month"), variables={"year": 2027, "month": 1})
    blanks = step("delete_rows", table="t", where=[where("month", "is_blank")])
    shop.run(blanks, tagged("year", "month"), **given)
    no_month = {"year": 2026, "month": {"type": "integer", "value": None}}
    shop.run(tagged("year", "month"), variables=no_month)
    shop.run(tagged("year", "month"), **given)
    assert [row[2:] for row in shop.rows("t")] == [(2026, 1), (2026, None), (2027, 1)]


def test_an_array_serves_as_a_tag(shop):
    shop.sql("create table paths as select region, array[region, 'a,b'] as path from regions")
    shop.put(total_macro(query("sum", "result", "select sum(amount) from sales")))
    each = fan_out("t", "replace_matching", ["path"], driver={"table": "paths"})
    shop.run(each)
    shop.run(each)
    assert shop.rows("t") == [(30, ["N", "a,b"]), (5, ["S", "a,b"]), (7, ["E", "a,b"])]

"""What each operation of a formula gives, and how it refuses a row that does not fit."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from psycopg import sql

from macroportal.messages import Invalid
from tests.steps.builders import step, where
from workflows.definition.validation import validate
from workflows.steps.extract import Computed

ROW = """
    create table t as select -5 as n, 2.50 as price, 'Été-ÅB-12' as code, ' 42' as short,
        date '2024-01-31' as day, timestamp '2024-03-01 12:00' as moment, null::text as empty;
    insert into t default values"""
NEGATIVE = [where("n", "less_than", 0)]


def of(column, operation, **more):
    return {"column": column, "operation": operation, **more}


# A formula, its result, and that for a row of NULLs where it is not NULL.
CASES = [
    (of("n", "absolute"), 5),
    (of("price", "negate"), Decimal("-2.5")),
    (of("code", "lower"), "été-åb-12"),
    (of("code", "join_texts", other="n", separator=" / "), "Été-ÅB-12 / -5"),
    (of("empty", "join_texts", value="100%", separator="-"), "100%", "100%"),
    (of("code", "part", start=5, length=2), "ÅB"),
    (of("code", "part", start=-2), "12"),
    (of("code", "part", length=3), "Été"),
    (of("code", "replace", value="-", replacement="\\1"), "Été\\1ÅB\\112"),
    (of("code", "replace", value="-"), "ÉtéÅB12"),
    (of("code", "replace", other="empty"), "Été-ÅB-12"),
    (of("short", "pad", length=5), "00042"),
    (of("short", "pad", length=3, value="x"), "x42"),
    (of("code", "pad", length=3), "Été-ÅB-12"),
    (of("day", "add_days", other="n"), date(2024, 1, 26)),
    (of("day", "add_months", value=1), date(2024, 2, 29)),
    (of("moment", "add_days", value="-1"), datetime(2024, 2, 29, 12)),
    (of("moment", "month_end"), date(2024, 3, 31)),
    (of("day", "days_between", other="moment"), 30),
    (of("day", "days_between", value="2024-01-01"), -30),
    ({"when": NEGATIVE, "value": "credit", "otherwise": "debit"}, "credit", "debit"),
    ({"when": NEGATIVE, "value": 1, "otherwise": 0.5}, 1, Decimal("0.5")),
    ({"when": NEGATIVE, **of("n", "negate"), "otherwise": "0"}, 5, 0),
    ({"when": NEGATIVE, "value": "2026-01-01", "otherwise_column": "day"}, date(2026, 1, 1)),
    ({"when": NEGATIVE, "column": "empty", "otherwise": 7}, None, 7),
    ({"when": [where("n", "equals", 1)], **of("code", "as_number")}, None),
]


def extract(*formulas):
    computed = [{"name": f"x{place}", **formula} for place, formula in enumerate(formulas)]
    return step("extract", source="t", computed=computed, target="out")


def test_each_operation_gives_its_value_and_lets_blanks_through(shop):
    shop.sql(ROW)
    shop.run(extract(*(formula for formula, *_ in CASES)))
    filled, blank = (row[7:] for row in shop.select("table out order by n"))
    for place, (formula, *expected) in enumerate(CASES):
        assert [filled[place], blank[place]] == [*expected, None][:2], formula


def test_a_row_that_fails_the_tests_keeps_its_value(shop):
    north, south = ([where("region", "equals", region)] for region in "NS")
    cases = [
        {"value": "other"},
        {"when": north, "value": "north"},
        {"when": south, "value": "south"},
    ]
    changes = [
        {"name": "amount", "when": north, **of("amount", "negate")},
        {"name": "region", "when": south, "blank": True},
    ]
    shop.run(
        step("extract", source="sales", computed=[{"name": "x", **c} for c in cases], target="out"),
        step("update_rows", table="out", assignments=changes),
    )
    assert set(shop.rows("out")) == {
        *(("N", -10, "north"), ("N", -20, "north"), (None, 5, "south"), ("E", 7, "other"))
    }


def texts(shop, cells):
    rows = ", ".join(f"({place}, {sql.quote(cell)})" for place, cell in enumerate(cells))
    shop.sql(f"drop table if exists t; create table t (line, cell) as values {rows}")


def converted(shop, cells, **formula):
    texts(shop, cells)
    shop.run(extract({"column": "cell", **formula}))
    return [value for (value,) in shop.select("select x0 from out order by line")]


def test_numbers_are_read_in_the_stated_convention(shop):
    for mark, cells in {
        None: ["-1234.5", " (1 234.50) ", "1'234.5-", "\u22121234.5"],
        ".": ["-1,234.5", "(1234.5)"],
        ",": ["-1234,5", "-1.234,5", "1\u202f234,5-"],
    }.items():
        found = converted(shop, [*cells, "+7", " "], operation="as_number", decimal=mark)
        assert found == [*[Decimal("-1234.5")] * len(cells), 7, None]


@pytest.mark.slow
def test_every_day_is_read_in_each_order(shop):
    days = [date(2023, 12, 1) + timedelta(n) for n in range(460)]
    for order, patterns in {
        None: ["%Y-%m-%d", "%Y%m%d", "%Y/%-m/%-d"],
        "dmy": ["%d/%m/%Y", " %-d.%-m.%Y", "%d%m%Y", "%Y-%m-%d"],
        "mdy": ["%m/%d/%Y"],
    }.items():
        cells = [day.strftime(pattern) for pattern in patterns for day in days]
        found = converted(shop, [*cells, ""], operation="as_date", date_order=order)
        assert found == [*days * len(patterns), None]


def test_text_that_does_not_fit_is_refused_with_its_row(shop):
    for formula, cells in (
        (
            of("cell", "as_number"),
            ["1,234", "NaN", "1e3", "-", "-.", ".", "--1", "1.2.3", "1-2", "12 34", '"%s": é'],
        ),
        (of("cell", "as_number", decimal=","), ["1.5", "0.123", ","]),
        (of("cell", "as_date"), ["2026-02-29", "2026-04-31", "01/02/2026", "0000-01-01"]),
        (
            of("cell", "as_date", date_order="dmy"),
            ["01/02/26", "01/13/2026", "31022026", "29/02/2026"],
        ),
    ):
        for cell in cells:
            texts(shop, ["", cell])
            said = shop.fail(extract(formula))
            assert f"“{cell}” in the column “cell”" in said
            assert f"(line = 1, cell = {cell})" in said


def test_half_a_day_is_not_rounded(shop):
    shop.sql(ROW)
    assert "“price” is not a whole number" in shop.fail(
        extract(of("day", "add_days", other="price"))
    )


@pytest.mark.parametrize(
    "formula",
    [
        of("a", "pad"),
        of("a", "part"),
        of("a", "part", start=0),
        of("a", "trim", length=2),
        of("a", "replace"),
        {"value": 1, "otherwise": 2},
        {"value": 1, "when": NEGATIVE, "otherwise": 2, "otherwise_column": "a"},
    ],
)
def test_fields_that_do_not_go_together_are_refused(formula):
    with pytest.raises(Invalid):
        validate(Computed, {"name": "x", **formula})

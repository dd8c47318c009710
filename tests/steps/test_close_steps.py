"""What Window, the join on a date, Allocate and Compare refuse, and what they report."""

from datetime import date

import pytest

from macroportal.messages import Invalid
from tests.steps.builders import step
from tests.steps.reports import notes_of, warnings_of

TABLES = """
    create table balances (currency, month, amount) as values
        ('USD', date '2026-01-01', 10.00), ('USD', '2026-01-31', 20.00),
        ('GBP', '2026-02-01', 5.00);
    create table rates (currency, since, rate) as values
        ('USD', date '2025-01-01', 1), ('USD', '2025-01-01', 2), ('USD', '2026-01-01', 3)"""
CURRENCY = [{"left": "currency", "right": "currency"}]


def window(function, sort="currency", **more):
    computed = [{"name": "x", "function": function, "column": "amount", **more}]
    fields = {"group_by": ["currency"], "sort": [{"column": sort}], "computed": computed}
    return step("window", source="balances", target="out", **fields)


def translate(**more):
    fields = {"keys": CURRENCY, "as_of": {"left": "month", "right": "since"}, "target": "out"}
    return step("join", left="balances", right="rates", **fields | more)


def allocate(**more):
    fields = {"amount": "amount", "weight": "rate", "keys": CURRENCY, "target": "out"}
    return step("allocate", source="balances", drivers="rates", **fields | more)


def compare(**more):
    return step("compare", **{"left": "balances", "right": "other", "target": "out"} | more)


def test_a_value_is_never_taken_from_one_of_several_tied_rows(shop):
    shop.sql(TABLES)
    for function in ("previous", "next", "fill_down"):
        for top in (None, 1):
            assert "Several rows have (currency = USD)" in shop.fail(
                window(function) | {"top": top}
            )
    by_month = window("previous", "month", period="month")
    assert "in the month of (currency = USD, month = 2026-01-31)" in shop.fail(by_month)
    assert "not dates" in shop.fail(window("next", "amount", period="month"))


def test_a_window_never_reads_the_column_that_it_has_just_replaced(shop):
    shop.sql(TABLES)
    filled = window("fill_down", "month", name="amount")
    summed = window("running_sum")["computed"]
    with pytest.raises(Invalid, match="“amount” is computed by this same step"):
        shop.attempt(filled | {"computed": filled["computed"] + summed})
    shop.run(filled | {"computed": summed + filled["computed"]})
    assert [row[-1] for row in shop.rows("out")] == [5, 10, 30]


def test_a_period_is_read_as_the_first_day_of_its_month(shop):
    shop.sql("create table t (period) as values ('2026-01'), (' 2026/02 '), ('12/2025')")
    computed = [{"name": "period", "column": "period", "operation": "as_date"}]
    convert = step("extract", source="t", computed=computed, target="out")
    shop.run(convert)
    assert shop.rows("out") == [(date(2025, 12, 1),), (date(2026, 1, 1),), (date(2026, 2, 1),)]
    shop.sql("insert into t values ('2026-13')")
    assert "“2026-13” in the column “period” is not a date" in shop.fail(convert)


def test_a_missing_rate_fails_and_so_do_two_rates_in_force(shop):
    shop.sql(TABLES)
    assert "in force: 1, such as (currency = GBP, month = 2026-02-01)" in shop.fail(translate())
    assert warnings_of(shop.run(translate(on_unmatched="allow"))) == ""
    shop.sql("delete from rates where rate = 3")
    said = shop.fail(translate(on_unmatched="allow"))
    assert "from the same date: (currency = USD, since = 2025-01-01)" in said
    assert "no match: 1 of" in shop.fail(translate(as_of=None, on_unmatched="fail"))


def test_a_blank_rate_in_force_counts_as_a_missing_one(shop):
    shop.sql(
        f"""{TABLES}; delete from rates where rate = 1; alter table rates add note text;
        insert into rates values ('GBP', '2025-01-01', null), ('GBP', '2026-01-01', 4)"""
    )
    assert warnings_of(shop.run(translate())) == ""
    shop.sql("update rates set rate = null where rate = 3")
    said = "has a blank: 2, such as (currency = USD, since = 2026-01-01, rate = NULL)"
    assert said in shop.fail(translate())
    assert said in warnings_of(shop.run(translate(on_unmatched="warn")))
    shop.run(translate(on_unmatched="allow"), translate(name="dates", right_columns=["since"]))
    shop.sql("alter table rates alter rate type text using ''")
    assert "has a blank: 3," in shop.fail(translate())


def test_a_date_stands_for_its_whole_day_beside_times(shop):
    shop.sql(TABLES)
    shop.sql("alter table rates alter since type timestamp using since + interval '23 hours'")
    shop.run(translate(kind="inner", on_unmatched="allow", right_columns=["rate"]))
    assert [row[-1] for row in shop.rows("out")] == [3, 3]


def test_an_allocation_refuses_what_would_not_add_up(shop):
    shop.sql(TABLES)
    assert "no weight in “rates”: 1, such as (currency = GBP" in shop.fail(allocate())
    assert "Two columns would be called “rate”" in shop.fail(allocate(share_to="rate"))
    shop.sql("update balances set amount = 0.125 where amount = 10")
    assert "0.125 cannot be split into parts with 2" in shop.fail(allocate(unallocated="rest"))
    shop.sql("update rates set rate = -1 where rate = 1")
    assert "is negative" in shop.fail(allocate(unallocated="rest", decimals=3))
    assert not {"out", "rest"} & shop.tables()


def test_a_second_allocation_says_which_field_to_change(shop):
    shop.sql(TABLES)
    shop.run(allocate(unallocated="rest"))
    again = allocate(target="second") | {"source": "out", "amount": "allocated"}
    assert "“share”. Change “Column for the share” (share_to)" in shop.fail(again)
    again |= {"share_to": "share_2", "allocated_to": "allocated_2"}
    shop.run(again)
    assert shop.select("select sum(allocated_2) from second") == [(30,)]
    assert "“since_driver”. Change “Suffix”" in shop.fail(again | {"source": "second"})


def test_either_table_of_an_allocation_may_replace_its_source(shop):
    for parts, rest in (("balances", "rest"), ("out", "balances")):
        shop.sql(f"drop table if exists balances, rates; {TABLES}")
        run = shop.run(allocate(target=parts, unallocated=rest))
        assert shop.select(f"select sum(allocated)::text, count(*) from {parts}") == [("30.00", 6)]
        assert [row[0] for row in shop.rows(rest)] == ["GBP"]
        assert f"which are in “{rest}”: 1." in notes_of(run)


def test_a_comparison_warns_or_fails_and_says_what_it_left_out(shop):
    shop.sql(TABLES + "; create table other as select month, amount + 0.01 as amount from balances")
    said = warnings_of(shop.run(compare(keys=["month"])))
    assert "not compared: currency." in said
    assert "Rows that differ between “balances” and “other”: 3." in said
    assert list(shop.columns("out")) == [
        *("month", "finding", "amount_left", "amount_right", "amount_difference")
    ]
    assert "agree" in notes_of(shop.run(compare(keys=["month"], tolerance=0.01, severity="fail")))
    run = shop.attempt(compare(tolerance=0.01, severity="fail"))
    assert run.state == "failed"
    assert "0.03" in str(run.steps.get().detail["sample"])
    repeated = compare(right="balances", keys=["currency"])
    assert "Several rows have the key currency = USD" in shop.fail(repeated)


@pytest.mark.slow
def test_amounts_under_two_names_are_not_said_to_agree(shop):
    shop.sql(
        """create table balances as select 4000 as account, 10 as amount;
        create table other as select 4000 as account, 99 as "Amount" """
    )
    for keys in (["account"], []):
        assert "amount in “balances”, and Amount in “other”" in shop.fail(compare(keys=keys))


def test_these_steps_are_passed_over_until_a_source_changes(shop):
    shop.sql(TABLES)
    shop.run(
        window("running_sum", "month") | {"target": "a"},
        translate(on_unmatched="allow", target="b"),
        allocate(target="c", unallocated="rest"),
        compare(right="a", keys=["month"], columns=["amount"], target="d"),
    )
    for change, redone in (
        ("select", set()),
        ("update rates set rate = 4 where rate = 3", {"join", "allocate"}),
        ("drop table rest", {"allocate"}),
    ):
        shop.sql(change)
        run = shop.start("main", changed_only=True)
        assert {
            record.name for record in run.steps.all() if not record.detail.get("reused")
        } == redone

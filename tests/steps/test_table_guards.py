"""Where a table step could give a wrong figure, it refuses or says so."""

from decimal import Decimal

import pytest

from macroportal.messages import Invalid
from macroportal.warehouse.tables import workspace
from tests.fixtures import query
from tests.steps.builders import step, where, wrapped
from tests.steps.reports import notes_of, warnings_of

KEYS = [{"left": "region", "right": "region"}]


def join(**fields):
    return step("join", left="sales", right="regions", keys=KEYS, target="out") | fields


def pivot(**fields):
    return step("pivot", source="sales", names_from="region", values_from="amount", **fields)


def update(name, **assignment):
    return step("update_rows", table="t", assignments=[{"name": name, **assignment}])


def test_a_join_counts_unmatched_rows_on_each_side(shop):
    shop.sql("delete from regions where region = 'N'; insert into regions values ('W')")
    run = shop.run(join(kind="inner", target="sales"))
    assert warnings_of(run) == "Rows with no match: 2 of “sales”, 1 of “regions”."
    assert shop.rows("sales") == [("E", 7), ("S", 5)]


@pytest.mark.parametrize("large_bytes", [0, workspace.LARGE_BYTES])
def test_a_join_counts_alike_whatever_the_size_of_the_right_table(shop, monkeypatch, large_bytes):
    monkeypatch.setattr(workspace, "LARGE_BYTES", large_bytes)
    shop.sql(
        """insert into sales values ('X', 1), ('X', 2), (null, 3), (null, 4);
        insert into regions values ('N'), ('W'), ('W'), (null)"""
    )
    for blanks_match, lefts, rights, rows in ((False, 4, 3, 6), (True, 2, 2, 8)):
        said = warnings_of(shop.run(join(kind="inner", null_keys_match=blanks_match)))
        assert f"no match: {lefts} of “sales”, {rights} of “regions”" in said
        assert f"gave {rows} instead of {rows - 2}" in said


@pytest.mark.parametrize(("kind", "rows"), [("inner", 3), ("left", 4), ("full", 5)])
def test_a_join_says_when_it_multiplied_rows_though_it_dropped_others(shop, kind, rows):
    shop.sql("delete from regions where region = 'E'; insert into regions values ('S'), ('W')")
    assert f"gave {rows + 1} instead of {rows}" in warnings_of(shop.run(join(kind=kind)))
    assert "multiplied" in shop.fail(join(kind=kind, on_multiplied="fail", target="other"))
    assert "other" not in shop.tables()


def test_a_clean_join_warns_of_nothing(shop):
    run = shop.run(join())
    assert (warnings_of(run), notes_of(run)) == (
        "",
        "Rows with no match: 0 of “sales”, 0 of “regions”.",
    )


def test_a_join_loses_no_column_and_no_key(shop):
    shop.sql("create table t as select 'W' as code, 1 as amount, 2 as amount_right")
    other = {"right": "t", "kind": "full", "keys": [{"left": "region", "right": "code"}]}
    assert "“amount_right”" in shop.fail(join(**other))
    shop.run(join(**other, right_columns=["amount"]))
    assert ("W", None, 1) in shop.rows("out")


def test_keys_of_different_kinds_are_refused_by_name(shop):
    assert "“amount” is integer" in shop.fail(join(keys=[{"left": "amount", "right": "region"}]))


def test_a_union_warns_of_missing_columns_and_refuses_clashing_types(shop):
    run = shop.run(step("union", sources=["sales", "regions"], target="out"))
    assert "“regions” lacks these columns, which are blank in its rows: amount" in warnings_of(run)
    shop.sql("create table t as select 'x' as amount")
    assert "“amount”" in shop.fail(step("union", sources=["sales", "t"], target="out"))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("values ('é' || repeat('x', 62), 1)", "63 bytes"),
        ("values (null, 1), ('(blank)', 2)", "“(blank)”"),
        ("select n::text, n from generate_series(1, 500) n", "more than 500 values"),
    ],
)
def test_a_pivot_refuses_headings_that_it_cannot_keep_apart(shop, rows, said):
    shop.sql(f"insert into sales {rows}")
    assert said in shop.fail(pivot(function="sum", target="out"))


def test_a_pivot_needs_a_function_for_duplicates(shop):
    assert "(region = N)" in shop.fail(pivot(target="out"))
    shop.sql("delete from sales where amount = 10")
    shop.run(pivot(target="out"))
    assert shop.rows("out") == [(7, 20, 5)]


def test_an_upsert_refuses_repeated_keys_on_either_side(shop):
    upsert = step("append", source="sales", target="regions", keys=["region"])
    assert "source have the key (region = N)" in shop.fail(upsert)
    assert list(shop.columns("regions")) == ["region"]
    assert "“sales” have the key (region = N)" in shop.fail(
        upsert | {"source": "regions", "target": "sales"}
    )


def test_an_upsert_done_twice_adds_nothing(shop):
    shop.sql("insert into regions values (null)")
    upsert = step("append", source="regions", target="known", keys=["region"])
    shop.run(upsert, upsert | {"name": "again"})
    assert shop.rows("known") == shop.rows("regions")


def test_an_update_widens_a_column_only_to_keep_a_value_whole(shop):
    shop.sql("create table t as select 1 as n, 'ab'::varchar(2) as code, 1::numeric(4, 1) as d")
    shop.run(
        update("n", expression="2.0"),
        update("code", value="cd") | {"name": "code"},
        update("d", value="2.5") | {"name": "d"},
    )
    assert list(shop.columns("t").values()) == ["integer", "character varying(2)", "numeric(4,1)"]
    shop.run(
        update("n", value=2.7),
        update("code", value="cde") | {"name": "code"},
        update("d", expression="0.1::float8 + 0.2") | {"name": "d"},
    )
    assert shop.rows("t") == [(Decimal("2.7"), "cde", Decimal("0.30000000000000004"))]


def test_a_value_that_does_not_fit_its_column_is_refused_not_guessed(shop):
    shop.sql("create table t as select date '2026-01-02' as day, 1 as n")
    assert "Column “day”" in shop.fail(update("day", value="01/02/2026"))
    assert "“n”" in shop.fail(update("n", expression="'x' || n"))
    assert "Column “day”" in shop.fail(
        step("delete_rows", table="t", where=[where("day", "equals", "01/02/2026")])
    )


@pytest.mark.parametrize(
    "wrong",
    [
        step("delete_rows", table="sales"),
        step("delete_rows", table="sales", where=[where("amount", "equals")]),
        step("join", left="a", right="b", target="c"),
        step("extract", source="a", target="b", aggregates=[{"name": "total"}]),
        step("extract", source="a", target="b", computed=[{"name": "x"}]),
        step("update_rows", table="a", assignments=[{"name": "x", "blank": True, "value": 1}]),
        step("load_dimension", dimension="a:b", source="a", levels=["x"]),
        step("load_dimension", dimension="a", source="a", member="x"),
        step("check"),
    ],
)
def test_a_step_that_is_half_filled_in_cannot_be_saved(shop, wrong):
    with pytest.raises(Invalid):
        shop.put({"name": "main", "steps": [wrong]})


@pytest.mark.parametrize(
    "change",
    [
        step("delete_rows", table="sales", all_rows=True),
        step("update_rows", table="sales", assignments=[{"name": "amount", "value": 0.5}]),
        step("append", source="sales", target="sales"),
        step("drop_table", table="sales"),
    ],
)
def test_a_macro_changes_its_own_copy_of_an_input(shop, change):
    before = shop.rows("sales")
    call = wrapped(shop, [change], ["sales"])
    each = call | {"name": "each", "type": "macro_concurrent", "driver": {"table": "regions"}}
    shop.run(call, each)
    assert shop.rows("sales") == before


def test_checks_and_variables_need_no_sql(shop):
    north = [where("region", "equals", "N")]
    shop.run(
        step(
            "set_variable",
            variable="x",
            source="sales",
            function="sum",
            column="amount",
            where=north,
        ),
        step("check", source="sales", where=north, expect="some_rows"),
        query("keep", "out", "select {x}"),
    )
    assert shop.rows("out") == [(30,)]
    twice = step("check", source="sales", duplicates_of=["region"], message="Twice")
    assert "Twice. Offending rows: 2, such as (region = N" in shop.fail(twice)
    assert "Twice" in warnings_of(shop.run(twice | {"severity": "warn"}))
    assert "No row was found" in shop.fail(
        step("check", source="sales", where=[where("amount", "is_blank")], expect="some_rows")
    )


def test_a_check_can_describe_the_right_rows_in_place_of_the_wrong_ones(shop):
    shop.sql("create table t as select 0 as gap")
    tied = step("check", source="t", where=[where("gap", "at_most", 0)], expect="all_rows")
    shop.run(tied)
    shop.sql("insert into t values (25), (null)")
    assert "Offending rows: 2, such as (gap = 25)" in shop.fail(tied)


def test_figures_that_are_held_as_text_do_not_pass_for_numbers(shop):
    shop.sql("create table t as select '9' as amount")
    extract = step("extract", source="t", target="out")
    run = shop.run(extract | {"where": [where("amount", "greater_than", 10)]})
    assert "“amount” holds text" in warnings_of(run)
    total = [{"name": "total", "column": "amount"}]
    assert "“amount” holds string, not numbers" in shop.fail(extract | {"aggregates": total})


BOOKINGS = """create table t as select n, at::{type} from (values (1, '2026-01-30 23:00'),
    (2, '2026-01-31 00:00'), (3, '2026-01-31 12:00'), (4, '2026-02-01 00:00')) given (n, at)"""
DAYS = [
    (where("at", "at_most", "2026-01-31"), [1, 2, 3]),
    (where("at", "greater_than", "2026-01-31"), [4]),
    (where("at", "equals", {"type": "date", "value": "2026-01-31"}), [2, 3]),
    (where("at", "not_equals", "2026-01-31"), [1, 4]),
    (where("at", "less_than", "2026-01-31 12:00"), [1, 2]),
    (where("at", "one_of", values=["2026-01-30", "2026-01-31 12:00"]), [1, 3]),
]


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_against_a_column_with_times_a_date_stands_for_its_whole_day(shop, kind):
    def extract(test):
        return step("extract", source="t", where=[test], columns=["n"], target="out")

    shop.sql(BOOKINGS.format(type=kind))
    for test, expected in DAYS:
        shop.run(extract(test))
        assert [n for (n,) in shop.rows("out")] == expected, test
    assert "is not a date" in shop.fail(extract(where("at", "at_most", "26/01/31")))


def test_tabs_and_no_break_spaces_are_spaces(shop):
    shop.sql("insert into sales values (E'N\\u00a0', 1), (E'\\tN', 2), (E'\\u00a0', 3)")
    trim = [{"name": "region", "column": "region", "operation": "trim"}]
    totals = {"group_by": ["region"], "aggregates": [{"name": "total", "column": "amount"}]}
    filled = [where("region", "is_not_blank")]
    shop.run(step("extract", source="sales", where=filled, computed=trim, target="out", **totals))
    assert shop.rows("out") == [("E", 7), ("N", 33), ("S", 5)]


def test_a_column_that_a_file_left_empty_counts_as_blank_numbers(shop):
    shop.sql("alter table sales add credit text")
    net = [{"name": "net", "column": "amount", "operation": "subtract", "other": "credit"}]
    totals = [{"name": "net", "column": "net"}, {"name": "credit", "column": "credit"}]
    shop.run(step("extract", source="sales", computed=net, aggregates=totals, target="out"))
    assert shop.rows("out") == [(42, None)]


def test_an_update_widens_a_column_that_its_value_would_overflow(shop):
    shop.sql("create table t as select 900.10::numeric(5, 2) as price")
    shop.run(update("price", column="price", operation="multiply", value=1.2))
    assert shop.rows("t") == [(Decimal("1080.12"),)]


def test_an_upsert_adds_no_row_whose_update_a_trigger_has_passed_over(shop):
    shop.sql(
        """create table w as select 'N' as region, 1 as amount; create table new as table w;
        create trigger t before update on w for each row
            execute function suppress_redundant_updates_trigger()"""
    )
    shop.run(step("append", source="new", target="w", keys=["region"]))
    assert shop.rows("w") == [("N", 1)]

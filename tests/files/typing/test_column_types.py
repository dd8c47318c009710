from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.files.cells.numbers import read_number


def column(*cells):
    return "key;v\n" + "".join(f"k;{cell}\n" for cell in cells)


def test_codes_stay_text(load):
    for cells in (["00123", "0123", "123"], ["1E5", "2"], ["+33612345678"], ["Yes", "No"]):
        assert load(column(*cells)).column("v") == cells


def test_each_type_is_detected_exactly(load):
    cases = [
        (["9223372036854775807", ""], "int8", [2**63 - 1, None]),
        (["9223372036854775808"], "numeric", [2**63]),
        (["0.12345678901234567890123"], "numeric", [Decimal("0.12345678901234567890123")]),
        (["1.5E-07", " 2 "], "numeric", [Decimal("0.00000015"), 2]),
        (["12,5 %"], "numeric", [Decimal("0.125")]),
        (["1.234.567", "1.234"], "int8", [1234567, 1234]),
        (["0.123", "1.234"], "numeric", [Decimal("0.123"), Decimal("1.234")]),
        (["TRUE", "faux"], "bool", [True, False]),
        (["2025-01-02 00:00:00"], "date", [date(2025, 1, 2)]),
        (["1/13/2025 12:30 AM"], "timestamp", [datetime(2025, 1, 13, 0, 30)]),
        (["2025-01-02T10:00:00+01:00"], "timestamptz", [datetime(2025, 1, 2, 9, tzinfo=UTC)]),
        (["9:05"], "time", [time(9, 5)]),
        (["1234-56-78"], "text", ["1234-56-78"]),
    ]
    for cells, sql_type, values in cases:
        table = load(column(*cells))
        assert (table.types["v"], table.column("v")) == (sql_type, values)


def test_types_come_from_all_rows(load):
    assert load(column(*["1"] * 50_000, "2.5")).column("v")[-1] == Decimal("2.5")
    assert load(column(*["1"] * 50_000, "007")).column("v")[-1] == "007"


def test_an_ambiguous_number_is_asked(load, refusal):
    message = refusal(column("1.234", "12"))
    assert "column “v”" in message
    assert "(decimal)" in message
    assert load(column("1.234"), decimal=",").column("v") == [1234]
    assert load(column("1.234"), thousands=".").column("v") == [1234]
    assert load(column("1.234"), thousands="").column("v") == [Decimal("1.234")]


def test_ambiguous_dates_are_asked(load, refusal):
    message = refusal(column("01/02/2025", "03/04/2025"))
    assert "column “v”" in message
    assert "(date_order)" in message
    assert "(date_order)" in refusal(column("13/02/24"))
    assert load(column("01/02/24"), date_order="mdy").column("v") == [date(2024, 1, 2)]


def test_numbers_that_could_all_be_dates_are_pointed_out(load):
    headless = "DEBIT,20121231,-1.45\nDEBIT,20130102,-2.00\n"
    assert "“column_2” was read as numbers" in load(headless, no_header=True).warnings
    typed = load(headless, no_header=True, types={"column_2": "date"})
    assert (typed.rows[0][1], typed.warnings) == (date(2012, 12, 31), "")
    assert "“2102” on line 2" in load("Belegdatum;v\n2102;1\n103;2\n").warnings
    assert load("Belegdatum;v\n2102;1\n0103;2\n").column("Belegdatum") == ["2102", "0103"]
    for cells in (
        "v 20121231 20040000",
        "invoice_no 20121231",
        "day 1 31",
        "month 202501",
        "v 2102",
    ):
        assert load("\n".join(cells.split())).warnings == ""


def test_other_columns_settle_an_ambiguity_with_a_note(load):
    table = load("a;b;c;d\n1,5;1.234;13/01/2025;01/02/2025\n")
    assert table.rows == [(Decimal("1.5"), 1234, date(2025, 1, 13), date(2025, 2, 1))]
    assert "“b”" in table.notes
    assert "“d”" in table.notes


def test_an_impossible_date_is_reported_with_its_line(refusal):
    content = column("03/04/2025", "13/04/2025", "31/02/2025")
    for options in ({}, {"types": {"v": "date"}}, {"date_order": "dmy"}):
        assert "Line 4, column “v”: “31/02/2025”" in refusal(content, **options)


def test_a_stray_value_among_numbers_is_reported_with_its_line(load, refusal):
    content = 'key;v\n"two\nlines";1\n\n' + "k;2\n" * 40_000 + "k;1O\n"
    assert "Line 40005, column “v”: “1O”" in refusal(content)
    assert load(content, types={"v": "string"}).column("v")[-1] == "1O"


def test_placeholders_never_turn_numbers_into_text(load, refusal):
    content = column("1", "N/A", "N/A")
    assert "Line 3" in refusal(content)
    assert load(content, missing=["N/A"]).column("v") == [1, None, None]


def test_a_column_with_two_conventions_is_refused(refusal):
    assert "Line 4" in refusal(column("1,5", "2,5", "3.5"))
    assert "Line 4" in refusal(column("13/01/2025", "14/01/2025", "01/15/2025"))
    assert "same unit" in refusal(column("$5", "€6"))
    assert "time zone" in refusal(column("2025-01-02 10:00Z", "2025-01-02 10:00"))


def test_a_chosen_type_is_never_met_by_rounding(load, refusal):
    assert "Line 3" in refusal(column("2.0", "2.7"), types={"v": "integer"})
    assert "Line 2" in refusal(column("maybe"), types={"v": "boolean"})
    assert "“w”" in refusal(column("1"), types={"w": "integer"})
    assert load(column("2.0", "007"), types={"v": "integer"}).column("v") == [2, 7]
    assert load(column("Oui", "0"), types={"v": "boolean"}).column("v") == [True, False]
    assert load(column("20250131"), types={"v": "date"}).column("v") == [date(2025, 1, 31)]


@given(
    st.decimals(min_value=-(10**20), max_value=10**20, places=3),
    st.sampled_from([(",", "."), (".", ","), ("\u202f", ","), ("'", "."), ("", ",")]),
)
def test_a_formatted_number_reads_back(number, marks):
    text = f"{number:,f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert Decimal(read_number(text, marks[1])[0]) == number


def test_the_dash_of_the_accounting_format_is_zero(load, refusal):
    dollars = load(column(" $1,234.50 ", " $-   ", " $(5.00)", " $ -   "))
    assert dollars.column("v") == [Decimal("1234.50"), 0, -5, 0]
    assert load(column("12,50 €", " -   € ", "–\u00a0€")).column("v") == [Decimal("12.50"), 0, 0]
    assert "(missing)" in refusal(column("1", "-", "-"))
    assert load(column("$", "EUR-USD", "$-x")).types["v"] == "text"


@pytest.mark.parametrize("name", ["acct", "Period", "N° de compte", "account_code", "AccountNo"])
def test_two_codes_that_would_become_one_number_are_asked_about(load, refusal, name):
    content = f"{name},v\n4010.1,1\n4010.2,2\n4010.10,4\n"
    assert f"Line 4, column “{name}”: “4010.10” and “4010.1”" in refusal(content)
    assert load(content, types={name: "string"}).column(name) == ["4010.1", "4010.2", "4010.10"]
    assert load(content, types={name: "decimal"}).types[name] == "numeric"


@pytest.mark.parametrize(
    "cells",
    [
        "amount 12.5 12.50",
        "account_balance 12.5 12.50",
        "current_period 12.5 12.50",
        "period 12.5 12.50 -3",
        "account 4010.1 4010.20 4010.1",
        "account 4010 4010.0",
    ],
)
def test_amounts_with_uneven_decimals_and_codes_that_stay_apart_are_numbers(load, cells):
    assert list(load("\n".join(cells.split())).types.values()) == ["numeric"]


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("codes", ["Konto 4.1 4.2", "Konto 4.10 4.20", "Zeile 4.1 4.2"])
def test_the_points_of_codes_do_not_decide_the_mark_of_amounts(load, refusal, delimiter, codes):
    rows = zip(codes.split(), ["Betrag", "1.234", "12.500"], strict=True)
    content = "\n".join(map(delimiter.join, rows))
    assert "column “Betrag”: the mark in “1.234”" in refusal(content)
    table = load(content, decimal=",", types={codes.split()[0]: "string"})
    assert table.column("Betrag") == [1234, 12500]


@pytest.mark.parametrize(
    "content", ["a,b\n4.1,1.234", "a;b\n-4.1;1.234", "a;b\n1'200.50;1.234", "a\tb\n12.50\t1.234"]
)
def test_the_points_of_amounts_decide_the_mark_of_other_columns(load, content):
    assert load(content).column("b") == [Decimal("1.234")]

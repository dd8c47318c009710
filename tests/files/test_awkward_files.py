"""Files as banks and accounting programs write them."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("awkward")


def awkward(number):
    return next(FOLDER.glob(f"{number:02}-*")).read_bytes()


@pytest.mark.parametrize(
    ("number", "options", "rows", "sums"),
    [
        (1, {}, 2, {"Betrag": "-30.75"}),
        (2, {"quotes": "plain"}, 3, {"Debit": "30.75", "Credit": "30.75"}),
        (4, {}, 2, {"Umsatz": "30.75"}),
        (6, {}, 2, {"Debit": "101.50", "Credit": "101.50"}),
        (7, {}, 2, {"Amount": "1130.00"}),
        (9, {}, 4, {"Amount": "964.50"}),
        (11, {}, 2, {"amount": "30.75"}),
        (12, {}, 3, {"Amount": "35.75", "column_5": "6.00"}),
    ],
)
def test_the_figures_are_right(load, number, options, rows, sums):
    table = load(awkward(number), **options)
    assert len(table.rows) == rows
    assert {name: sum(table.column(name)) for name in sums} == {
        name: Decimal(total) for name, total in sums.items()
    }


REFUSED = {
    "a quote in a label": (awkward(2), "Line 3 has a quoted cell", "(quotes)"),
    "a separator in a label": (awkward(3), "Line 2 has 7 cells", "(uneven_rows)"),
    "the same in most rows": ("a|b|c\nx|y|z|1\nx|y|z|2\nx|y|3\n", "Line 2 has 4", "(uneven_rows)"),
    "two stray quotes": ('a|b|c\nx|"Le Relais|1\ny|pipe 5"|2\n', "quote on line 2", "(quotes)"),
    "a broken line": ("a;b;c\n" + "x;Rent;1\n" * 3 + "y;Rent\nMarch;2\n", "Line 5 has 2", "quotes"),
    "a lost cell": ("a;b;c\n" + "x;1;2\n" * 3 + "y;2\n", "Line 5 has 2", "(uneven_rows)"),
    "a late long row": ("a;b\n" + "x;1\n" * 30_000 + "y;2;3\n", "Line 30002 has 3", "quotes"),
    "an amount cut in the middle": ("a,b,c\nx,1,234.50,n\ny,2,000.00,m\n", "“1,234.50”", "quotes"),
    "decimal commas among commas": ("a,b\nx,10,50\ny,20,25\n", "“10,50”", "quotes"),
    "codes under any name": ("k,v\n4010.1,1\n4010.10,2\n", "“4010.10” and “4010.1”", "(types)"),
    "sort codes": ("Bank,v\n20-11-45,1\n30-09-34,2\n", "“20-11-45” may be a code", "(types)"),
    "zeros for no date": ("Date;v\n20250113;1\n20250114;1\n00000000;2\n", "Line 4", "(missing)"),
    "a compact date that is none": ("Date;v\n20250113;1\n20250231;2\n", "Line 3", "not a date"),
    "a date grouped as a number": ("Date;v\n20 250 113;1\n", "Line 2", "not a date"),
    "a title like the header": ("Report,Sales\nregion,v\nN,1\n", "1 or on line 2", "(header_row)"),
    "one row and no header": ("27 Feb 2018,Shop,7.80\n", "Line 1 looks like", "(no_header)"),
    "an amount as a name": ("Shop,- $21.59,\nFee,,1\n", "Line 1 looks like", "(no_header)"),
    "a disclaimer": ("Date,v\n2025-01-13,1\n\nAll rights reserved\n", "from line 4", "(totals)"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_a_way_out(refusal, name):
    content, cause, way_out = REFUSED[name]
    message = refusal(content)
    assert cause in message
    assert way_out in message


def test_nested_totals_are_skipped_and_the_results_named(load, refusal):
    assert "(totals)" in refusal(awkward(5))
    table = load(awkward(5), totals="skip")
    assert len(table.rows) == 9
    assert "on lines 6, 7, 12." in table.notes
    assert "were kept: 9, 13." in table.warnings


def test_compact_dates_are_dates_under_a_date_s_name_only(load):
    assert load(awkward(8)).column("EcritureDate") == [date(2025, 1, 13), date(2025, 2, 14)]
    assert load("Date;v\n13012025;1\n01022025;2\n").column("Date")[1] == date(2025, 2, 1)
    assert load("Invoice,Last update\n20250113,7\n").rows == [(20250113, 7)]
    assert load("update_id,Mandate,CANDIDATE\n20250113,20250114,10102020\n").rows == [
        (20250113, 20250114, 10102020)
    ]


def test_a_header_alone_is_typed_by_its_names_with_a_warning(load):
    for content in (awkward(10), "Statement for March\n\nday;amount\n"):
        table = load(content)
        assert (table.types, table.rows) == ({"day": "date", "amount": "numeric"}, [])
        assert "no rows" in table.warnings


def test_wider_rows_and_rows_that_end_early_are_kept_with_a_warning(load):
    assert "added columns" in load(awkward(12)).warnings
    table = load("a,b,note\n" + "x,1,paid\n" * 3 + "y,2\n")
    assert table.rows[-1] == ("y", 2, None)
    assert "first on line 5" in table.warnings


def test_a_header_may_have_several_blank_names_and_come_again_on_each_page(load):
    assert load(",,c\nx,y,z\nt,u,v\n").rows == [("x", "y", "z"), ("t", "u", "v")]
    assert load(",,Amount\n601,Cash,1\n").column("Amount") == [1]
    assert load("a;b\nx;1\na;b\ny;2\n").rows == [("x", 1), ("y", 2)]


def test_a_separator_inside_every_cell_of_a_column_is_not_the_file_s(load):
    assert load("name,codes\nAnn,1;2;3\nBob,4;5;6\n").column("codes") == ["1;2;3", "4;5;6"]
    assert load("Sales, net\nname;Amount, EUR\nx;1,5\n").rows == [("x", Decimal("1.5"))]


@pytest.mark.parametrize(
    "cells",
    [
        *("12.50 CR|3.00 DR", "1 234,5 kr", "1.5|2.5|open|late", "1|2|x"),
        *("10-Nov-9|04-Nov-9", "13-Mrz-25", "13 de enero de 2025", "2025年1月13日"),
        *("Mon Jan 13 10:00:00 CET 2025", "13/01/25 10h30", "2025-01-13-10.30.00.000000"),
        *("20250113103000[+1:CET]", "20250113T103000Z", "Jan 13, 2025 10:30 AM EST"),
        *("13JAN2025:10:30:00", "2025/01/13 10:30 JST", "Mon, 13 Jan 2025 10:30:00 GMT"),
        pytest.param("x|" * 11_000 + "1.50|" * 30_000, id="after many texts"),
    ],
)
def test_numbers_and_dates_become_text_only_with_a_warning(load, cells):
    content = "k;v\n" + "".join(f"a;{cell}\n" for cell in cells.split("|"))
    assert "“v” is text" in load(content).warnings
    assert load(content, types={"v": "string"}).warnings == ""


def test_digits_under_an_amount_s_name_become_text_only_with_a_warning(load):
    assert "“R$ 12” on line 2" in load("k;Amount\nx;R$ 12\n").warnings
    journal = load("Debit;Credit;v\n0410;0512;1\n6000;0512;2\n")
    assert journal.rows == [("0410", "0512", 1), ("6000", "0512", 2)]
    assert "“Debit” is text" in journal.warnings
    assert "“Credit” is text" in journal.warnings


def test_labels_and_codes_with_digits_get_no_warning(load):
    cells = "10.0.0.1;INV-2025-001;1.2.3;Rent 01/02/2025;2025-01;12 rue Haute;2025-001-17"
    assert load(f"a;b;c;d;e;f;g\n{cells}\n").warnings == ""


@pytest.mark.parametrize("late", ["y,2", "y\t2\tz", "y;2;3", "c;d", 'y;"2', "y;1,5\nz;1.5"])
def test_a_row_past_the_lines_that_chose_the_shape_is_checked_too(refusal, late):
    assert "1005" in refusal("a;b\n" + "x;1\n" * 10_050 + late + "\nx;1\n")


def test_the_advice_on_a_total_is_safe_for_a_file_without_one(load):
    content = "account,amount\nA,10\nB,20\nC,5\n"
    assert len(load(content, totals="skip").rows) == 3
    assert "Line 4, “C 5”, falls in the footer" in load(content, footer_rows=1).warnings


def test_a_row_that_postgresql_cannot_store_is_refused_with_the_limit(refusal):
    names = ",".join(f"c{n}" for n in range(1_000))
    assert "8,160 bytes" in refusal(f"{names}\n" + ",".join(["123456789.12"] * 1_000))

import io
import random
from datetime import date

import pytest
import xlsxwriter


@pytest.mark.parametrize(
    ("end", "footer_rows"),
    [
        ("Total,,15.50,9\n\n", 1),
        (",Grand total,15.51,\n", 1),
        ("TOTAL,,15.5,\nPrinted on Monday\n", 2),
    ],
)
def test_a_total_row_that_adds_up_is_asked_about(load, refusal, end, footer_rows):
    content = "region,town,amount,rate\nN,a,10.25,1\nS,b,5.25,2\n" + end
    assert "Line 4 is a total" in refusal(content)
    assert "footer_rows" not in refusal(content)
    assert load(content, totals="skip").column("amount") == [10.25, 5.25]
    assert sum(load(content, footer_rows=footer_rows).column("amount")) == 15.5
    assert len(load(content, footer_rows=0, uneven_rows=True).rows) == 2 + footer_rows


def test_a_total_is_recognised_under_many_rows(refusal):
    assert "Line 60002 is a total" in refusal("a,b\n" + "x,2\n" * 60_000 + "Total,120000\n")


def test_a_last_row_that_is_only_called_total_is_pointed_out_and_kept(load):
    table = load("company,amount\nShell,10\nEni,5\nTotal,16\n")
    assert "Line 4 looks like a total" in table.warnings
    assert table.column("amount") == [10, 5, 16]


def test_a_total_above_the_footer_rows_that_were_set_is_asked_about(refusal):
    content = "region,amount\nN,10\nS,5\nTotal,15\nPrinted on Monday\n"
    assert "Line 4 is a total" in refusal(content, footer_rows=1)


REPORTS = {
    "under each group": "a,1 b,2 Total_N,3 c,4 d,8 Sous-total_S,12 Total_général,15",
    "as Excel writes them": "a,1 b,2 N_Total,3 c,4 S_Total,4 d,8 W_Total,8 Grand_Total,15",
    "above each group": "Total,15 Total_N,3 a,1 b,2 Total_S,12 c,4 d,8",
    "on two levels": "a,1 Total_A,1 b,2 Total_B,2 Total_N,3 c,4 Total_C,4 d,8 Total_D,8 Total_S,12",
    "without labels": "a,1 b,2 ,3 c,4 d,8 ,12 ,15",
    "with a bare grand total": "a,1 b,2 Total_N,3 c,4 d,8 Total_S,12 ,15",
    "with a gap in the figures": "a,1 b,2 Subtotal,3 c,4 d,8 Subtotal,12 Total,15.00",
}


@pytest.mark.parametrize("name", REPORTS)
def test_subtotals_are_asked_about_and_can_be_skipped_or_kept(load, refusal, name):
    lines = [line.replace("_", " ") for line in REPORTS[name].split()]
    content = "\n".join(["town,amount", *lines])
    assert f"totals among its rows: {len(lines) - 4}," in refusal(content)
    skipped = load(content, totals="skip")
    assert skipped.rows == [("a", 1), ("b", 2), ("c", 4), ("d", 8)]
    assert f"Total rows skipped: {len(lines) - 4}," in skipped.notes
    assert len(load(content, totals="keep").rows) == len(lines)


def test_the_labels_of_skipped_totals_have_no_say_in_the_types(load, refusal):
    content = (
        "day,amount\n2026-01-30,1\n2026-01-31,2\nTotal January,3\n"
        "2026-02-01,4\n2026-02-02,8\nTotal February,12\n"
    )
    assert "(totals)" in refusal(content)
    assert load(content, totals="skip").rows[0] == (date(2026, 1, 30), 1)


def test_a_supplier_called_total_is_never_skipped(load):
    content = "supplier,amount\na,1\nb,2\nSubtotal,3\nc,4\nd,8\nSubtotal,12\ne,5\nTotal SA,70\n"
    table = load(content, totals="skip")
    assert table.column("amount") == [1, 2, 4, 8, 5, 70]
    assert "do not add up were kept: 1, first on line 9" in table.warnings


@pytest.mark.parametrize("seed", range(20))
def test_a_ledger_with_a_supplier_called_total_loads_whole(load, refusal, seed):
    choose = random.Random(seed).choice
    rows = [(choose(["Total", "Eni"]), choose([1, 1, 2]), choose(range(9999))) for _ in range(400)]
    content = "supplier,units,vat,amount\n" + "".join(f"{s},{n},20,{a}\n" for s, n, a in rows)
    assert len(load(content).rows) == len(load(content, totals="skip").rows) == 400
    assert "Line 402 is a total" in refusal(f"{content}Total,,,{sum(a for *_, a in rows)}")


def test_a_footer_is_never_advised_when_it_would_take_figures_with_it(load, refusal):
    content = "account,amount\nA,10\nB,20\nSubtotal,30\nC,5\nD,7\n"
    assert "(totals)" in refusal(content)
    assert "(totals)" in refusal(content + "Total,42\n", footer_rows=1)
    assert load(content, totals="skip").column("amount") == [10, 20, 5, 7]
    assert "footer_rows" not in load(content.replace("30", "99")).notes


def test_a_note_says_what_the_footer_rows_were(load):
    table = load("account,amount\nA,10\nB,20\n\nC,5\nD,7\n", footer_rows=2)
    assert "Footer rows left out: 2, starting on line 5 with “C 5”." in table.notes


def test_a_row_called_total_is_pointed_out_above_a_footnote(load):
    assert "Line 4 looks like a total" in load("a,b\nx,10\ny,5\nTotal,70\nin thousands,\n").warnings


@pytest.mark.parametrize(
    ("end", "footer_rows"),
    [
        ("Report Total,35\n", 1),
        ("** Total **,35\n", 1),
        (",35\n", 1),
        (",35\nin thousands,\n", 2),
        ("Total,36\nin thousands,\n", 2),
    ],
)
def test_a_total_is_recognised_decorated_bare_or_rounded(load, refusal, end, footer_rows):
    content = "account,amount\nA,10\nB,20\nC,5\n" + end
    assert "Line 5 is a total" in refusal(content)
    for table in (load(content, totals="skip"), load(content, footer_rows=footer_rows)):
        assert (table.column("amount"), table.warnings) == ([10, 20, 5], "")


def test_a_bare_total_is_recognised_under_account_numbers_and_rows_without_a_label(load, refusal):
    assert "Line 4 is a total" in refusal("account,amount\n601,10\n602,20\n,30\n")
    content = "account,amount\nA,10\n,7\nB,20\n,4\n,41\n"
    assert "Line 6 is a total" in refusal(content)
    assert load(content, totals="skip").column("amount") == [10, 7, 20, 4]


@pytest.mark.parametrize(
    "rows",
    [
        "A,10 B,20 ,31",
        "A,10 ,10",
        "A,0 B,10 ,10",
        "A,5 B,-5 ,0",
        "A,10 B,20 C,30",
        "A,1 B,2 ,3 C,9",
        "A,1 B,2 ,3 C,9 ,4",
    ],
)
def test_a_row_that_adds_up_by_chance_is_a_row(load, rows):
    table = load("\n".join(["account,amount", *rows.split()]))
    assert (len(table.rows), table.notes) == (len(rows.split()), "")


@pytest.mark.parametrize("label", [None, "Net", "alone"])
def test_a_formula_that_sums_its_column_marks_a_total(load, refusal, label):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        if label != "alone":
            sheet.write_column("A1", ["account", "A", "B", label])
        sheet.write_column("B1", ["amount", 10, 20])
        sheet.write_formula("B4", "=SUM(B2:B3)", None, 30)
    assert "Line 4 is a total" in refusal(file.getvalue())
    assert load(file.getvalue(), totals="skip").column("amount") == [10, 20]

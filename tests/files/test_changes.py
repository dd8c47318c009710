"""Next month's file, read with what was remembered of this month's."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.files.workbooks import workbook

JANUARY = "Day;Code;Debit;Paid;At\n13/01/2026;012;1,50;20/01/2026;2026-01-13 10:00\n"


def test_types_and_conventions_hold_where_the_new_file_does_not_show_them(load):
    january = load(JANUARY)
    february = load("Day;Code;Debit;Paid;At\n01/02/2026;12;1.200;;2026-02-01 00:00\n", january)
    assert february.rows == [(date(2026, 2, 1), "12", 1200, None, datetime(2026, 2, 1))]
    empty = load("Day;Code;Debit;Paid;At\n", february)
    assert january.types == february.types == empty.types
    assert (february.warnings, empty.remembered) == ("", january.remembered)


def test_a_column_that_was_empty_takes_any_type_and_whole_amounts_may_gain_cents(load):
    later = load("a,b,c\nx,2.5,1.5\n", load("a,b,c\nx,2,\n"))
    assert later.rows == [("x", Decimal("2.5"), Decimal("1.5"))]
    assert later.warnings == "Column “b” was bigint and is now numeric."


@pytest.mark.parametrize(
    ("content", "change"),
    [
        ("Day;Code;Amount;Paid;At\n;1;2;;\n", "missing: Debit. These columns are new: Amount"),
        ("Day;Code;Debit;Paid;At\n;1;open;;\n", "“Debit” was numeric and is now text"),
        ("Day;Code;Debit;Paid;At\n;1,5;2;;\n", "“Code” was text and is now numeric"),
        ("Day;Code;Debit;Paid;At\n02/13/2026;1;2;;\n", "was dmy and is now mdy"),
    ],
)
def test_a_file_that_no_longer_fits_says_how_and_can_be_accepted(load, refusal, content, change):
    january = load(JANUARY)
    assert change in refusal(content, after=january)
    assert change in load(content, january, "warn").warnings


def test_codes_never_lose_their_zeros_to_a_remembered_integer(load, refusal):
    assert "“007” on line 2" in refusal("a,b\nx,007\n", after=load("a,b\nx,7\n"))


def test_options_are_used_again_even_if_the_titles_have_moved(load):
    first = load("Q,1\nx,y\na,b\nk,n/a\nl,2\n", header_row=3, missing=["n/a"], totals="skip")
    for titles in ("Q,2\nx,y\n", ""):
        later = load(titles + "a,b\nk,3\nl,n/a\nm,4\nTotal,7\n", first, "fail_if_similar")
        assert later.column("b") == [3, None, 4]
        assert "missing, totals" in later.notes


def test_another_file_altogether_is_read_afresh_by_an_upload_only(load, refusal):
    first = load("a;b\nx;13/01/2026\ny;\nTotal;\n", footer_rows=1, names=["k", "day"])
    later = load("c,d\nx,1\ny,2\n", first, "fail_if_similar")
    assert (list(later.types), len(later.rows)) == (["c", "d"], 2)
    assert "read afresh" in later.warnings
    assert "(date_order)" in refusal("c,d\nx,01/02/2026\n", after=first, on_change="warn")
    assert "missing: k, day" in refusal("c,d\nx,1\n", after=first, footer_rows=0)


def test_a_remembered_footer_never_cuts_a_row(load, refusal):
    first = load("a,b\nx,1\ny,2\nTotal,3\n", footer_rows=1)
    assert len(load("a,b\nx,1\ny,4\nTotal,5\n", first).rows) == 2
    message = refusal("a,b\nx,1\ny,4\n", after=first, on_change="warn")
    assert "Line 3, “y 4”, falls in the footer" in message
    assert "as for the earlier file: footer_rows" in message
    assert len(load("a,b\nx,1\ny,4\n", first, footer_rows=0).rows) == 2


def test_a_remembered_encoding_yields_to_utf8(load):
    first = load("a,b\nč,1\n".encode("cp1250"), encoding="cp1250")
    for encoding in ("cp1250", "utf-8"):
        assert load("a,b\nř,1\n".encode(encoding), first).column("a") == ["ř"]


def test_a_remembered_sheet_is_asked_again_once_the_workbook_has_another(load, refusal):
    rows = [["a", "b"], [1, 2]]
    first = load(workbook(Rates=rows, January=rows), sheet="January")
    assert load(workbook(Rates=rows, January=rows), first).settings.sheet == "January"
    assert "(sheet)" in refusal(workbook(Rates=rows, January=rows, February=rows), after=first)

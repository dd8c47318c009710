import csv
import io
from datetime import datetime

import openpyxl
import pytest

from macroportal.files import limits
from macroportal.messages import Problem

FORMULAS = ["=1+1", "+1", "-1", "@A1", "\t=1", "{=1}", "<r><t>&</t></r>"]
FORMULA_QUERY = f'SELECT unnest(ARRAY{FORMULAS}) AS "=head", -1 AS n'.replace("\\t", "\t")


def sheets(content):
    return {
        sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))
    }


def cells(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_csv_text_is_no_formula_unless_raw(export):
    rows = cells(export(FORMULA_QUERY, "a.csv"))
    assert rows[:6] == [["'=head", "n"], *(["'" + text, "-1"] for text in FORMULAS[:5])]
    rows = cells(export(FORMULA_QUERY, "a.csv", raw=True))
    assert [row[0] for row in rows] == ["=head", *FORMULAS]


def test_workbook_text_is_no_formula(export):
    sheet = openpyxl.load_workbook(io.BytesIO(export(FORMULA_QUERY, "a.xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=head", *FORMULAS]]


def test_french_conventions(export):
    query = "SELECT 'é.' AS a, 1234.50 AS b, date '2025-03-04' AS c, timestamp '2025-03-04 05:06' d"
    expected = "\ufeffa;b;c;d\né.;1234,50;04/03/2025;04/03/2025 05:06:00\n"
    assert export(query, "a.csv", conventions="french").decode() == expected


def test_decimals_that_would_pass_for_thousands_get_a_fourth_place(export):
    assert export("SELECT 1.234 AS a", "a.csv") == b"a\n1.2340\n"
    assert export("SELECT 1.234 AS a", "a.csv", raw=True) == b"a\n1.234\n"
    assert export("SELECT unnest('{1.234,0.5}'::numeric[]) a", "a.csv") == b"a\n1.234\n0.5\n"


def test_a_character_outside_the_encoding_is_refused(export):
    assert export("SELECT 'é' AS a, 1 AS b", "a.tsv", encoding="cp1252") == b"a\tb\n\xe9\t1\n"
    with pytest.raises(Problem, match="Ω"):
        export("SELECT 'Ω' AS a", "a.csv", encoding="cp1252")


def test_any_column_type_exports(export):
    query = """SELECT ARRAY[1, 2] a, '{"k": 1}'::json b, interval '-1 day' c, bytea 'a' d,
        1.5::money e, 'NaN'::float8 f, 'infinity'::date g, true h, point(1, 2) "100%" """
    expected = ["{1,2}", '{"k": 1}', "-1 days", "\\x61", 1.5, "NaN", "infinity", True, "(1,2)"]
    assert list(sheets(export(query, "a.xlsx"))["Data"][1]) == expected
    assert cells(export(query, "a.csv"))[1][2:8] == [
        *("'-1 days", "\\x61", "1.50", "NaN", "infinity", "true")
    ]


def test_values_that_excel_cannot_hold_become_text(export):
    query = """SELECT 9007199254740993 a, 'NaN'::numeric b, date '1850-01-02' c,
        12.50 d, date '2025-01-02' e, 0.1::float8 + 0.2::float8 f"""
    assert sheets(export(query, "a.xlsx"))["Data"][1] == (
        *("9007199254740993", "NaN", "1850-01-02"),
        *(12.5, datetime(2025, 1, 2), 0.1 + 0.2),
    )


def test_a_sum_takes_in_all_of_a_column_or_none_of_it(export, load):
    query = """SELECT * FROM (VALUES (12345678901234.56, 1234567890123456, 999999999999999),
        (-1234567890123456789, 7, 1000000000000000000), (0.25, 8, 1)) v (amount, code, round)"""
    content = export(query, "a.xlsx")
    assert sheets(content)["Data"][1:] == [
        (12345678901234.56, "1234567890123456", 999999999999999),
        (-1234567890123456789.0, "7", 10**18),
        (0.25, "8", 1),
    ]
    assert load(content).rows == load(export(query, "a.csv")).rows
    endless = export("SELECT round(1 / 3.0, 400) AS a", "a.xlsx")
    assert sheets(endless)["Data"][1] == (1 / 3,)


@pytest.mark.slow
def test_a_long_quotient_is_a_number_to_a_spreadsheet_and_comes_back_whole(export, load):
    content = export("SELECT n, n / 3.0 AS third FROM generate_series(-2, 40000) n", "a.xlsx")
    thirds = [row[1] for row in sheets(content)["Data"][1:]]
    assert thirds[:4] == [-2 / 3, -1 / 3, 0, 1 / 3]
    assert not any(isinstance(third, str) for third in thirds)
    exact = export("SELECT n, n / 3.0 AS third FROM generate_series(-2, 40000) n", "a.csv")
    assert load(content).rows == load(exact).rows
    assert load(content, header_row=3, no_header=True).rows == load(exact).rows[1:]


def test_an_export_that_was_edited_and_saved_again_gives_its_new_values(export, load):
    book = openpyxl.load_workbook(io.BytesIO(export("SELECT 1 AS n, 1 / 3.0 AS x", "a.xlsx")))
    book.active["B2"] = 0.25
    book.save(saved := io.BytesIO())
    assert load(saved.getvalue()).rows == [(1, 0.25)]


def test_each_value_gets_a_sheet_with_a_legal_and_distinct_name(export):
    values = f"'a/b', 'A:B', '''q''', 'History', '{'x' * 40}', '{'x' * 41}', NULL, 'a/b'"
    book = sheets(export(f"SELECT unnest(ARRAY[{values}]) AS k, 1 n", "a.xlsx", sheet_per="k"))
    assert {name.lower() for name in book} == {
        *("a-b", "a-b (2)", "q", "history (2)", "x" * 31, "x" * 27 + " (2)", "(blank)")
    }
    assert sorted(len(rows) - 1 for rows in book.values()) == [1, 1, 1, 1, 1, 1, 2]
    assert all(len(set(rows[1:])) == 1 for rows in book.values())


def test_an_empty_table_keeps_its_header(export):
    query = "SELECT 1 AS a WHERE false"
    assert export(query, "a.csv") == b"a\n"
    assert sheets(export(query, "a.xlsx", sheet="Mars", sheet_per="a")) == {"Mars": [("a",)]}


def test_what_a_format_cannot_hold_is_refused(export, monkeypatch):
    monkeypatch.setattr(limits, "EXCEL_ROWS", 300)
    for query, filename, options, expected in [
        ("SELECT generate_series(1, 300) a", "a.xlsx", {}, "300 rows"),
        ("SELECT generate_series(1, 251) a", "a.xlsx", {"sheet_per": "a"}, "250 sheets"),
        ("SELECT repeat('x', 32768) a", "a.xlsx", {}, "Row 1 of column “a”"),
        ("SELECT 1 a", "a.xlsx", {"sheet_per": "b"}, "no column “b”"),
        ("SELECT 1 a", "a.csv", {"sheet_per": "a"}, "several sheets"),
        ("SELECT 1 a", "a.pdf", {}, "must end in"),
    ]:
        with pytest.raises(Problem, match=expected):
            export(query, filename, **options)

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg import sql
from pydantic import ValidationError

from macroportal.files import limits
from macroportal.files.importing import Import
from macroportal.files.options import ImportOptions
from macroportal.files.reading.decoding import detect_encoding

CLEAN = "name,day,amount\nCôte,2025-01-13,1234.50\nÉté,2025-02-03,-7.25\n"
FRENCH = "name;day;amount\r\nCôte;13/01/2025;1\u00a0234,50\r\nÉté;03/02/2025;-7,25\r\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaced": CLEAN.replace(",", ", "),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "titles": "Sales, by day\n\n" + FRENCH,
    "padded titles": "Sales;;\nPeriod;January;\n;;\n" + FRENCH,
    "declared separator": "sep=;\n" + FRENCH,
    "spaces in headers": CLEAN.replace("name,day", " name ,day "),
    "cp1252": FRENCH.encode("cp1252"),
    "utf-16": FRENCH.encode("utf-16"),
    "byte order mark": FRENCH.encode("utf-8-sig"),
    "american": 'name,day,amount\nCôte,1/13/2025,"$1,234.50"\nÉté,2/3/2025,($7.25)\n',
    "german": "name;day;amount\nCôte;13.01.2025;1.234,50 €\nÉté;03.02.2025;7,25-\n",
    "month names": "name;day;amount\nCôte;13 janv. 2025;1'234.50\nÉté;Feb 3, 2025;−7.25\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(load, content):
    table = load(content)
    assert table.types == {"name": "text", "day": "date", "amount": "numeric"}
    assert table.rows == [
        ("Côte", date(2025, 1, 13), Decimal("1234.50")),
        ("Été", date(2025, 2, 3), Decimal("-7.25")),
    ]
    assert load(content, **table.settings.model_dump()).rows == table.rows


def test_skipped_titles_are_reported(load):
    table = load(SAVED["titles"])
    assert table.settings.header_row == 3
    assert "Sales, by day" in table.notes


def test_one_column_with_decimal_commas_is_not_split(load):
    assert load("amount\n1,5\n2,25\n").rows == [(Decimal("1.5"),), (Decimal("2.25"),)]


def test_a_header_whose_first_name_is_blank_is_no_title(load):
    assert load(",a\nx,y\nz,t\n").rows == [("x", "y"), ("z", "t")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_late_in_a_large_file_decides_the_encoding(load, encoding):
    assert load(("a,b\n" + "x,1\n" * 50_000 + "é,2\n").encode(encoding)).rows[-1] == ("é", 2)


def test_a_late_byte_of_another_encoding_is_reported_with_its_line(refusal):
    assert "Line 50002" in refusal(("a,b\n" + "é,1\n" * 50_000).encode() + b"\xe9,2\n")


def test_short_rows_get_nulls_and_long_rows_lose_nothing(load):
    table = load("a,b\n" + "1\n" * 3 + "2,3\n" * 40_000 + "4,5,extra\n")
    assert (table.rows[0], table.rows[-1]) == ((1, None, None), (4, 5, "extra"))
    assert "than the table's 2: 4, first on line 2" in table.warnings


def test_rows_that_all_lack_a_cell_are_not_taken_to_lack_the_last(load, refusal):
    for header in ("lot,price,value,note,", "lot,price,value,note,more"):
        content = f"{header}\nA,24.00,long,\nB,16.00,short,\n"
        assert "Line 2 has 4 cells where the table has 5" in refusal(content)
        assert len(load(content, uneven_rows=True).rows) == 2
    assert load("lot,price,note,\nA,24.00,\nB,16.00,short\n").column("note") == [None, "short"]
    assert load("lot,price,note\nA,24.00,\nB,16.00,\n").column("price") == [24, 16]


def test_an_amount_that_its_unquoted_comma_has_cut_is_asked_about(load, refusal):
    content = "account,amount\nA,20.00\nB,1,234.50\n"
    assert "Line 3 has more cells than the header, and “1,234.50”" in refusal(content)
    assert load(content, uneven_rows=True).rows[1] == ("B", 1, 234.5)


def test_duplicate_empty_and_reserved_headers_get_distinct_names(load):
    table = load("a,a,,a_2,A,xmin\n1,2,3,4,5,6\n")
    assert list(table.types) == ["a", "a_3", "column_3", "a_2", "A", "xmin_2"]


def test_a_long_header_is_refused_until_it_is_renamed(load, refusal):
    content = f"a,{'é' * 32}\n1,2\n"
    assert "63 bytes" in refusal(content)
    assert list(load(content, names=["", "short"]).types) == ["a", "short"]


def test_a_file_without_a_header_keeps_its_first_row(load, refusal):
    assert "no_header" in refusal("N,10\nS,5\n")
    assert load("N,10\nS,5\n", no_header=True).rows == [("N", 10), ("S", 5)]
    assert load("region,2024\nS,5\n").rows == [("S", 5)]


def test_cp1252_that_could_pass_for_utf8_on_one_line_is_read(load):
    table = load("a;b\nNESCAFÉ®;1\nCafé crème;2\n".encode("cp1252"))
    assert table.column("a") == ["NESCAFÉ®", "Café crème"]


def test_text_that_fits_no_encoding_is_refused(refusal):
    content = "a,b\n”,1\n".encode() + b"\xe9,2\n"
    assert "(encoding)" in refusal(content)
    assert "Line 3 has" in refusal(content, encoding="utf-8")


@given(st.text("€£§«é®\u00a0x;", min_size=1, max_size=40))
def test_utf8_is_never_taken_for_cp1252(text):
    assert detect_encoding(io.BytesIO(text.encode()), "cp1252") == "utf-8"


def test_a_spreadsheets_day_number_is_explained_and_never_read_as_a_date(refusal):
    asked = refusal("day,n\n45688,1\n", types={"day": "date"})
    stray = refusal("day,n\n" + "2025-01-30,1\n" * 5 + "45688,1\n")
    headed = refusal("Order date,n\n45688,1\n45689,1\n")
    assert all("day number, probably for 2025-01-31" in said for said in (asked, stray, headed))


def test_numbers_that_could_be_days_are_numbers_under_another_heading_or_on_request(load):
    assert load("updates,day\n45688,3\n").rows == [(45688, 3)]
    assert load("date,n\n45688,1\n", types={"date": "integer"}).rows == [(45688, 1)]


def test_an_unclosed_quote_does_not_swallow_rows(refusal):
    assert "Line 4 has a quoted cell" in refusal('a,b\n1,"x\ny"\n2,"z\n3,t\n')


def test_text_that_copy_treats_specially_stays_text(load):
    assert load('a\n\\.\n\\N\n"x\ty"\n', delimiter=",").column("a") == ["\\.", "\\N", "x\ty"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "no rows"),
        ("a,b\n1,\0\n", "Line 2"),
        ("a," * 1_001 + "\n", "the limit is 1000"),
        ("a,b\n1," + "x" * 1_000_001, "Line 2 has a cell of more than"),
        ("a,b\n" + "1," * 2_100_000, "Line 2 has more than"),
    ],
    ids=["empty", "nul", "columns", "cell", "line"],
)
def test_a_file_past_a_limit_is_refused(refusal, content, expected):
    assert expected in refusal(content)


def test_a_file_that_is_too_large_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    assert "larger than" in refusal(CLEAN)


@pytest.mark.parametrize(
    "options",
    [{"encoding": "zlib"}, {"delimiter": '"'}, {"decimal": ",", "thousands": ","}, {"other": 1}],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValidationError):
        ImportOptions(**options)


def test_a_preview_shows_the_file_beside_its_question():
    file = io.BytesIO(b"day;amount\n01/02/2025;1,5\n")
    shown = Import(file, "a.csv", ImportOptions()).preview()
    assert "date_order" in str(shown.problem)
    assert (shown.settings.delimiter, shown.settings.decimal) == (";", ",")
    assert shown.settings.date_order is None
    assert [(c.name, c.type) for c in shown.columns] == [("day", None), ("amount", "decimal")]
    assert shown.rows == [("01/02/2025", "1.5")]


def test_an_import_can_be_stopped_before_any_sql_runs(connection):
    def stop():
        raise InterruptedError

    target, file = sql.Identifier("public", "t"), io.BytesIO(CLEAN.encode())
    with pytest.raises(InterruptedError):
        Import(file, "a.csv", ImportOptions(), checkpoint=stop).load(connection.cursor(), target)
    assert connection.execute("SELECT to_regclass('t')").fetchone() == (None,)


def test_a_title_as_wide_as_the_table_is_asked_about(load, refusal):
    content = "Report,Sales\n\nregion,amount\nN,1\n"
    assert "line 1 or on line 3" in refusal(content)
    assert load(content, header_row=3).rows == [("N", 1)]


def test_a_first_row_with_extra_text_is_not_taken_for_the_header(load, refusal):
    assert "line 1 or on line 2" in refusal("a,b\nx,y,z\n1,2\n")
    assert load("a,b\nx,y,z\n1,2\n", header_row=1, uneven_rows=True).column("a") == ["x", "1"]
    assert load("name\nDupont, Jean\nMartin, Paul\n").column("name")[0] == "Dupont, Jean"


def test_utf8_full_of_symbols_is_not_taken_for_cp1252(load):
    assert load("a,b\n€−’,1\n").column("a") == ["€−’"]


def test_imports_run_side_by_side_and_leave_only_their_tables(connection):
    def run(thread):
        with psycopg.connect(connection.info.dsn, password=connection.info.password) as other:
            for name in (f"a{thread}", f"b{thread}"):
                file = io.BytesIO(f"n\n{thread}\n".encode() + b"1\n" * 60_000)
                Import(file, "a", ImportOptions()).load(
                    other.cursor(), sql.Identifier("public", name)
                )
            return other.execute(f"SELECT sum(n) FROM b{thread}").fetchone()[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [60_000, 60_001, 60_002]
    assert connection.execute("SELECT count(*) FROM pg_stat_user_tables").fetchone() == (6,)

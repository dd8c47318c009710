"""Workbooks that LibreOffice saves, and ours as LibreOffice shows them."""

from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.comments import Comment

from tests.steps.builders import step

pytestmark = pytest.mark.slow

# Each column's number format, the cells that are typed, and the values that they must import as.
COLUMNS = {
    "libellé": ("General", ["Société", "Œuvre € 東京", "l'été"], None),
    "amount": ("#,##0.00;(#,##0.00)", [1234567.89, -0.07, 12], ["1234567.89", "-0.07", "12"]),
    "rate": ("0%", [0.055, -0.2, 1], ["0.055", "-0.2", "1"]),
    "day": ("dd/mm/yyyy", [date(2026, 1, 2), date(2024, 2, 29), date(1999, 12, 31)], None),
    "moment": ("dd/mm/yyyy hh:mm", [datetime(2026, 1, 2, h, 59, 58) for h in (0, 9, 23)], None),
    "clock": ("hh:mm:ss", [time(0, 0), time(9, 30), time(23, 59, 59)], None),
    "shown_as_time": ("h:mm", [datetime(2026, 1, d, 9, 30) for d in (1, 2, 31)], None),
    "length": ("[h]:mm", [1.5, -2 / 24, 0.25], ["36:00:00", "-02:00:00", "06:00:00"]),
    "hours": ("h:mm", [1.5, -2 / 24, 0.25], ["36:00:00", "-02:00:00", "06:00:00"]),
    "paid": ("General", [True, False, "=B2>0"], [True, False, True]),
    "text_code": ("@", ["000123", "401000", "07"], None),
    "code": ("000000", [123, 401000, "=3+4"], ["000123", "401000", "000007"]),
    "same_code": ("000000", [123, 0, 0], ["000123", "000000", "000000"]),
    "computed": ("General", ["=0.1+0.2", "=B3*3", "=B4/8"], ["0.3", "-0.21", "1.5"]),
    "failed": ("General", ["=1/0", "=NA()", "two  spaces"], ["#DIV/0!", "#N/A", "two  spaces"]),
    "joined": (
        "General",
        ['=A2&"!"', '=UPPER("é")', '=IF(B4>0,"yes","")'],
        ["Société!", "É", "yes"],
    ),
}


@pytest.fixture(scope="module", params=["xls", "ods", "xlsx"])
def saved(request, convert, tmp_path_factory):
    book = openpyxl.Workbook()
    book.active.append(["Clôture de janvier"])
    values = book.create_sheet("Écritures")
    for column, (name, (style, cells, _)) in enumerate(COLUMNS.items(), 1):
        values.cell(1, column, name)
        for line, cell in enumerate(cells, 2):
            values.cell(line, column, cell).number_format = style
    values["A2"].comment = values["L2"].comment = Comment("0042", "Author")
    filtered = book.create_sheet("Filtered")
    for row in [("name", "amount"), ("a", 600), ("b", 45.75), ("c", 0.75), ("d", 45.5)]:
        filtered.append(row)
    filtered.append([None, "=SUBTOTAL(109,B2:B5)"])
    filtered.row_dimensions[3].hidden = True
    merged = book.create_sheet("Merged")
    for row in [(), ("region", "amount", "fee"), ("Nord", 1, 50), (None, 2), (None, 4), (None, 8)]:
        merged.append([None, *row])
    merged.merge_cells("B3:B5")
    merged.merge_cells("D3:D4")
    book.save(typed := tmp_path_factory.mktemp("typed") / "book.xlsx")
    return convert(typed, request.param)[f"book.{request.param}"]


def test_every_kind_of_cell_imports_as_it_was_typed(saved, load):
    table = load(saved, sheet="Écritures")
    expected = {name: values or cells for name, (_, cells, values) in COLUMNS.items()}
    for name in ("amount", "rate", "computed"):
        expected[name] = list(map(Decimal, expected[name]))
    assert dict(zip(expected, map(list, zip(*table.rows, strict=True)), strict=True)) == expected
    assert "an error such as #N/A, first on line 2" in table.notes


def test_a_subtotal_of_the_visible_rows_is_not_taken_for_a_row(saved, load, refusal):
    assert "line 6" in refusal(saved, sheet="Filtered").lower()
    table = load(saved, sheet="Filtered", footer_rows=1)
    assert sum(table.column("amount")) == 692
    assert "Hidden rows were read like the others: 1, first on line 3" in table.notes


def test_a_merged_label_belongs_to_each_row_and_a_merged_figure_to_one(saved, load):
    table = load(saved, sheet="Merged")
    assert table.rows == [("Nord", 1, 50), ("Nord", 2, None), ("Nord", 4, None), (None, 8, None)]
    assert "merged over several rows, first on line 3" in table.warnings


def test_one_of_several_sheets_must_be_chosen(saved, refusal):
    assert "Écritures, Filtered, Merged" in refusal(saved)


def test_our_workbook_shows_the_same_figures(convert, empty_shop, tmp_path):
    empty_shop.sql(
        """create table t as select * from (values
        ('Été', '=1+1', -1234567.80, '2024-02-29'::date, '2026-01-31 23:59:59'::timestamp, true),
        ('Été', '000123', 0.1234567890123456789, '1900-03-01', '1999-12-31 00:00:01', false),
        ('N/S', '@SUM(A1)', 1234567890123.45, '1899-12-31', null, null),
        ('N/S', '-2+3', 0.00000001, null, null, null)) v (region, label, amount, day, at, paid)"""
    )
    options = {"sheet_per": "region"}
    empty_shop.run(step("export_file", source="t", path="t.xlsx", options=options))
    with empty_shop.documents.open("t.xlsx") as file:
        (tmp_path / "t.xlsx").write_bytes(file.read())
    # Every sheet, in UTF-8, as it is shown, with quotes around text cells alone.
    as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,true,true,true,false,false,-1"
    sheets = convert(tmp_path / "t.xlsx", as_shown)
    assert {name: text.decode().splitlines()[1:] for name, text in sheets.items()} == {
        "t-Été.csv": [
            '"Été","=1+1",-1234567.80,2024-02-29,2026-01-31 23:59:59,TRUE',
            '"Été","000123",0.123456789012346,1900-03-01,1999-12-31 00:00:01,FALSE',
        ],
        "t-N-S.csv": [
            '"N/S","@SUM(A1)",1234567890123.45,"1899-12-31",,',
            '"N/S","-2+3",0.00000001,,,',
        ],
    }

import io
import struct
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from macroportal.files import limits
from tests.files.workbooks import workbook


def test_sparse_cells_stay_in_their_columns(load):
    table = load(workbook(Data=[list("abcde"), {"A": 1, "E": 5}]))
    assert table.rows == [(1, None, None, None, 5)]


def test_dates_are_right_in_both_date_systems(load):
    row = (date(2025, 3, 4), datetime(2025, 3, 4, 5, 6, 7), time(8, 9))
    for epoch in (None, CALENDAR_MAC_1904):
        assert load(workbook(epoch, Data=[list("abc"), row])).rows == [row]


def test_lines_are_the_sheets_own_when_the_table_is_offset(load, refusal):
    content = workbook(Data=[[], [], [None, "a", "b"], [None, 1, "x"], [None, "#DIV/0!", "y"]])
    assert "Line 5, column “a”: “#DIV/0!”" in refusal(content)
    assert load(content, header_row=3, missing=["#DIV/0!"]).rows == [(1, "x"), (None, "y")]


def test_number_cells_are_never_ambiguous_or_noisy(load):
    content = workbook(Data=[["a"], [1.234], [1.1 * 3 + 4e-16]])
    for options in ({}, {"decimal": ","}):
        assert load(content, **options).column("a") == [Decimal("1.234"), Decimal("3.3")]


def test_numbers_stored_as_text_are_read_with_a_note_and_codes_are_kept(load):
    table = load(workbook(Data=[["a", "code"], [1.5, "007"], ["2,25", 12]]))
    assert table.rows == [(Decimal("1.5"), "007"), (Decimal("2.25"), "12")]
    assert "“a” has numbers stored as text" in table.notes


def test_a_formula_without_a_result_is_not_taken_for_an_empty_cell(refusal):
    assert "cell B2" in refusal(workbook(Data=[["a", "b"], [1, "=A2*2"]]))


def test_the_sheet_is_asked_when_several_hold_a_table(load, refusal):
    first, second = [["a", "b"], [1, 2]], [["a", "b"], [3, 4]]
    content = workbook(One=first, Two=second)
    assert "One, Two" in refusal(content)
    assert "One, Two" in refusal(content, sheet="Three")
    assert load(content, sheet="Two").rows == [(3, 4)]
    assert load(workbook(Cover=[["Report"]], Two=second)).settings.sheet == "Two"


def test_two_cells_far_apart_do_not_exhaust_memory(refusal):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file)
    assert "spans more than" in refusal(file.getvalue())


def test_a_workbook_that_unpacks_too_large_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000)
    assert "unpacks to more" in refusal(workbook(Data=[["a"]]))


def test_a_damaged_workbook_is_refused(refusal):
    content = workbook(Data=[["a"], [1]])
    assert "cannot be read" in refusal(content[:500])
    assert "cannot be read" in refusal(b"\xd0\xcf\x11\xe0" + bytes(600))
    understated = bytearray(content)
    struct.pack_into("<I", understated, content.index(b"PK\x01\x02") + 24, 10)
    assert "cannot be read" in refusal(bytes(understated))


def formulas(*results, mode="auto", calculated=False):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.set_calc_mode(mode)
        book.calc_on_load &= not calculated
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["a", "b"])
        for line, result in enumerate(results, 2):
            sheet.write(f"A{line}", line)
            sheet.write_formula(f"B{line}", f"=A{line}-2", None, result)
    return file.getvalue()


@pytest.mark.parametrize("mode", ["auto", "manual"])
def test_the_zeros_of_formulas_that_were_never_calculated_are_refused(refusal, mode):
    assert "cell B2 has no saved result" in refusal(formulas(0, 0, mode=mode))


def test_a_zero_among_results_is_refused_if_it_may_never_have_been_calculated(refusal):
    assert "cell B3 has no saved result" in refusal(formulas(5, 0))


def test_real_results_are_read_even_when_they_are_zero(load):
    assert load(formulas(2, 1)).column("b") == [2, 1]
    assert load(formulas(0, 0, calculated=True)).column("b") == [0, 0]
    assert load(formulas(False, False)).column("b") == [False, False]


@pytest.mark.parametrize("cells", [[5], [1, 2, 3], ["Ann", "Bob", "Cy", "Di"]])
def test_a_sheet_of_one_column_is_not_passed_over_for_notes(load, refusal, cells):
    data = [[cell] for cell in ["v", *cells]]
    content = workbook(Data=data, Notes=[["Author", "Me"], ["Company", "Acme"]])
    assert "(sheet): Data, Notes" in refusal(content)
    assert load(content, sheet="Data").column("v") == cells


@pytest.mark.parametrize(
    "cover", [["Report", 2026], ["Report", date(2026, 1, 31)], ["Acme", None, "Sales", "Draft", 2]]
)
def test_a_cover_of_one_column_is_passed_over(load, cover):
    content = workbook(Cover=[[cell] for cell in cover], Data=[["a", "b"], [1, 2], [3, 4]])
    assert load(content).settings.sheet == "Data"


def test_digits_that_excel_shows_are_never_taken_for_noise(load):
    content = workbook(Data=[["a"], [100.1 - 100], [1 / 3]])
    assert load(content).column("a") == [Decimal("0.09999999999999432"), Decimal(repr(1 / 3))]


def formatted(fill):
    """A workbook that `fill(sheet, format)` writes."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        fill(book.add_worksheet(), lambda code: book.add_format({"num_format": code}))
    return file.getvalue()


def test_a_subtotal_under_a_filter_is_a_total_and_hidden_rows_are_told(load, refusal):
    def fill(sheet, _):
        sheet.write_column("A1", ["item", "a", "b", "c"])
        sheet.write_column("B1", ["amount", 600.75, 20.25, 25.5])
        sheet.set_row(1, options={"hidden": True})
        sheet.write_formula("B5", "=SUBTOTAL(109,B2:B4)", None, 45.75)

    assert "Line 5 is a total" in refusal(formatted(fill))
    table = load(formatted(fill), totals="skip")
    assert sum(table.column("amount")) == Decimal("646.50")
    assert "Hidden rows were read like the others: 1, first on line 2" in table.notes


def test_a_merged_label_belongs_to_each_row_and_a_merged_figure_to_one(load):
    def fill(sheet, _):
        sheet.write_row("B2", ["region", "amount", "fee"])
        sheet.merge_range("B3:B5", "North")
        sheet.write_column("C3", [1, 2, 4, 8])
        sheet.merge_range("D3:D4", 50)

    table = load(formatted(fill))
    assert table.rows == [("North", 1, 50), ("North", 2, None), ("North", 4, None), (None, 8, None)]
    assert "merged over several rows, first on line 3" in table.warnings


def test_codes_keep_the_zeros_of_their_format_and_hours_their_sign_and_length(load, refusal):
    def fill(sheet, style):
        sheet.write_row("A1", ["code", "hours"])
        sheet.write_column("A2", [123, 401000, 7], style("000000"))
        sheet.write_column("B2", [-2 / 24, 1.5, 0.25], style("h:mm"))

    table = load(formatted(fill), types={"hours": "string"})
    assert table.rows == [("000123", "-02:00:00"), ("401000", "36:00:00"), ("000007", "06:00:00")]
    assert "“-02:00:00”" in refusal(formatted(fill), types={"hours": "date"})


def binary_workbook(*rows, formats=("General",), hidden=(), merged=()):
    """An .xlsb file with one sheet, from pairs of a row's index and its cells by column.

    Column n has the format n, or else the first. A formula is a pair of its result and its tokens.
    """

    def record(kind, data=b""):
        head = bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])
        return head + bytes([len(data)]) + data

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 1, 0, 1)) + record(145)
    for index, cells in rows:
        sheet += record(0, struct.pack("<I7xB5x", index, 0x10 * (index in hidden)))
        for column, value in cells.items():
            if isinstance(value, tuple):
                kind, data = (
                    9,
                    struct.pack("<dHI", value[0], 0, len(value[1])) + value[1] + bytes(4),
                )
            else:
                kind, data = (
                    (6, text(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
                )
            sheet += record(
                kind, struct.pack("<2I", column, column * (column < len(formats))) + data
            )
    sheet += record(146) + record(177, struct.pack("<I", len(merged)))
    sheet += b"".join(record(176, struct.pack("<4I", *cells)) for cells in merged) + record(178)
    count = struct.pack("<I", len(formats))
    styles = record(615, count)
    for n, code in enumerate(formats):
        styles += record(44, struct.pack("<H", 164 + n) + text(code))
    styles += record(617, count)
    for n in range(len(formats)):
        styles += record(47, struct.pack("<2H12x", 0, 164 + n))
    listed = record(156, bytes(8) + text("rId1") + text("Data"))
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as package:
        package.writestr("_rels/.rels", link.format(kind + "officeDocument", "xl/workbook.bin"))
        package.writestr("xl/workbook.bin", record(131) + listed + record(144) + record(132))
        package.writestr(
            "xl/_rels/workbook.bin.rels", link.format(kind + "worksheet", "worksheets/sheet1.bin")
        )
        package.writestr("xl/styles.bin", styles)
        package.writestr("xl/worksheets/sheet1.bin", sheet + record(130))
    return file.getvalue()


def test_a_binary_workbook_is_read_within_the_same_limits(load, refusal):
    header = (0, {0: "a", 1: "b"})
    assert load(binary_workbook(header, (1, {0: "x", 1: 2.5}))).rows == [("x", Decimal("2.5"))]
    assert "spans more than" in refusal(binary_workbook(header, (1_000_000, {16_000: 1})))


def test_a_binary_workbook_keeps_a_codes_zeros_and_the_hours_of_a_length_of_time(load):
    rows = [(0, {0: "code", 1: "hours"}), (1, {0: 123, 1: 1.5}), (2, {0: 7, 1: -2 / 24})]
    table = load(binary_workbook(*rows, formats=("000000", "h:mm"), hidden=[2]))
    assert table.rows == [("000123", "36:00:00"), ("000007", "-02:00:00")]
    assert "Hidden rows were read like the others: 1, first on line 3" in table.notes


def test_a_binary_workbook_shows_its_sums_and_its_merged_cells(load, refusal):
    def sum_of(column):
        return 99, b"\x25" + struct.pack("<2I2H", 1, 2, column, column) + b"\x19\x10\0\0"

    rows = [(0, {0: "region", 1: "amount"}), (1, {0: "N", 1: 10}), (2, {1: 20})]
    assert "line 4" in refusal(binary_workbook(*rows, (3, {0: "S", 1: sum_of(1)}))).lower()
    assert load(binary_workbook(*rows, (3, {0: "S", 1: sum_of(2)}))).rows[-1] == ("S", 99)
    assert load(binary_workbook(*rows, merged=[(1, 2, 0, 0)])).rows == [("N", 10), ("N", 20)]


def test_a_label_that_is_merged_in_an_ods_file_belongs_to_each_row(load):
    def row(*texts, span=1):
        cell = f'<table:table-cell office:value-type="string" table:number-rows-spanned="{span}">'
        cells = "".join(f"{cell}<text:p>{text}</text:p></table:table-cell>" for text in texts)
        return f"<table:table-row>{cells}</table:table-row>"

    def ods(span):
        file, rows = io.BytesIO(), row("a", "b") + row("x", "y", span=span) + row("z")
        with zipfile.ZipFile(file, "w") as package:
            package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            package.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            package.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
        return file.getvalue()

    assert load(ods(1)).rows == [("x", "y"), ("z", None)]
    assert load(ods(2)).rows == [("x", "y"), ("z", "y")]

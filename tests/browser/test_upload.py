import io

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.browser.actions import LONG, press, serious_findings, sign_in
from tests.files.workbooks import workbook

FRENCH = "Relevé de janvier\n\nJour;Libellé;Code;Montant\n01/02/2026;Café;12;1 234,50\n"


@pytest.fixture
def choose(server, analyst, remote, page):
    def choose(name, content):
        sign_in(page, server, analyst)
        page.goto(f"{server.url}/{remote.base}tables/")
        page.get_by_role("link", name="Upload a table").click()
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        page.get_by_label("File").set_input_files(file)

    return choose


def test_an_ambiguous_french_file_is_settled_in_the_preview(page, remote, choose):
    choose("relevé.csv", FRENCH.encode("cp1252"))
    expect(page.get_by_label("Table name")).to_have_value("relevé")
    expect(page.get_by_label("Separator").locator(":checked")).to_have_text("Detected: semicolon")
    expect(page.locator("#id_date_order_error")).to_contain_text("“Jour”")
    assert serious_findings(page) == []
    page.get_by_label("Date order").select_option("dmy")
    expect(page.locator("#grid tbody")).to_contain_text("2026-02-01")
    page.get_by_label("Type of Code").select_option("string")
    press(page, "Import")
    page.wait_for_url("**/rows/", timeout=LONG)
    expected = {"Jour": "2026-02-01", "Libellé": "Café", "Code": "12", "Montant": "1234.50"}
    assert remote.rows("relevé") == [expected]


def test_a_workbook_s_second_sheet_replaces_a_table_after_a_warning(page, remote, choose):
    remote.sql("create table budget (old integer)")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for sheet, amount in (("Draft", 1), ("Final", 250)):
            cells = book.add_worksheet(sheet)
            cells.write_row(0, 0, ["account", "amount"])
            cells.write_row(1, 0, ["rent", amount])
    choose("plan.xlsx", content.getvalue())
    page.get_by_label("Sheet").select_option("Final")
    expect(page.locator("#grid tbody")).to_contain_text("250")
    page.get_by_label("Table name").fill("budget")
    expect(page.locator("#replacing")).to_contain_text("The table “budget” exists")
    page.get_by_label("Table name").press("Tab")
    expect(page.locator("#preview")).to_contain_text("not those of the earlier one, old")
    assert serious_findings(page) == []
    press(page, "Import")
    page.wait_for_url("**/budget/rows/", timeout=LONG)
    assert remote.rows("budget") == [{"account": "rent", "amount": 250}]
    expect(page.locator("#lineage")).to_contain_text("Upload")


def test_two_sheets_are_imported_from_one_upload(page, remote, choose):
    choose("months.xlsx", workbook(Jan=[["n"], [1]], Feb=[["n"], [22]]))
    page.get_by_label("Sheet").select_option("Jan")
    expect(page.locator("#grid tbody")).to_contain_text("1")
    press(page, "Import, then another sheet")
    expect(page.get_by_label("Table name")).to_have_value("Feb", timeout=LONG)
    expect(page.locator("#grid tbody")).to_contain_text("22")
    press(page, "Import")
    page.wait_for_url("**/Feb/rows/", timeout=LONG)
    assert (remote.rows("months"), remote.rows("Feb")) == ([{"n": 1}], [{"n": 22}])


def test_a_reports_subtotals_are_skipped_from_the_preview(page, remote, choose):
    choose("towns.csv", b"town,amount\na,1\nb,2\nTotal N,3\nc,4\nd,8\nTotal S,12\nTotal,15\n")
    expect(page.locator("#id_totals_error")).to_contain_text("totals among its rows: 3")
    page.get_by_label("Total rows").select_option("skip")
    expect(page.locator("#grid tbody tr")).to_have_count(4)
    press(page, "Import")
    page.wait_for_url("**/rows/", timeout=LONG)
    assert [row["amount"] for row in remote.rows("towns")] == [1, 2, 4, 8]

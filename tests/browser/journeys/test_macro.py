"""From an empty project to a downloaded workbook, by clicks and typing alone, in each language."""

from datetime import datetime

import openpyxl
from django.utils.translation import gettext as _
from playwright.sync_api import expect

from tests.browser.actions import LONG, field, follow, group, press, wait_for_form
from tests.browser.journeys.actions import create, name_and_save, open_tab, sign_in

FILES = {
    "en-GB": (
        "day,zone,country,amount\n"
        '2026-01-15,Europe,France,"1,234.50"\n'
        "2026-01-31,Europe,Spain,2000.25\n"
        "2026-01-20,Amérique,Peru,10500\n"
        "2026-02-14,Europe,France,999\n"
    ).encode(),
    "fr-FR": (
        "day;zone;country;amount\r\n"
        "15/01/2026;Europe;France;1 234,50\r\n"
        "31/01/2026;Europe;Spain;2000,25\r\n"
        "20/01/2026;Amérique;Peru;10 500\r\n"
        "14/02/2026;Europe;France;999\r\n"
    ).encode("cp1252"),
}
# The closing date, then the totals of France, Amérique and Europe up to that day.
WRITTEN = {
    "en-GB": ("2026-01-31", "1,234.50", "10,500.00", "3,234.75"),
    "fr-FR": ("31/01/2026", "1 234,50", "10 500,00", "3 234,75"),
}
TOTAL = (
    "select {closing} as closing, round(sum(amount), 2) as total from sales "
    "where day <= {closing} and country in (select member from {geo})"
)


def upload(page, content):
    open_tab(page, _("Tables"))
    follow(page, _("Upload a table"))
    file = {"name": "sales.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label(_("File")).set_input_files(file)
    expect(page.locator("#grid tbody")).to_contain_text("Amérique")
    press(page, _("Import"))
    page.wait_for_url("**/sales/rows/", timeout=LONG)


def add_row(page, list_label, text):
    wait_for_form(page)
    rows = group(page, list_label).get_by_role("group")
    count = rows.count()
    press(group(page, list_label), _("Add a row"))
    rows.nth(count).locator("input").first.fill(text)


def build_macro(page):
    open_tab(page, _("Workflows"))
    create(page, _("New workflow"), "total", _("Create workflow"))
    press(page, _("Convert to Advanced"))
    press(page, _("Convert to Macro…"))
    press(page.get_by_role("dialog"), _("Convert to Macro"))
    for name, direction, kind in [
        ("closing", "Input", "Scalar"),
        ("geo", "Input", "Dimension"),
        ("sales", "Input", "Table"),
        ("result", "Output", "Table"),
    ]:
        press(page, _("Add Port"))
        page.keyboard.type(name)
        port = group(page, _("Port")).last
        field(port, _("Direction")).select_option(label=_(direction))
        field(port, _("Kind")).select_option(label=_(kind))
    field(group(page, _("Port")).first, _("Type")).select_option(label=_("date"))
    press(page, _("Save Ports"))
    expect(page.get_by_text(_("The ports were saved."))).to_be_visible()

    follow(page, _("Open editor"))
    follow(page, _("SQL"))
    page.locator(".sql-editor").first.click()
    page.keyboard.insert_text(TOTAL)
    field(page, _("Target table")).fill("result")
    name_and_save(page, "sum")


def bind(page, closing, geo, destination):
    wait_for_form(page)
    field(page, _("Macro to Run")).select_option("total")
    field(group(page, "closing"), _("Value")).fill(closing)
    field(group(page, "geo"), _("Value")).fill(geo)
    expect(field(group(page, "sales"), _("Source table"))).to_have_value("sales")
    field(page, _("Destination")).fill(destination)


def build_caller(page, closing):
    open_tab(page, _("Workflows"))
    create(page, _("New workflow"), "close", _("Create workflow"))
    follow(page, _("Open editor"))

    follow(page, _("Load dimension"))
    field(page, _("Dimension")).fill("Geography")
    field(page, _("Source table")).fill("sales")
    for level in ("zone", "country"):
        add_row(page, _("Level columns"), level)
    name_and_save(page, "geography")

    follow(page, _("Macro: Run"))
    bind(page, closing, "Geography:France", "france")
    name_and_save(page, "once")

    follow(page, _("Extract"))
    field(page, _("Source table")).fill("sales")
    add_row(page, _("Group by"), "zone")
    field(page, _("Target table")).fill("zones")
    name_and_save(page, "zones")

    follow(page, _("Macro: Concurrent Run"))
    field(page, _("Table")).fill("zones")
    field(page, _("Concurrent Runs")).fill("2")
    bind(page, closing, "Geography:{zone}", "totals")
    add_row(page, _("Tag"), "zone")
    name_and_save(page, "each")


def expect_cells(page, *cells):
    expect(page.locator("#grid tbody td:not(.filler)")).to_have_text(list(cells))


def test_an_analyst_builds_a_macro_calls_it_and_downloads_its_figures(
    page, locale, server, analyst, tmp_path
):
    closing, france, america, europe = WRITTEN[locale]
    sign_in(page, server, analyst)
    expect(page.locator("html")).to_have_attribute("lang", locale[:2])
    # The same name within a minute is taken for a double click, and gives the same project.
    create(page, _("New project"), f"Journey {locale}", _("Create project"))
    upload(page, FILES[locale])
    build_macro(page)
    build_caller(page, closing)

    press(page, _("Run all"))
    expect(page.locator("#run-state")).to_have_text(_("Succeeded"), timeout=LONG)
    expect(page.locator("#counts")).to_contain_text(f"{_('Succeeded')} 2")
    follow(page.locator("#run-written"), "france")
    expect_cells(page, closing, france)
    page.go_back()
    follow(page.locator("#run-written"), "totals")
    follow(page.locator("#grid"), "zone")
    expect_cells(page, closing, america, "Amérique", closing, europe, "Europe")

    page.locator("summary", has_text=_("Download")).click()
    with page.expect_download() as download:
        follow(page, _("Excel workbook"))
    assert download.value.suggested_filename == "totals.xlsx"
    download.value.save_as(tmp_path / "totals.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "totals.xlsx").active.values
    assert header == ("closing", "total", "zone")
    day = datetime(2026, 1, 31)
    assert sorted(rows) == [(day, 3234.75, "Europe"), (day, 10500, "Amérique")]

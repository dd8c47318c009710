"""A macro that closes one entity, built with no SQL by clicks and typing, and its pack."""

from datetime import datetime

import openpyxl
from django.utils.translation import gettext as _
from playwright.sync_api import expect

from tests.browser.actions import LONG, field, follow, group, press, wait_for_form
from tests.browser.journeys.actions import create, name_and_save, open_tab, sign_in

TABLES = {
    "costs": "month,currency,cost\n2026-01-31,USD,124.9950\n2026-02-28,USD,-20.00\n",
    "rates": "currency,valid_from,rate\nUSD,2025-12-01,0.8\nUSD,2026-02-28,0.5\nUSD,2026-03-01,9\n",
    "headcount": "department,people\nSales,1\nPlant,1\nAdmin,1\n",
}
JANUARY, FEBRUARY = datetime(2026, 1, 31), datetime(2026, 2, 28)


def fill(scope, texts):
    for label, text in texts.items():
        field(scope, _(label)).fill(text)


def pick(scope, columns):
    """Each must be among those that its field offers."""
    for label, column in columns.items():
        pick_in(field(scope, _(label)), column)


def pick_in(control, column):
    control.focus()
    offered = control.page.locator(f"#column-list option[value='{column}']")
    expect(offered).to_be_attached(timeout=LONG)
    control.fill(column)


def choose(scope, label, option):
    field(scope, _(label)).select_option(label=_(option))


def new_row(scope, label):
    rows = group(scope, _(label))
    wait_for_form(rows.page)
    listed = rows.locator("> [role=group]")
    count = listed.count()
    press(rows.locator("> .list-end"), _("Add a row"))
    expect(listed.nth(count).locator("input").first).to_be_focused(timeout=LONG)
    return listed.nth(count)


def add_columns(scope, label, *columns):
    for column in columns:
        pick_in(new_row(scope, label).locator("input").first, column)


def add_step(page, kind, tables):
    follow(page.locator(".palette"), _(kind))
    wait_for_form(page)
    fill(page, tables)


def declare_macro(page):
    create(page, _("New workflow"), "spread", _("Create workflow"))
    press(page, _("Convert to Advanced"))
    press(page, _("Convert to Macro…"))
    press(page.get_by_role("dialog"), _("Convert to Macro"))
    for name, direction in {**dict.fromkeys(TABLES, "Input"), "result": "Output"}.items():
        press(page, _("Add Port"))
        page.keyboard.type(name)
        port = group(page, _("Port")).last
        choose(port, "Direction", direction)
        choose(port, "Kind", "Table")
    press(page, _("Save Ports"))
    expect(page.get_by_text(_("The ports were saved."))).to_be_visible()


def translate(page):
    add_step(page, "Join", {"Left table": "costs", "Right table": "rates", "Target table": "rated"})
    pick(new_row(page, "Keys"), {"Left column": "currency", "Right column": "currency"})
    page.locator("summary", has_text=_("In force on a date")).click()
    pick(
        page,
        {"Date of the left row": "month", "Date from which the right row applies": "valid_from"},
    )
    name_and_save(page, "rate")

    add_step(page, "Extract", {"Source table": "rated", "Target table": "euros"})
    formula = new_row(page, "Computed columns")
    fill(formula, {"Name": "amount"})
    pick(formula, {"From column": "cost"})
    choose(formula, "Operation", "multiplied by")
    pick(formula, {"With column": "rate"})
    rounded = new_row(page, "Computed columns")
    fill(rounded, {"Name": "amount"})
    pick(rounded, {"From column": "amount"})
    choose(rounded, "Operation", "rounded to decimals")
    fill(rounded, {"Value": "2"})
    name_and_save(page, "translate")


def allocate(page):
    tables = {"Source table": "euros", "Driver table": "headcount", "Target table": "parts"}
    add_step(page, "Allocate", tables)
    pick(page, {"Amount to split": "amount", "Weight": "people"})
    name_and_save(page, "split")

    add_step(page, "Window", {"Source table": "parts", "Target table": "result"})
    add_columns(page, "Group by", "department")
    add_columns(page, "Sort by", "month")
    computed = new_row(page, "Computed columns")
    fill(computed, {"Name": "ytd"})
    choose(computed, "Function", "Running sum")
    pick(computed, {"Column": "allocated"})
    name_and_save(page, "year to date")


def tie_out(page):
    add_step(page, "Extract", {"Source table": "result", "Target table": "added"})
    add_columns(page, "Group by", "month")
    total = new_row(page, "Totals")
    fill(total, {"Name": "amount"})
    pick(total, {"Column": "allocated"})
    name_and_save(page, "add up")

    tables = {"Left table": "euros", "Right table": "added", "Target table": "differences"}
    add_step(page, "Compare", tables)
    add_columns(page, "Match rows by", "month")
    add_columns(page, "Columns to compare", "amount")
    field(page, _("When there are differences")).select_option("fail")
    name_and_save(page, "tie out")


def export(page):
    texts = {"Document": "pack.xlsx", "Sheet": "Costs", "Source table": "result", "Title": "2026"}
    add_step(page, "Export workbook", texts)
    add_columns(page, "Totals", "allocated")
    add_columns(page, "Sort by", "month", "department")
    add_columns(page, "Columns", "department", "month", "allocated", "ytd")
    fill(new_row(page, "Sheets"), {"Sheet": "Differences", "Source table": "differences"})
    name_and_save(page, "pack")


def test_an_analyst_builds_a_close_and_downloads_its_pack(
    page,
    server,
    analyst,
    remote,
    tmp_path,
):
    for name, text in TABLES.items():
        assert remote.upload(name, text.encode())["state"] == "succeeded"
    sign_in(page, server, analyst)
    expect(page.get_by_role("heading", name=_("Projects"), exact=True)).to_be_visible()
    page.goto(f"{server.url}/{remote.base}workflows/")
    declare_macro(page)
    follow(page, _("Open editor"))
    translate(page)
    allocate(page)
    tie_out(page)
    export(page)

    open_tab(page, _("Workflows"))
    create(page, _("New workflow"), "close", _("Create workflow"))
    follow(page, _("Open editor"))
    add_step(page, "Macro: Run", {})
    field(page, _("Macro to Run")).select_option("spread")
    expect(field(group(page, "rates"), _("Source table"))).to_have_value("rates")
    fill(page, {"Destination": "charged"})
    name_and_save(page, "call")
    press(page, _("Run all"))
    expect(page.locator("#run-state")).to_have_text(_("Succeeded"), timeout=LONG)
    with page.expect_download() as download:
        follow(page.locator("#run-written"), "pack.xlsx")
    download.value.save_as(tmp_path / "pack.xlsx")

    pack = openpyxl.load_workbook(tmp_path / "pack.xlsx", data_only=True)
    assert pack["Costs"]["A1"].value == "2026"
    assert list(pack["Costs"].values)[2:] == [
        ("department", "month", "allocated", "ytd"),
        ("Admin", JANUARY, 33.34, 33.34),
        ("Plant", JANUARY, 33.33, 33.33),
        ("Sales", JANUARY, 33.33, 33.33),
        ("Admin", FEBRUARY, -3.34, 30),
        ("Plant", FEBRUARY, -3.33, 30),
        ("Sales", FEBRUARY, -3.33, 30),
        ("Total", None, 90, None),
    ]
    assert list(pack["Differences"].values) == [
        ("month", "finding", "amount_left", "amount_right", "amount_difference")
    ]

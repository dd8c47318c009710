"""The forms of the steps that a close needs, filled in with no SQL."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import field, group, press, save_step, serious_findings, sign_in
from tests.runs.parts import COSTS


@pytest.fixture
def project(server, analyst, remote, page):
    remote.sql(COSTS)
    remote.put({"name": "main"})
    sign_in(page, server, analyst)
    return f"{server.url}/projects/{remote.slug}/"


def fill(scope, values):
    for label, text in values.items():
        field(scope, label).fill(text)


def add_row(scope, name):
    rows = group(scope, name)
    rows.get_by_role("button", name="Add a row").last.click()
    expect(group(rows, "Row 1").first.locator("input").first).to_be_focused()
    return group(rows, "Row 1").first


def test_a_formula_shows_the_fields_of_its_operation(page, project):
    page.goto(f"{project}workflows/main/add-step/extract/")
    fill(page, {"Source table": "costs", "Target table": "coded"})
    formula = add_row(page, "Computed columns")
    fill(formula, {"Name": "code", "From column": "pool"})
    expect(field(formula, "Number of characters")).to_be_hidden()
    field(formula, "Operation").select_option(label="padded on the left")
    field(formula, "Number of characters").fill("5")
    expect(field(formula, "Otherwise, the value")).to_be_hidden()
    test = add_row(formula, "Only if")
    fill(test, {"Column": "pool", "Value": "IT"})
    field(formula, "Otherwise, the value").fill("none")
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("000IT")
    expect(page.locator("#preview")).to_contain_text("none")
    assert serious_findings(page) == []


def test_an_allocated_amount_is_explained_and_tied_out(page, project, remote):
    page.goto(f"{project}workflows/main/add-step/allocate/")
    fill(page, {"Name": "spread", "Source table": "costs", "Driver table": "headcount"})
    fill(page, {"Target table": "spread", "Amount to split": "amount", "Weight": "people"})
    fill(add_row(page, "Keys"), {"Source column": "pool", "Driver column": "pool"})
    save_step(page)
    assert remote.wait(remote.start("main"))["state"] == "succeeded"

    page.goto(f"{project}tables/spread/rows/")
    page.get_by_role("row").filter(has_text="33,333.34").get_by_role("link").click()
    expect(page.locator("#split")).to_contain_text("33,333.34 of 100,000.00")
    assert serious_findings(page) == []
    page.get_by_role("link", name="Find it in “headcount”").click()
    expect(page.locator("#grid tbody tr")).to_have_count(1)

    page.goto(f"{project}tables/")
    page.get_by_role("link", name="Compare tables").click()
    field(page, "Left table").select_option("costs")
    field(page, "Right table").select_option("headcount")
    press(page, "Show the differences")
    expect(page.locator("#counts")).to_contain_text("Rows only in “costs”: 4.")
    assert serious_findings(page) == []

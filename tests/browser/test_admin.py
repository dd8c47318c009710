import secrets

import pytest
from playwright.sync_api import expect

from tests.browser.actions import serious_findings
from tests.fixtures import SALES, call, script, total_macro


@pytest.fixture
def office(server, administrator, page):
    page.goto(f"{server.url}/admin/")
    page.get_by_label("Username").fill(administrator.name)
    page.get_by_label("Password").fill(administrator.password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Workers are taking runs.")).to_be_visible()
    return page


def open_tab(page, name):
    page.get_by_role("navigation", name="Administration").get_by_role("link", name=name).click()


def check(page):
    page.wait_for_load_state()
    assert serious_findings(page) == [], page.url


def test_an_administrator_mends_a_port_retries_a_run_and_deletes_a_project(office, remote):
    page, name = office, f"macro {secrets.token_hex(3)}"
    remote.sql(SALES)
    remote.put(total_macro(name=name))
    remote.put({"name": name + "s", "steps": [call(macro=name), script("fail", "select 1 / 0")]})
    remote.wait(remote.start(name + "s"))

    open_tab(page, "Workflows")
    page.get_by_role("link", name=name, exact=True).click()
    check(page)
    page.get_by_role("link", name="Edit ports").click()
    page.get_by_label("Name").first.fill("not a name")
    page.get_by_role("button", name="Save Ports").click()
    expect(page.get_by_text("cannot be used")).to_be_visible()
    check(page)
    page.get_by_label("Name").first.fill("region")
    page.get_by_label("Memo").first.fill("The region to close")
    page.get_by_role("button", name="Save Ports").click()
    expect(page.get_by_text("memo: The region to close")).to_be_visible()

    page.get_by_title("Switch between light and dark").click()
    open_tab(page, "Runs")
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    check(page)
    page.get_by_role("link", name=name + "s").click()
    check(page)
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.get_by_text("Retrying:")).to_be_visible()
    page.get_by_title("Switch between light and dark").click()

    open_tab(page, "Projects")
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name=remote.slug, exact=True))
    row.get_by_role("checkbox").check()
    page.get_by_label("Action:").select_option("delete_selected")
    page.get_by_role("button", name="Go").click()
    check(page)
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted: Shop.")).to_be_visible()
    assert remote.api.get(remote.base).status_code == 404

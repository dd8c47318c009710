import secrets

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fixtures import SALES, call, script, total_macro


@pytest.fixture(scope="module")
def administrator(server):
    return server.user(f"root-{secrets.token_hex(3)}", admin=True)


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
    found = Axe().run(page).response["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    print(
        page.url,
        [(v["id"], v["nodes"][0]["html"], v["nodes"][0]["failureSummary"]) for v in serious],
    )
    assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == [], page.url


def test_an_administrator_mends_a_port_retries_a_run_and_deletes_a_project(office, remote):
    page, name = office, f"macro {secrets.token_hex(3)}"
    remote.sql(SALES)
    remote.put(total_macro(name=name))
    remote.put({"name": name + "s", "steps": [call(macro=name), script("fail", "select 1 / 0")]})
    remote.wait(remote.start(name + "s"))
    page.reload()
    check(page)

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
    expect(page.get_by_role("cell", name="The region to close")).to_be_visible()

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
    check(page)
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name=remote.slug, exact=True))
    row.get_by_role("checkbox").check()
    page.get_by_label("Action:").select_option("delete_selected")
    page.get_by_role("button", name="Go").click()
    check(page)
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted: Shop.")).to_be_visible()
    assert remote.api.get(remote.base).status_code == 404


def test_the_forms_and_the_log_are_accessible(office, server):
    for path in ("auth/user/1/change", "auth/user/add", "projects/server/add", "admin/logentry"):
        office.goto(f"{server.url}/admin/{path}/")
        check(office)


def test_the_api_reference_opens_under_the_content_security_policy(page, server):
    page.goto(f"{server.url}/api/v1/docs/")
    page.get_by_text("Put workflow").click()
    expect(page.get_by_text("If-Match").first).to_be_visible()
    page.wait_for_timeout(1500)

import secrets

from playwright.sync_api import expect

from tests.browser.actions import field, press, serious_findings, sign_in
from tests.outside.servers import PASSWORD


def test_a_connection_is_registered_tested_browsed_and_imported_from(
    page, server, administrator, analyst, remote, outside_postgres
):
    name = f"erp-{secrets.token_hex(3)}"
    sign_in(page, server, administrator)
    page.goto(f"{server.url}/admin/connections/connection/add/")
    page.get_by_role("textbox", name="Name").fill(name)
    page.get_by_role("textbox", name="URL").fill(outside_postgres.address.url)
    page.get_by_role("textbox", name="Password").fill(PASSWORD)
    page.get_by_label(f"({remote.slug})").check()
    press(page, "Save")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    assert serious_findings(page) == []
    press(page, "Test the connection")
    expect(page.get_by_text("works: PostgreSQL")).to_be_visible()

    page.context.clear_cookies()
    sign_in(page, server, analyst)
    remote.put({"name": "main"})
    page.goto(f"{server.url}/projects/{remote.slug}/workflows/main/add-step/import_query/")
    page.get_by_text("Browse its tables").click()
    expect(page.get_by_text("Choose a connection to see its tables.")).to_be_visible()
    field(page, "Connection").select_option(name)
    page.get_by_text("public.gl", exact=True).click()
    expect(page.get_by_text("amount · numeric(12,2)")).to_be_visible()
    press(page, "Use as the query")
    press(page, "Preview")
    expect(page.locator("#preview").get_by_role("cell", name="10.50")).to_be_visible()
    assert serious_findings(page) == []
    field(page, "Search").fill("nothing")
    expect(page.get_by_text("sees no such table")).to_be_visible()
    field(page, "Target table").fill("entries")
    press(page, "Save")
    page.wait_for_url("**/editor/")
    assert remote.wait(remote.start("main"))["state"] == "succeeded"
    assert len(remote.rows("entries")) == 3

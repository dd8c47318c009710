import secrets

from playwright.sync_api import expect

from tests.browser.actions import field, press, save_step, serious_findings, sign_in
from tests.fixtures import SALES, Remote
from tests.sharing.parts import factor, scale


def test_a_macro_is_shared_found_called_and_upgraded(page, server, analyst):
    name = f"Caller {secrets.token_hex(4)}"
    remote = Remote(server.api(analyst.token), name)
    library = Remote(remote.api, "Library")
    library.put(factor(2))
    library.put(scale())
    remote.sql(SALES)
    remote.put({"name": "main"})
    sign_in(page, server, analyst)

    page.goto(f"{server.url}/{library.base}workflows/?selected=scale")
    press(page, "Share…")
    field(page, name).check()
    press(page.locator("#dialog"), "Save")
    expect(page.locator("#sharing").get_by_role("link", name=name)).to_be_visible()

    page.goto(f"{server.url}/{remote.base}library/")
    page.get_by_role("row").filter(has_text=library.slug).get_by_role("link").click()
    expect(page.get_by_text("pinned with it at revision 1")).to_be_visible()

    page.goto(f"{server.url}/{remote.base}workflows/main/add-step/macro_run/")
    page.get_by_role("combobox", name="Project").select_option(library.slug)
    expect(field(page, "Macro to Run").get_by_role("option", name="scale")).to_be_attached()
    # htmx listens to a new element only once it has settled.
    expect(page.locator(".htmx-added, .htmx-settling")).to_have_count(0)
    field(page, "Macro to Run").select_option("scale")
    expect(page.get_by_text("One row for each sale")).to_be_visible()
    expect(field(page, "Revision")).to_have_value("1")
    page.locator("[name='inputs.sales.table']").fill("sales")
    page.locator("[name='outputs.result.table']").fill("scaled")
    press(page, "Preview")
    expect(page.locator("#preview").get_by_role("cell", name="84")).to_be_visible()
    save_step(page)

    library.put(factor(3))
    page.reload()
    page.get_by_role("link", name="Compare and upgrade…").click()
    expect(page.locator("#pin-change ins")).to_contain_text("value: 3")
    assert serious_findings(page) == []
    save_step(page)
    assert remote.wait(remote.start("main"))["state"] == "succeeded"
    assert remote.rows("scaled") == [{"total": 126}]

from playwright.sync_api import expect

from tests.browser.actions import LONG, field, press, serious_findings, sign_in
from tests.fixtures import SALES, fan_out, query, total_macro


def test_the_editor_shows_a_step_s_rows_and_follows_a_run_that_starts_later(
    page, server, analyst, remote
):
    remote.sql(SALES)
    remote.put(total_macro())
    north = query("north 100%", "part", "select region, amount as cost from sales where amount > 9")
    remote.put({"name": "main", "type": "advanced", "steps": [north, fan_out("of_{region}")]})
    sign_in(page, server, analyst)
    main = f"{server.url}/{remote.base}workflows/main/"

    page.goto(f"{main}add-step/extract/")
    field(page, "Source table").fill("part")
    press(page.get_by_role("group", name="Group by", exact=True), "Add a row")
    expect(page.locator("#column-list option[value=cost]")).to_be_attached(timeout=LONG)

    page.goto(f"{main}editor/")
    pane, node = page.locator("#rows-pane"), page.locator('.node[data-step="north 100%"]')
    place = node.bounding_box()
    node.click()
    expect(pane).to_contain_text("Not made yet")
    assert node.bounding_box() == place
    remote.wait(remote.start("main"))
    expect(pane.locator("tbody tr")).to_have_text(["N10", "N20"], timeout=LONG)
    expect(node).to_contain_text("2 rows")
    assert serious_findings(page) == []

    page.locator(".node[data-step=each]").click()
    field(pane, "Table").select_option("of_S")
    expect(pane.locator("tbody tr")).to_have_text(["S5"])
    page.get_by_title("Disable").click()
    expect(pane).to_contain_text("out of date")

    page.get_by_title("Show or hide the rows").click()
    page.reload()
    expect(page.locator("#rows-fold")).to_have_attribute("aria-expanded", "false")

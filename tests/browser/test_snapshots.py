from playwright.sync_api import expect

from tests.browser.actions import field, group, press, serious_findings, sign_in
from tests.fixtures import query


def test_a_run_is_kept_compared_with_an_upload_and_restored(page, server, analyst, remote):
    balances = "select * from (values ('cash', 1200.50), ('debt', -300)) v (account, amount)"
    run = remote.run(query("one", "balances", balances), query("two", "rates", "select 1.1 as r"))
    remote.sql("update rates set r = 1.2")
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{remote.base}runs/{run['id']}/")
    press(page, "Take a snapshot…")
    dialog = page.get_by_role("dialog")
    field(dialog, "Name").fill("January, as signed off")
    press(dialog, "Take snapshot")
    expect(dialog).to_contain_text("no longer hold this run’s figures: rates")
    field(dialog, "Leave out the tables that have changed").check()
    press(dialog, "Take snapshot")
    expect(page.get_by_text("Left out: rates")).to_be_visible()

    remote.upload("balances", b"account,amount\ncash,1250.75\nstock,40\n")
    page.get_by_role("link", name="January, as signed off", exact=True).click()
    field(page, "Filter on account").fill("debt")
    press(page, "Apply filters")
    expect(page.locator("#grid tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Compare with today").click()
    field(group(page, "Match rows by"), "account").check()
    press(page, "Compare")
    expect(page.locator("#listing")).to_contain_text("1,200.50 → 1,250.75")
    expect(page.locator("#totals")).to_contain_text("390.25")
    assert serious_findings(page) == []

    press(page, "Restore…")
    press(dialog, "Restore")
    expect(page.locator("#grid")).to_contain_text("debt")
    page.get_by_role("link", name="Snapshots").click()
    expect(page.locator("#listing .tag")).to_have_text(
        ["before a restore", "before an upload", "of a run"]
    )
    page.get_by_title("Delete balances@January").click()
    press(dialog, "Delete snapshot")
    expect(page.locator("#listing tbody tr")).to_have_count(2)

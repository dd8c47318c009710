import pytest
from playwright.sync_api import expect

from tests.browser.actions import set_language, sign_in
from tests.fixtures import port, total_macro
from tests.workflows.items import DAY, ITEMS, extract

TYPED = {
    "en": {"amount": "1,000.50", "shown": "1000.50", "day": "2026-02-01", "unclear": "1,2"},
    "fr": {"amount": "1 000,50", "shown": "1000,50", "day": "01/02/2026", "unclear": "1.500"},
}


@pytest.mark.parametrize("language", TYPED)
def test_values_are_typed_in_the_language_of_the_page(page, server, analyst, remote, language):

    def submit(scope):
        page.locator(f"{scope} [type=submit]").click()

    typed, base = TYPED[language], f"{server.url}/projects/{remote.slug}"
    remote.sql(ITEMS)
    step = extract(where=[{"column": "amount", "value": "0"}])
    remote.put(
        {"name": "main", "variables": {"rate": 1.5, "day": DAY, "on": True}, "steps": [step]}
    )
    sign_in(page, server, analyst)
    set_language(page, server, language)

    page.goto(f"{base}/tables/items/rows/")
    page.locator("[name='f.amount']").fill(typed["unclear"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").filter(has_text=typed["unclear"])).to_be_visible()
    page.locator("[name='f.amount']").fill(f"..{typed['amount']}")
    page.locator("[name='f.code']").fill("0..9")
    page.keyboard.press("Enter")
    expect(page.locator("#grid tbody tr")).to_have_count(2)
    page.get_by_role("link", name="amount", exact=True).click()
    expect(page.locator("[aria-sort=ascending]")).to_be_visible()
    page.locator(".toolbar-actions summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV", exact=True).click()
    lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert [line[0] for line in lines[1:]] == ["2", "1"]

    page.goto(f"{base}/workflows/main/steps/e/")
    value = page.locator("[name='where.0.value']")
    value.fill(typed["unclear"])
    submit("#definition")
    expect(value).to_have_attribute("aria-invalid", "true")
    value.fill(typed["amount"])
    submit("#definition")
    page.wait_for_url("**/editor/")
    page.goto(f"{base}/workflows/main/steps/e/")
    expect(value).to_have_value(typed["shown"])

    page.goto(f"{base}/workflows/main/schedules/new/")
    page.locator("[name=variables]").fill(f"rate = {typed['amount']}\nday = 31/12/25")
    submit(".dialog")
    expect(page.get_by_text("31/12/25", exact=False).last).to_be_visible()
    expect(page.locator(".is-invalid")).to_be_visible()
    page.locator("[name=variables]").fill(f"rate = {typed['amount']}\nday = {typed['day']}")
    submit(".dialog")
    expect(page.get_by_text(f"rate = {typed['shown']}")).to_be_visible()

    page.goto(f"{base}/variables/new/")
    page.locator("[name=name]").fill("limit")
    page.locator("[name=type]").select_option("decimal")
    page.locator("[name=value]").fill(typed["amount"])
    submit(".dialog")
    page.wait_for_url("**/variables/")
    page.goto(f"{base}/variables/limit/edit/")
    expect(page.locator("[name=value]")).to_have_value(typed["shown"])

    page.goto(f"{base}/workflows/main/run/")
    page.get_by_label("day", exact=True).fill(typed["day"])
    submit(".dialog")
    page.wait_for_url("**/runs/*/")
    assert remote.wait({"id": page.url.split("/")[-2], "state": "queued"})["state"] == "succeeded"
    assert [row["id"] for row in remote.rows("found")] == [1]

    macro = total_macro()
    macro["ports"].append(port("rate", "input", "scalar", type="decimal", default=0))
    remote.put(macro)
    page.goto(f"{base}/workflows/?selected=total")
    page.locator(".port-default input").last.fill(typed["amount"])
    with page.expect_response("**/ports/"):
        submit("#ports")
    page.reload()
    expect(page.locator(".port-default input").last).to_have_value(typed["shown"])

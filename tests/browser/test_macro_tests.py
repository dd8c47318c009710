from playwright.sync_api import expect

from tests.browser.actions import PASTE, field, press, serious_findings, set_language, sign_in
from tests.fixtures import SALES, total_macro


def paste_table(page, port, text):
    page.locator(f"[data-grid=port-{port}] th input").first.evaluate(PASTE, text)


def test_a_test_is_pasted_mended_and_made_from_a_test_run(page, server, analyst, remote):
    remote.sql(SALES)
    remote.put(total_macro())
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{remote.base}workflows/total/editor/")
    page.get_by_role("link", name="No tests").click()
    page.get_by_role("link", name="New test").click()
    expect(field(page, "1, row 1").first).to_be_visible()
    page.locator("#test-name").fill("two sales")
    page.locator("[name=port-region]").fill("North")
    paste_table(page, "sales", 'amount\tnote\r\n1,000.50\t"two\nlines"\r\n2O\t\r\n')
    paste_table(page, "result", "total\tregion\n1,020.05\tNorth\n")
    field(page.locator("[data-grid=port-sales]"), "Column type").first.select_option("decimal")
    press(page, "Save the test")
    expect(page.get_by_role("alert")).to_contain_text("sales › amount, row 2 › “2O” is not")
    assert serious_findings(page) == []
    field(page, "amount, row 2").fill("20")
    press(page, "Save the test")
    expect(page.locator("#verdict")).to_have_text("Tests failed")
    expect(page.locator("mark")).to_have_text(["1,020.05", "1,020.50"])
    assert serious_findings(page) == []

    set_language(page, server, "fr")
    page.get_by_role("link", name="two sales", exact=True).click()
    expect(field(page, "amount, ligne 1")).to_have_value("1000,50")
    field(page, "total, ligne 1").fill("1 020,5")
    press(page, "Enregistrer le test")
    expect(page.locator("#verdict")).to_have_text("Tests réussis")

    inputs = {"region": {"value": "N"}, "sales": {"table": "sales"}}
    url = f"{remote.base}workflows/total/"
    run = remote.wait(remote.ok(remote.api.post(f"{url}test-runs/", json={"inputs": inputs})))
    page.goto(f"{server.url}/{remote.base}runs/{run['id']}/")
    page.get_by_role("link", name="Enregistrer comme test…").click()
    expect(field(page, "total, ligne 1")).to_have_value("42")
    page.locator("#test-name").fill("tout")
    press(page, "Enregistrer le test")
    expect(page.locator(".test .state")).to_have_text(["Succès", "Succès"])
    press(page, "Lancer les tests")
    expect(page.locator("#run-state")).to_have_text("Succès")
    typed = remote.ok(remote.api.get(url))["tests"][0]["inputs"]["sales"]["rows"]
    assert typed == [{"amount": "1000.50", "note": "two\nlines"}, {"amount": "20", "note": None}]

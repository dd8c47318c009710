"""Editing a table, adding to it and querying it, in both languages and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import LONG, PASTE, field, press, serious_findings, set_language, sign_in

RATES = """create table rates as select 'C' || n as code, n * 1.5 as rate,
    date '2026-01-01' as since from generate_series(1, 60) n"""


@pytest.fixture(params=["en", "fr"])
def say(request, page, server, analyst):
    """Picks the text for the page's language. French is shown on a phone."""
    sign_in(page, server, analyst)
    set_language(page, server, request.param)
    if request.param == "fr":
        page.set_viewport_size({"width": 390, "height": 800})
    return lambda english, french: french if request.param == "fr" else english


def check_page(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert serious_findings(page) == []


def test_cells_are_typed_pasted_and_saved_beside_a_runs_change(page, server, remote, say):
    def cell(column, row):
        return field(page, f"{column}, {say('row', 'ligne')} {row}")

    remote.sql(RATES)
    page.goto(f"{server.url}/{remote.base}tables/rates/rows/")
    expect(page.locator("#totals")).to_contain_text(say("2,745.0", "2 745,0"))
    page.locator("#filter-2").fill(">2")
    page.locator("#filter-2").press("Enter")
    expect(page.locator("#totals")).to_contain_text(say("2,743.5", "2 743,5"))
    check_page(page)
    page.locator("#edit-rows").click()

    expect(cell("rate", 1)).to_have_value(say("3.0", "3,0"))
    cell("rate", 1).fill(say("1,000.25", "1 000,25"))
    cell("rate", 1).press("Enter")
    page.keyboard.type("9")
    page.locator("[data-delete]").nth(2).click()
    cell("since", 1).evaluate(PASTE, "a\tb")
    expect(page.locator(".note-error")).to_be_visible()
    page.locator("#next-rows").click()
    day, half = say("2026-02-01", "01/02/2026"), say("0.5", "0,5")
    pasted = f'"two\n""lines"""\t{half}\t{day}\r\n"007"\tnope\t\r\n'
    cell("code", 59).evaluate(PASTE, pasted)
    remote.sql("update rates set rate = 0 where code = 'C3'")
    page.locator("#previous-rows").click()
    page.locator("#save").click()
    expect(cell("rate", 60)).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#refusal")).to_contain_text("nope")
    check_page(page)

    cell("rate", 60).fill("7")
    page.locator("#save").click()
    expect(cell("code", 2)).to_have_attribute("aria-invalid", "true")
    check_page(page)
    page.locator("[data-undo]").nth(1).click()
    page.locator("#save").click()
    expect(page.locator("#filter-2")).to_have_value(">2")
    rows = [list(row.values()) for row in remote.rows("rates")]
    assert [row[:2] for row in rows[:3]] == [["C1", "1.5"], ["C2", "1000.25"], ["C5", "7.5"]]
    assert rows[-3:] == [
        ['two\n"lines"', "0.5", "2026-02-01"],
        ["C3", "0", "2026-01-01"],
        ['"007"', "7", None],
    ]
    page.get_by_role("link", name=say("Edits", "Modifications"), exact=True).click()
    expect(page.locator(".edit").first).to_contain_text(say("3.0 → 1,000.25", "3,0 → 1 000,25"))
    check_page(page)


def test_a_file_updates_a_table_by_key(page, server, remote, say):
    remote.upload("rates", b"code,rate\nUSD,1.1\nGBP,0.8\n")
    page.goto(f"{server.url}/{remote.base}tables/upload/")
    file = {"name": "rates.csv", "mimeType": "text/csv", "buffer": b"code,rate\nUSD,1.2\nCHF,1\n"}
    page.locator("[type=file]").set_input_files(file)
    field(page, say("Update it by key", "La mettre à jour par clé")).check()
    expect(field(page, "code")).to_be_visible()
    page.locator("#import").click()
    expect(page.locator("#id_keys_error")).to_be_visible()
    field(page, "code").check()
    expect(page.locator("#id_keys_error")).to_be_hidden()
    check_page(page)
    page.locator("#import").click()
    page.wait_for_url("**/rates/rows/", timeout=LONG)
    rates = {row["code"]: row["rate"] for row in remote.rows("rates")}
    assert rates == {"USD": "1.2", "GBP": "0.8", "CHF": "1"}


def test_a_query_is_run_stopped_downloaded_and_saved(page, server, remote, say, console_errors):
    def run(text):
        page.locator(".sql-editor").click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(text)
        page.keyboard.press("Control+Enter")

    remote.sql(RATES)
    page.goto(f"{server.url}/{remote.base}tables/")
    page.get_by_role("link", name=say("Query", "Requête"), exact=True).click()
    run("select pg_sleep(600)")
    page.locator("#stop-query").click()
    expect(page.locator("#stop-query")).to_be_hidden()
    # HTMX logs a request that is given up.
    console_errors[:] = [text for text in console_errors if not text.startswith("htmx:")]
    run("select rate frm rates")
    expect(page.locator("#answer")).to_contain_text(say("syntax error", "erreur de syntaxe"))
    run("select code, rate * 100 as cents\nfrom rates order by rate desc")
    expect(page.locator("#answer tbody tr").first).to_contain_text(say("9,000.0", "9 000,0"))
    check_page(page)

    page.reload()
    page.locator("#definition summary").click()
    with page.expect_download() as download:
        press(page, "CSV")
    assert download.value.path().read_text().split()[1] == "C60,9000.0"
    press(page, say("Save as a step…", "Enregistrer comme étape…"))
    dialog = page.get_by_role("dialog")
    for name, text in {"workflow": "cents", "name": "a/b", "target": "cents"}.items():
        dialog.locator(f"[name={name}]").fill(text)
    press(dialog, say("Save", "Enregistrer"))
    expect(dialog.locator("[name=name]")).to_have_attribute("aria-invalid", "true")
    check_page(page)
    dialog.locator("[name=name]").fill("in cents")
    press(dialog, say("Save", "Enregistrer"))
    page.wait_for_url("**/workflows/cents/**")
    assert remote.wait(remote.start("cents"))["state"] == "succeeded"
    assert remote.rows("cents")[0] == {"code": "C60", "cents": "9000.0"}

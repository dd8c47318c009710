"""A first month's file and a second one, by upload and by step, in both languages."""

from django.utils.translation import gettext as _
from playwright.sync_api import expect

from tests.browser.actions import LONG, field, follow, press, serious_findings
from tests.browser.journeys.actions import sign_in
from tests.runs.uploads import FEBRUARY, JANUARY, RENAMED


def test_an_upload_remembers_and_asks_about_a_change(page, server, analyst, remote):
    def choose(name, content):
        page.goto(f"{server.url}/{remote.base}tables/")
        follow(page, _("Upload a table"))
        file = {"name": name, "mimeType": "text/csv", "buffer": content}
        field(page, _("File")).set_input_files(file)
        field(page, _("Table name")).fill("ledger")
        field(page, _("Table name")).press("Tab")

    sign_in(page, server, analyst)
    choose("january.csv", JANUARY)
    press(page, _("Import"))
    page.wait_for_url("**/ledger/rows/", timeout=LONG)

    choose("february.csv", FEBRUARY)
    remembered = _("Remembered: %(value)s") % {"value": _("day first")}
    expect(field(page, _("Date order")).locator(":checked")).to_have_text(remembered)
    press(page, _("Import"))
    page.wait_for_url("**/ledger/rows/", timeout=LONG)
    assert remote.rows("ledger") == [
        {"day": "2026-02-01", "code": "12", "amount": None, "paid": None}
    ]

    choose("march.csv", RENAMED)
    expect(page.locator("#changes")).to_contain_text("amount")
    assert serious_findings(page) == []
    field(page, _("Accept these changes")).check()
    expect(page.locator("#changes .field-error")).to_have_count(0)
    press(page, _("Import"))
    page.wait_for_url("**/ledger/rows/", timeout=LONG)
    assert remote.rows("ledger")[0]["net"] == "2.50"


def test_a_step_remembers_its_preview_s_file(page, server, analyst, remote):
    def save(content):
        remote.api.put(f"{remote.base}documents/a.csv", content=content).raise_for_status()

    save(JANUARY)
    remote.run({"name": "read", "type": "import_file", "path": "a.csv", "target": "ledger"})
    sign_in(page, server, analyst)
    form = f"{server.url}/{remote.base}workflows/main/steps/read/"
    for content, column in ((JANUARY, "amount"), (RENAMED, "net")):
        save(content)
        page.goto(form)
        press(page, _("Preview"))
        expect(page.locator("#preview table")).to_be_visible()
        press(page, _("Remember this file"))
        expect(page.locator("#field-remembered")).to_contain_text(f"{column} · numeric")
        assert serious_findings(page) == []
        press(page, _("Save"))
        page.wait_for_url("**/editor/")
        assert remote.wait(remote.start("main"))["state"] == "succeeded"
    assert remote.rows("ledger")[0]["day"] == "2026-03-01"

"""From a folder of files to a pack, through the steps' forms, in both languages."""

import io

import openpyxl
from django.utils.translation import gettext as _
from playwright.sync_api import expect

from tests.browser.actions import LONG, field, group, press, serious_findings
from tests.browser.journeys.actions import sign_in

FILES = {"fr.csv": "account;amount\n007;1 234,50\n", "us.txt": "amount,account,note\n0.25,401,a\n"}


def test_a_folder_is_listed_imported_and_made_a_pack(page, server, analyst, remote, locale):
    def add(kind, **texts):
        page.goto(f"{server.url}/{remote.base}workflows/main/add-step/{kind}/")
        for label, text in texts.items():
            field(page, _(label)).fill(text)

    def offered(control):
        control.focus()
        return control.evaluate("field => [...field.list.options].map(({value}) => value)")

    def preview_and_save(shown):
        press(page, _("Preview"))
        expect(page.locator("#preview")).to_contain_text(shown, timeout=LONG)
        assert serious_findings(page) == []
        press(page, _("Save"))
        page.wait_for_url("**/editor/**")

    def row_of(label):
        rows = group(page, _(label))
        press(rows, _("Add a row"))
        return rows.locator(".list-row input")

    for name, text in FILES.items():
        remote.api.put(f"{remote.base}documents/in/{name}", content=text).raise_for_status()
    remote.put({"name": "main"})
    sign_in(page, server, analyst)

    add("list_documents", **{"Folder": "in", "Names": "*.csv", "Target table": "files"})
    assert offered(field(page, _("Folder"))) == ["in"]
    preview_and_save("in/us.txt")

    add("import_file", **{"Document": "in/*.*", "Target table": "t", "Column for the path": "file"})
    assert offered(field(page, _("Document")))[0] == "in/*.*"
    preview_and_save("007")
    assert remote.wait(remote.start("main"))["state"] == "succeeded"

    add(
        "export_workbook", Document="pack.xlsx", Sheet="All", Title="Group", **{"Source table": "t"}
    )
    total = row_of("Totals")
    assert "amount" in offered(total)
    total.fill("amount")
    cells = row_of("Number formats")
    assert "amount" in offered(cells.first)
    cells.first.fill("amount")
    cells.last.fill(offered(cells.last)[0])
    preview_and_save("in/fr.csv")
    assert remote.wait(remote.start("main"))["state"] == "succeeded"
    saved = remote.api.get(f"{remote.base}documents/pack.xlsx").content
    total = openpyxl.load_workbook(io.BytesIO(saved), data_only=True)["All"]["B6"]
    assert (total.value, total.number_format) == (1234.75, "#,##0.00")

    add("mail_document", Document="pack.xlsx", Subject="Pack", Message="Hello,\nhere it is.")
    group(page, _("Recipients")).locator(".list-row input").fill("ana@example.com")
    preview_and_save("MACROPORTAL_EMAIL_HOST")

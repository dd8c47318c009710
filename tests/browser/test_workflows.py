import pytest
from playwright.sync_api import expect

from tests.browser.actions import press, serious_findings, sign_in
from tests.fixtures import call, query, total_macro
from tests.schedules.parts import YEARLY


@pytest.fixture
def listing(server, analyst, remote, page):
    sign_in(page, server, analyst)
    return f"{server.url}/{remote.base}workflows/"


def ports_of(remote, name):
    return remote.ok(remote.api.get(f"{remote.base}workflows/{name}/"))["ports"]


def test_a_workflow_becomes_a_macro_with_ports_that_outlive_a_demotion(page, remote, listing):
    page.goto(listing)
    dialog, kind = page.get_by_role("dialog"), page.locator("#workflow-type")
    press(page, "New workflow")
    dialog.get_by_label("Name").fill("close")
    press(dialog, "Create workflow")
    expect(kind).to_have_text("Standard")
    press(page, "Convert to Advanced")
    expect(kind).to_have_text("Advanced")
    press(page, "Convert to Macro…")
    expect(dialog).to_be_visible()
    assert serious_findings(page) == []
    press(dialog, "Convert to Macro")
    expect(kind).to_have_text("Macro")

    ports = page.get_by_role("group", name="Port", exact=True)
    for name, port_kind in (("year", "Scalar"), ("unwanted", "Dimension"), ("sales", "Table")):
        press(page, "Add Port")
        page.keyboard.type(name)
        ports.last.get_by_label("Kind").select_option(label=port_kind)
    expect(ports.last.get_by_label("Default")).to_be_hidden()
    expect(ports.nth(1).get_by_label("Type", exact=True)).to_be_hidden()
    press(ports.last, "Declare a column")
    page.keyboard.type("amount")
    ports.last.get_by_label("Column type").select_option("decimal")
    ports.first.get_by_label("Type", exact=True).select_option("integer")
    ports.first.get_by_label("Default").fill("2.7")
    ports.first.get_by_label("Memo").fill("The year to close")
    press(ports.nth(1), "Remove this port")
    press(ports.last, "Move this port up")
    press(page, "Save Ports")
    default = ports.last.get_by_label("Default")
    expect(default).to_have_accessible_description("“2.7” is not an integer, such as 12.")
    expect(default).to_be_focused()
    assert serious_findings(page) == []
    default.fill("2026")
    press(page, "Save Ports")
    expect(page.get_by_text("The ports were saved.")).to_be_visible()
    sales, year = ports_of(remote, "close")
    assert sales["columns"] == [{"name": "amount", "type": "decimal"}]
    assert (year["type"], year["default"], year["memo"]) == ("integer", 2026, "The year to close")

    press(page, "Demote to Advanced…")
    press(dialog, "Demote to Advanced")
    expect(kind).to_have_text("Advanced")
    expect(ports).to_have_count(0)
    press(page, "Convert to Macro…")
    press(dialog, "Convert to Macro")
    expect(ports.last.get_by_label("Name")).to_have_value("year")


def test_selecting_a_row_has_its_own_address_and_spares_unsaved_ports(page, remote, listing):
    remote.put(total_macro())
    remote.put({"name": "main", "steps": [call()]})
    page.goto(listing)
    title = page.locator("#details .panel-title")
    page.get_by_role("link", name="total", exact=True).click()
    expect(page).to_have_url(f"{listing}?selected=total")
    expect(page.locator("#callers")).to_contain_text("main › once")
    page.get_by_label("Memo").first.fill("Unsaved")
    page.once("dialog", lambda question: question.dismiss())
    page.get_by_role("link", name="main", exact=True).click()
    expect(page.get_by_label("Memo").first).to_have_value("Unsaved")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("link", name="main", exact=True).click()
    expect(title).to_have_text("main")
    page.go_back()
    expect(title).to_have_text("total")


def test_a_revision_is_read_and_restored(page, remote, listing):
    for text in ("select 1", "select 2"):
        remote.put({"name": "main", "steps": [query("a", "a", text)]})
    page.goto(f"{listing}?selected=main")
    page.get_by_role("link", name="Revisions").click()
    expect(page.get_by_role("insertion")).to_contain_text("select 2")
    assert serious_findings(page) == []
    page.get_by_role("link", name="1", exact=True).click()
    press(page, "Restore revision 1…")
    press(page.get_by_role("dialog"), "Restore")
    expect(page.locator("#details")).to_contain_text("revision 3")


def test_a_port_is_renamed_with_its_callers_and_a_break_is_confirmed(page, remote, listing):
    remote.put(total_macro())
    remote.put({"name": "main", "steps": [call()]})
    page.goto(f"{listing}?selected=total")
    page.get_by_label("Name", exact=True).first.fill("area")
    press(page, "Save Ports")
    expect(page.get_by_label("Also rename in the macro’s steps")).to_be_checked()
    assert serious_findings(page) == []
    press(page, "Save Ports")
    expect(page.get_by_text("The ports were saved.")).to_be_visible()
    [step] = remote.ok(remote.api.get(f"{remote.base}workflows/main/"))["steps"]
    assert step["inputs"]["sales"]["filter"] == "region = {area}"

    page.goto(f"{listing}total/editor/?step=sum")
    press(page.locator("#inspector"), "Delete")
    expect(page.get_by_role("alert")).to_contain_text("main › once")
    press(page, "Make my change anyway")
    expect(page.get_by_text("No steps yet")).to_be_visible()
    page.goto(listing)
    expect(page.get_by_role("row").filter(has_text="Broken")).to_contain_text("main")


def test_a_project_variable_is_deleted_only_once_what_needs_it_was_shown(page, remote, listing):
    remote.ok(remote.api.put(f"{remote.base}variables/year/", json={"value": 2026}))
    remote.put({"name": "close", "steps": [query("totals", "totals", "select {year} as year")]})
    schedule = {"cron": "0 3 29 2 *"}
    remote.ok(remote.api.post(f"{remote.base}workflows/close/schedules/", json=schedule))
    page.goto(listing.replace("workflows/", "variables/"))
    press(page, "Delete year")
    dialog = page.get_by_role("dialog")
    press(dialog, "Delete")
    expect(dialog.get_by_role("alert")).to_contain_text("close › totals")
    expect(dialog.get_by_role("alert")).to_contain_text("will not start")
    assert serious_findings(page) == []
    press(dialog, "Delete")
    expect(page.get_by_text("The variable was deleted.")).to_be_visible()


def test_an_import_shows_what_it_will_change_and_changes_nothing_else(
    server, remote, analyst, page
):
    def choose(text):
        file = {"name": "w.yaml", "mimeType": "application/yaml", "buffer": text.encode()}
        page.get_by_label("YAML file").set_input_files(file)

    remote.put(YEARLY)
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{remote.base}import-workflows/")
    choose("name: a\ntype: other")
    expect(page.get_by_text("Line 2, workflow “a”, type")).to_be_visible()
    choose("name: close\n---\nname: fresh")
    expect(page.get_by_role("row", name="close")).to_contain_text("Will be replaced")
    expect(page.get_by_role("row", name="fresh")).to_contain_text("Will be created")
    assert serious_findings(page) == []
    remote.put(YEARLY | {"description": "Changed meanwhile"})
    press(page, "Import")
    expect(page.get_by_text("so nothing was imported")).to_be_visible()
    assert len(remote.results(f"{remote.base}workflows/")) == 1
    press(page, "Import")
    expect(page.get_by_text("2 workflows were imported.")).to_be_visible()
    exported = page.request.get(f"{server.url}/{remote.base}export-workflows/?name=fresh")
    assert exported.text() == "name: fresh\ntype: standard\nformat_version: 1\nsteps: []\n"

"""Two people in one workflow, and one person with Undo, the arrow keys and Back."""

import re
import secrets

import pytest
from playwright.sync_api import expect

from tests.browser.actions import LONG, field, group, press, save_step, serious_findings, sign_in
from tests.browser.editor import Editor, middle
from tests.fixtures import total_macro


@pytest.fixture(scope="module")
def colleague(server):
    return server.user(f"olga-{secrets.token_hex(3)}")


@pytest.fixture
def theirs(browser, server, remote, colleague, editor):
    """The same editor in a colleague's browser."""
    member = {"role": "editor"}
    remote.ok(remote.api.put(f"{remote.base}members/{colleague.name}/", json=member))
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB") as context:
        page = context.new_page()
        sign_in(page, server, colleague)
        yield Editor(page, remote, editor.url)


@pytest.fixture
def mine(editor):
    return editor


def open_form(who, name):
    who.page.goto(who.url.replace("editor/", f"steps/{name}/"))


def type_sql(page, text):
    page.locator(".sql-editor").first.click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)
    page.keyboard.press("Escape")


def test_two_step_forms_merge_and_a_clash_shows_both_sides(page, mine, theirs, colleague):
    mine.put("advanced", a="", b="")
    for who in (mine, theirs):
        open_form(who, "b")
    field(theirs.page, "Name").fill("second")
    field(theirs.page, "a").check()
    type_sql(theirs.page, "select 2 as theirs")
    save_step(theirs.page)

    field(page, "Target table").fill("mine")
    type_sql(page, "select 3 as mine")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(colleague.name)
    expect(page.get_by_role("alert")).to_be_focused()
    expect(page.locator(".clash samp")).to_have_text(["select 3 as mine", "select 2 as theirs"])
    expect(page.locator(".sql-editor").first).to_contain_text("select 3 as mine")
    assert serious_findings(page) == []
    type_sql(page, "select 2 as theirs, 3 as mine")
    page.get_by_role("radio", name=re.compile("^Mine")).check()
    save_step(page)
    step = mine.saved(3)["second"]
    assert (step["after"], step["target"]) == (["a"], "mine")
    assert step["query"] == "select 2 as theirs, 3 as mine"


def test_two_port_editors_merge_through_a_rename(page, server, remote, mine, theirs):
    remote.put(total_macro())
    for who in (mine, theirs):
        who.page.goto(f"{server.url}/{remote.base}workflows/?selected=total")
    first = group(theirs.page, "Port").first
    field(first, "Name").fill("zone")
    field(first, "Memo").fill("Their words")
    press(theirs.page, "Add Port")
    theirs.page.keyboard.type("year")
    press(theirs.page, "Save Ports")
    expect(theirs.page.get_by_role("radio", name="Also rename")).to_be_checked()
    press(theirs.page, "Save Ports")
    expect(theirs.page.get_by_text("The ports were saved.")).to_be_visible()

    first = group(page, "Port").first
    field(first, "Default").fill("N")
    field(first, "Memo").fill("My words")
    press(page, "Save Ports")
    expect(page.locator(".clash samp")).to_have_text(["My words", "Their words"])
    expect(field(first, "Default")).to_have_value("N")
    page.get_by_role("radio", name=re.compile("^Theirs")).check()
    press(page, "Save Ports")
    expect(field(first, "Name")).to_have_value("zone")
    zone, *others = remote.ok(remote.api.get(f"{remote.base}workflows/total/"))["ports"]
    assert (zone["default"]["value"], zone["memo"]) == ("N", "Their words")
    assert [port["name"] for port in others] == ["sales", "result", "year"]


def test_two_canvases_merge_and_each_undoes_their_own_changes(page, mine, theirs):
    mine.open("advanced", "?step=c", a="", b="", c="")
    theirs.page.goto(f"{theirs.url}?step=b")
    press(page, "Delete")
    mine.saved(2)
    press(theirs.page, "Duplicate")
    assert list(theirs.saved(3)) == ["a", "b", "b (2)"]
    press(page, "Undo")
    assert list(mine.saved(4)) == ["a", "b", "b (2)", "c"]
    expect(page.locator("#undo")).to_have_attribute("aria-disabled", "true")
    page.keyboard.press("Control+Shift+z")
    assert list(mine.saved(5)) == ["a", "b", "b (2)"]

    theirs.drag(middle(theirs.step("a").locator(".node-handle")), middle(theirs.step("b")))
    theirs.saved(6)
    mine.step("b").click()
    page.keyboard.press("Delete")
    expect(page.locator(".clash samp")).to_contain_text(["(deleted)", "a → b"])
    assert "b" in mine.saved(6)
    press(page, "Make my change anyway")
    assert list(mine.saved(7)) == ["a", "b (2)"]


def test_the_inspector_acts_on_what_it_shows_when_the_canvas_is_older(page, mine, theirs):
    mine.open("advanced", a="")
    open_form(theirs, "a")
    field(theirs.page, "Name").fill("first")
    save_step(theirs.page)
    theirs.step("first").click()
    press(theirs.page, "Disable")
    theirs.saved(3)
    mine.step("a").click()
    press(page, "Enable")
    assert not mine.saved(4)["first"]["disabled"]


def test_arrow_keys_go_on_moving_a_step_and_make_no_revision(page, mine):
    mine.open("advanced", a="", b="a")
    mine.step("b").get_by_role("link").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        with mine.redrawn():
            page.keyboard.press(key)
    assert mine.saved(1)["b"]["position"] == {"x": 270, "y": 40}
    page.keyboard.press("Control+z")
    expect(mine.step("b")).to_have_attribute("data-x", "250")


def test_a_move_that_cannot_be_saved_is_not_left_drawn(page, mine, console_errors):
    mine.open("advanced", a="", b="a")
    x, y = middle(mine.step("b"))
    page.route("**/edit/*", lambda route: route.abort())
    mine.drag((x, y), (x, y + 160))
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    expect(mine.step("b")).to_have_attribute("data-y", "0")
    assert middle(mine.step("b")) == (x, y)
    assert any("ERR_FAILED" in error for error in console_errors)
    console_errors.clear()


def test_the_editor_shows_a_run_that_starts_after_it_opened(mine):
    mine.open("advanced", a="")
    mine.remote.start("main")
    expect(mine.step("a")).to_contain_text("Succeeded", timeout=LONG)


def test_leaving_unsaved_sql_warns_and_back_saves_what_it_shows(page, mine):
    mine.put("advanced", a="")
    open_form(mine, "a")
    type_sql(page, "select 2 as cancelled")
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.get_by_role("link", name="Cancel").click()
    page.wait_for_url(mine.url)
    page.go_back()
    expect(page.locator(".sql-editor").first).to_contain_text("select 1 as n")
    field(page, "Target table").fill("t")
    save_step(page)
    assert mine.saved(2)["a"]["query"] == "select 1 as n"
    assert warnings == ["beforeunload"]


def test_back_after_an_import_shows_a_page(page, server, remote, mine):
    run = remote.upload("ledger", b"code,amount\nA,1\n")
    address = f"{server.url}/{remote.base}runs/{run['id']}/?then=table"
    page.goto(mine.url.partition("workflows/")[0] + "tables/")
    # The run's page, whose last poll finds that the import has ended.
    page.evaluate("address => history.pushState(null, '', address)", address)
    page.evaluate("void htmx.ajax('GET', location.href)")
    page.wait_for_url("**/tables/ledger/rows/")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_contain_text("ledger")

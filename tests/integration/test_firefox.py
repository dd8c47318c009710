"""The canvas, the SQL editor and Back in Firefox, which has its own way to restore a page."""

import shutil

import pytest

from tests.fixtures import query
from tests.integration import firefox
from tests.programs import missing

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def signed_in(server, analyst, tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        missing("These tests need Firefox, and there is none on the PATH.")
    with firefox.running(program, tmp_path_factory.mktemp("firefox")) as tab:
        tab.open(f"{server.url}/sign-in/")
        for name, text in (("username", analyst.name), ("password", analyst.password)):
            tab.click(f"[name={name}]")
            tab.type(text)
        tab.click("main button", "Sign in")
        tab.wait_for("h1", "Projects")
        yield tab


@pytest.fixture
def tab(signed_in):
    signed_in.events.clear()
    yield signed_in
    assert signed_in.errors == []


@pytest.fixture
def address(server, remote):
    steps = [query(name, name, "select 1 as n") for name in "ab"]
    remote.put({"name": "main", "type": "advanced", "steps": steps})
    return f"{server.url}/{remote.base}workflows/main/"


def saved(remote):
    return remote.ok(remote.api.get(f"{remote.base}workflows/main/"))["steps"]


def test_the_canvas_moves_connects_deletes_and_undoes(tab, remote, address):
    tab.open(f"{address}editor/")
    x, y = tab.wait_for(".node[data-step=b]")
    tab.drag((x, y), (x + 100, y), (x + 300, y + 50))
    tab.wait_for("#undo[title*=Move]")
    assert saved(remote)[1]["position"] == {"x": 300, "y": 150}

    handle = tab.wait_for("[data-step=a] .node-handle")
    tab.drag(handle, (x, y), tab.wait_for(".node[data-step=b]"))
    tab.wait_for("#editor[data-revision='2'] .edge[data-from=a][data-to=b]")

    tab.click(".node[data-step=b]")
    tab.wait_for("#inspector[data-selected=b]")
    for _ in range(2):
        tab.value("document.querySelector('#editor').dataset.old = ''")
        tab.press("ArrowDown")
        tab.wait_for("#editor:not([data-old])")
    tab.press("Delete")
    tab.wait_for("#editor[data-revision='3']")
    tab.press("Control", "z")
    tab.wait_for("#editor[data-revision='4']")
    assert (saved(remote)[1]["after"], saved(remote)[1]["position"]["y"]) == (["a"], 190)


def test_the_sql_editor_warns_on_leaving_and_after_back_saves_what_it_shows(tab, remote, address):
    def type_sql(text):
        tab.click(".sql-editor")
        tab.press("Control", "a")
        tab.type(text)
        tab.press("Escape")
        tab.wait_for(".sql-editor", text)

    def save():
        tab.click(".form-actions button", "Save")
        tab.wait_for(".note", "The step was saved.")

    tab.open(f"{address}steps/a/")
    type_sql("select 2 as cancelled")
    tab.click(".form-actions a", "Cancel")
    tab.wait_for("#editor")
    tab.back()
    tab.wait_for(".sql-editor", "select 1 as n")
    save()
    assert saved(remote)[0]["query"] == "select 1 as n"

    tab.open(f"{address}steps/a/")
    type_sql("select 'é' as \"kept\"")
    save()
    assert saved(remote)[0]["query"] == "select 'é' as \"kept\""
    assert tab.prompts == ["beforeunload"]


def test_back_shows_the_latest_revision_in_the_editor(tab, remote, address):
    tab.open(f"{address}editor/")
    tab.click("#editor a", "Revisions")
    tab.wait_for(".revisions")
    remote.put({"name": "main", "type": "advanced", "steps": [query("c", "c", "select 1")]})
    tab.back()
    tab.wait_for("#editor[data-revision='2'] .node[data-step=c]")


def test_back_after_an_import_shows_a_page(tab, server, remote, tmp_path):
    (file := tmp_path / "ledger.csv").write_text("code,amount\nA,1\n")
    tab.open(f"{server.url}/{remote.base}tables/upload/")
    tab.choose_file("[type=file]", file)
    tab.click("#import")
    tab.wait_for(".note", "The file was imported.")
    tab.value("document.body.dataset.old = ''")
    tab.back()
    # That of the run or the table; or, if the import ended before its page opened, the upload form.
    tab.wait_for("body:not([data-old]) h1")

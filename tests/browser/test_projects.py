from pathlib import Path

import httpx
import psycopg
import pytest
from playwright.sync_api import expect

from macroportal.warehouse.database import ProjectDatabase
from tests.browser.actions import press, serious_findings, sign_in, sign_in_by_form

SALES = """
    create table public."a/b" as
    select n, (array['North', 'South'])[n % 2 + 1] as region, n * 1000.50 as amount
    from generate_series(1, 120) n;
    insert into macroportal.dimensions values ('Geography');
    insert into macroportal.members values ('Geography', 'World', null, 0, false, '{World}'),
        ('Geography', 'Europe', 'World', 1, true, '{World,Europe}')
"""


@pytest.fixture
def project_url(server, analyst, page):
    """Of a project with a table and a dimension, whose owner is signed in."""
    slug = server.api(analyst.token).post("projects/", json={"name": "Pages"}).json()["slug"]
    with psycopg.connect(server.database_url) as application:
        query = "select key, password from projects_project where slug = %s"
        [(key, password)] = application.execute(query, [slug])
    with ProjectDatabase(server.database_url, key, password).connect() as connection:
        connection.execute(SALES)
        connection.execute(f'alter table public."a/b" owner to mp_{key}_flow')
    sign_in(page, server, analyst)
    return f"{server.url}/projects/{slug}/"


def test_the_grid_sorts_filters_pages_and_goes_back(page, project_url):
    page.goto(f"{project_url}tables/")
    page.get_by_role("link", name="a/b", exact=True).click()
    first_row = page.locator("#grid tbody tr").first
    page.get_by_role("link", name="amount").click()
    expect(page.locator("[aria-sort=ascending]")).to_be_visible()
    page.get_by_role("link", name="amount").click()
    expect(first_row).to_contain_text("120,060.00")
    page.get_by_label("Filter on region").fill("sou")
    page.keyboard.press("Enter")
    expect(first_row).to_contain_text("119,059.50")
    expect(page.get_by_label("Filter on region")).to_be_focused()
    page.wait_for_url("**/rows/?notation=en&sort=amount&descending=1&f.region=sou")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("51–60 of 60")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("1–50 of 60")).to_be_visible()
    page.locator("summary", has_text="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV", exact=True).click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 61


def test_a_refused_upload_keeps_its_files_which_can_then_be_imported(page, project_url):
    page.goto(f"{project_url}documents/")
    dialog = page.get_by_role("dialog")
    press(page, "New folder")
    dialog.get_by_label("Name").fill("in & out")
    press(dialog, "Create folder")
    expect(page.get_by_role("heading", level=1)).to_contain_text("in & out")
    for content in (b"old", b"newer"):
        press(page, "Upload documents")
        file = {"name": "é.csv", "mimeType": "text/csv", "buffer": content}
        dialog.get_by_label("Files").set_input_files(file)
        press(dialog, "Upload")
        expect(page.get_by_text("3 bytes")).to_be_visible()
    expect(dialog.get_by_role("alert")).to_contain_text("already a document")
    assert serious_findings(page) == []
    dialog.get_by_label("Replace documents").check()
    press(dialog, "Upload")
    expect(page.get_by_text("5 bytes")).to_be_visible()
    page.get_by_role("link", name="Import as a table").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("in & out/é.csv")
    expect(page.get_by_label("Table name")).to_have_value("é")


def test_what_was_typed_outlives_a_lost_connection_and_an_expired_sign_in(
    page, project_url, server, analyst, console_errors
):
    page.goto(f"{project_url}variables/")
    press(page, "New variable")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("year")
    dialog.get_by_label("Type").select_option("integer")
    dialog.get_by_label("Value").fill("2.7")
    press(dialog, "Save")
    expect(dialog.get_by_text("is not an integer")).to_be_visible()
    expect(dialog.get_by_label("Value")).to_be_focused()
    dialog.get_by_label("Value").fill("2026")

    page.context.set_offline(True)
    press(dialog, "Save")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.context.clear_cookies(name="sessionid")
    press(dialog, "Save")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in in a new tab").click()
    sign_in_by_form(opened.value, server, analyst)
    press(dialog, "Save")
    expect(page.get_by_role("row", name="year")).to_contain_text("2026")
    assert any("401" in error for error in console_errors)
    console_errors.clear()


def test_a_dialog_opened_as_a_page_shows_its_errors_in_place(page, project_url):
    page.goto(f"{project_url}variables/new/")
    page.get_by_label("Name").fill("year")
    page.get_by_label("Type").select_option("integer")
    for wrong in ("2.7", "soon"):
        page.get_by_label("Value").fill(wrong)
        press(page, "Save")
        expect(page.get_by_text(f"“{wrong}” is not an integer")).to_be_visible()
        expect(page.get_by_label("Value")).to_be_focused()
        expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_label("Value").fill("2026")
    press(page, "Save")
    expect(page.get_by_role("row", name="year")).to_contain_text("2026")


def test_a_new_token_works_until_it_is_revoked(page, server, analyst):
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/account/")
    dialog = page.get_by_role("dialog")
    press(page, "New API token")
    dialog.get_by_label("Name").fill("nightly")
    press(dialog, "Create token")
    api = server.api(dialog.get_by_role("textbox", name="API token").input_value())
    assert api.get("projects/").status_code == 200
    dialog.get_by_role("link", name="Done").click()
    press(page, "Revoke nightly")
    press(dialog, "Revoke")
    expect(page.get_by_text("The token was revoked.")).to_be_visible()
    assert api.get("projects/").status_code == 401


def test_the_connect_page_makes_a_token_that_reads_its_feed(page, project_url):
    page.goto(f"{project_url}tables/a%252Fb/connect/")
    dialog = page.get_by_role("dialog")
    press(page, "Create a read-only token…")
    expect(dialog.get_by_label("Read only")).to_be_checked()
    press(dialog, "Create token")
    secret = dialog.get_by_role("textbox", name="API token").input_value()
    press(dialog, "Done")
    expect(dialog).to_have_count(0)
    address = page.get_by_label("Feed address").input_value()
    with httpx.Client(auth=("anyone", secret), trust_env=False) as reader:
        assert reader.get(address).text.startswith("n,region,amount\n1,South,1000.50\n")


def test_the_theme_and_the_language_follow_their_switches(page, project_url):
    page.goto(f"{project_url}dimensions/")
    page.get_by_label("Search dimensions").fill("geo")
    page.wait_for_url("**/?q=geo")
    press(page, "Switch between light and dark")
    press(page, "Français")
    expect(page.locator("html[lang=fr][data-bs-theme=dark]")).to_be_visible()
    assert page.url.endswith("?q=geo")
    page.get_by_role("link", name="Geography").click()
    expect(page.get_by_text("Europe", exact=True)).to_be_visible()
    assert serious_findings(page) == []

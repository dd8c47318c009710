"""Schedules and imports through a real server: in the browser, and by the API."""

import re

import psycopg
import pytest
from playwright.sync_api import expect

from tests.browser.actions import field, press, serious_findings, sign_in
from tests.fixtures import query
from tests.server import wait_until

CLOSE = {"name": "close", "variables": {"year": 2025}, "steps": [query("q", "t", "select {year}")]}


def make_due(server, schedule):
    with psycopg.connect(server.database_url) as application:
        application.execute("update runs_schedule set next_at = now() where id = %s", [schedule])


@pytest.mark.slow
def test_a_schedule_made_by_the_api_is_fired_and_its_failure_mailed(server, remote, analyst):
    remote.put(CLOSE)
    api, url = remote.api, f"{remote.base}workflows/close/schedules/"
    assert api.post(url, json={"cron": "61 * * * *"}).json()["errors"][0]["path"] == "cron"
    made = remote.ok(api.post(url, json={"cron": "0 6 1 1 *", "time_zone": "Europe/Paris"}))
    assert made["author"] == analyst.name
    assert [time[4:] for time in made["next_times"]] == ["-01-01T05:00:00Z"] * 5
    own = f"{url}{made['id']}/"
    assert api.post(f"{own}pause/").json()["next_times"] == []
    assert api.post(f"{own}resume/").json() == made
    remote.ok(
        api.put(own, json={"cron": "0 6 1 1 *", "variables": {"year": 7}, "changed_only": True})
    )
    make_due(server, made["id"])
    [firing] = wait_until(lambda: remote.results(url)[0]["recent"])
    run = remote.wait({"id": firing["run"], "state": "queued"})
    assert (run["state"], run["changed_only"]) == ("succeeded", True)
    assert list(remote.rows("t")[0].values()) == [7]
    remote.put(CLOSE | {"steps": [query("q", "t", "select 1 / 0")]})
    remote.ok(api.put(own, json={"cron": "0 6 1 1 *", "recipients": ["night@example.com"]}))
    make_due(server, made["id"])
    wait_until(lambda: "To: night@example.com" in server.log)
    assert api.delete(own).status_code == 204
    assert api.get(f"runs/{firing['run']}/").status_code == 200


@pytest.mark.slow
def test_a_schedule_is_made_without_knowing_cron(server, remote, analyst, page):
    remote.put(CLOSE)
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{remote.base}workflows/close/schedules/")
    press(page, "New schedule")
    preview = page.locator("#schedule-preview")
    expect(preview).to_contain_text("Every day at 06:00")
    page.get_by_label("Repeat").select_option("cron")
    page.get_by_label("Cron expression").fill("0 25 * * *")
    expect(preview).to_contain_text("from 0 to 23")
    page.get_by_label("Repeat").select_option("week")
    page.get_by_label("Weekday").select_option("Friday")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    expect(preview).to_contain_text("Every Friday at 06:00")
    expect(preview.get_by_text("JST")).to_have_count(5)
    page.get_by_label("Variables").fill("year = soon")
    page.get_by_label("On failure").fill("team@example.com")
    press(page, "Save")
    expect(page.get_by_text("“soon” is not an integer")).to_be_visible()
    assert serious_findings(page) == []
    page.get_by_label("Variables").fill("year = 2026")
    page.get_by_label("Run what changed").check()
    press(page, "Save")
    expect(page.get_by_role("heading", name="Every Friday at 06:00")).to_be_visible()
    url = f"{remote.base}workflows/close/schedules/"
    [schedule] = remote.results(url)
    assert (schedule["cron"], schedule["variables"]) == ("0 6 * * 5", {"year": 2026})
    assert schedule["changed_only"]
    make_due(server, schedule["id"])
    wait_until(lambda: remote.results(url)[0]["recent"])
    press(page, "Pause")
    expect(page.get_by_text("Paused", exact=True)).to_be_visible()
    assert serious_findings(page) == []
    press(page, "Delete…")
    press(page, "Delete")
    expect(page.get_by_text("No schedules yet")).to_be_visible()


@pytest.mark.slow
def test_an_import_shows_what_it_will_change_and_changes_nothing_else(
    server, remote, analyst, page
):
    def choose(text):
        file = {"name": "w.yaml", "mimeType": "application/yaml", "buffer": text.encode()}
        page.get_by_label("YAML file").set_input_files(file)

    remote.put(CLOSE)
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{remote.base}import-workflows/")
    choose("name: a\ntype: other")
    expect(page.get_by_text("Line 2, workflow “a”, type")).to_be_visible()
    choose("name: close\n---\nname: fresh")
    expect(page.get_by_role("row", name="close")).to_contain_text("Will be replaced")
    expect(page.get_by_role("row", name="fresh")).to_contain_text("Will be created")
    assert serious_findings(page) == []
    remote.put(CLOSE | {"description": "Changed meanwhile"})
    press(page, "Import")
    expect(page.get_by_text("so nothing was imported")).to_be_visible()
    assert len(remote.results(f"{remote.base}workflows/")) == 1
    press(page, "Import")
    expect(page.get_by_text("2 workflows were imported.")).to_be_visible()
    exported = page.request.get(f"{server.url}/{remote.base}export-workflows/?name=fresh")
    assert exported.text() == "name: fresh\ntype: standard\nformat_version: 1\nsteps: []\n"


@pytest.mark.slow
def test_two_people_edit_one_schedule_and_neither_edit_is_lost(server, remote, analyst, page):
    month = {"month": {"type": "date", "value": "2020-01-01"}}
    remote.put(CLOSE | {"variables": CLOSE["variables"] | month})
    url, colleague = f"{remote.base}workflows/close/schedules/", server.user("scheduler")
    remote.ok(remote.api.put(f"{remote.base}members/{colleague.name}/", json={"role": "editor"}))
    remote.ok(remote.api.post(url, json={"cron": "0 6 1 1 *"}))
    with page.context.browser.new_context() as context:
        other = context.new_page()
        for window, account in ((page, analyst), (other, colleague)):
            sign_in(window, server, account)
            window.goto(f"{server.url}/{url}")
            press(window, "Edit…")
            expect(field(window, "Cron expression")).to_be_visible()
        field(other, "month").select_option("Last day of the month before")
        expect(
            other.locator("#schedule-preview").get_by_text(re.compile("month = .*31"))
        ).to_have_count(5)
        field(other, "Time zone").fill("Europe/Paris")
        press(other, "Save")
        expect(other.get_by_text("month = Last day of the month before")).to_be_visible()
    field(page, "Variables").fill("year = 2026")
    field(page, "Time zone").fill("Asia/Tokyo")
    press(page, "Save")
    expect(page.get_by_text("They saved “Europe/Paris”, and you have “Asia/Tokyo”")).to_be_visible()
    assert serious_findings(page) == []
    press(page, "Save")
    expect(page.get_by_text("The schedule was saved.")).to_be_visible()
    [saved] = remote.results(url)
    assert saved["variables"] == {"month": {"relative": "previous_month_end"}, "year": 2026}
    assert saved["time_zone"] == "Asia/Tokyo"


@pytest.mark.slow
def test_a_second_click_while_the_next_page_loads_makes_no_second_schedule(
    server, remote, analyst, page
):
    remote.put(CLOSE)
    url = f"{remote.base}workflows/close/schedules/"
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/{url}")
    press(page, "New schedule")
    # An empty answer leaves the dialog on screen, as a slow one does.
    page.route(f"**/{url}", lambda route: route.fulfill(status=204))
    with page.expect_request(f"**/{url}"):
        press(page, "Save")
    expect(page.locator(".dialog form")).to_have_js_property("inert", True)
    assert len(remote.results(url)) == 1

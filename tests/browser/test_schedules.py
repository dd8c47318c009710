"""Schedules in the browser."""

import re

from playwright.sync_api import expect

from tests.browser.actions import field, press, serious_findings, sign_in
from tests.schedules.parts import YEARLY, make_due
from tests.server import wait_until


def test_a_schedule_is_made_without_knowing_cron(server, remote, analyst, page):
    remote.put(YEARLY)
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


def test_two_people_edit_one_schedule_and_neither_edit_is_lost(server, remote, analyst, page):
    month = {"month": {"type": "date", "value": "2020-01-01"}}
    remote.put(YEARLY | {"variables": YEARLY["variables"] | month})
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


def test_a_second_click_while_the_next_page_loads_makes_no_second_schedule(
    server, remote, analyst, page
):
    remote.put(YEARLY)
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

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import LONG, press, serious_findings, sign_in
from tests.fixtures import SALES, fan_out, query, script, total_macro

TOTAL = "select {region} as region, sum(amount) as total from sales"


@pytest.fixture
def home(server, analyst, remote, page):
    remote.sql(SALES)
    sign_in(page, server, analyst)
    return f"{server.url}/{remote.base}"


def pausing(seconds):
    """Its call for the region E takes this long."""
    pause = f"select pg_sleep(case {{region}} when 'E' then {seconds} else 0 end)"
    return total_macro(script("pause", pause), query("sum", "result", TOTAL, after=["pause"]))


def expect_state(page, state):
    expect(page.locator("#run-state")).to_have_text(state, timeout=LONG)


def test_a_fan_out_is_started_and_watched_to_its_end(page, home, remote):
    remote.put(pausing(1.5))
    remote.put({"name": "main", "variables": {"year": 2025}, "steps": [fan_out()]})
    page.goto(f"{home}workflows/main/run/")
    page.get_by_label("year").fill("2026")
    press(page, "Run")
    expect_state(page, "Succeeded")
    expect(page.locator("#counts")).to_contain_text("Succeeded 3")
    expect(page.locator("#timeline rect")).to_have_count(3)
    expect(page.locator("#run-variables")).to_contain_text("2026")
    expect(page.locator("#poll")).to_have_count(0)
    page.locator("#run-written").get_by_role("link", name="results").click()
    expect(page.locator("#lineage")).to_contain_text("main / each · revision 1")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_label("Workflow", exact=True).select_option("main")
    expect(page.locator("#listing tbody tr")).to_have_count(1)


def test_polling_leaves_the_reader_alone_until_the_run_is_stopped(page, home, remote, analyst):
    remote.put(pausing(120))
    steps = [query("first", "one", "select 1 as n"), fan_out("total_{region}")]
    remote.put({"name": "main", "steps": steps})
    page.set_viewport_size({"width": 1280, "height": 500})
    page.goto(f"{home}runs/{remote.start('main')['id']}/")
    expect(page.locator("#counts")).to_contain_text("Succeeded 2", timeout=LONG)
    page.locator("summary", has_text="first").click()
    page.locator("#calls-succeeded").click()
    expect(page.locator("#call-grid tbody tr")).to_have_count(2)
    search = page.get_by_label("Search driver values")
    search.press_sequentially("s")
    expect(page.locator("#call-grid tbody tr")).to_have_count(1)
    scrolled = page.evaluate("scrollY")
    for _ in range(2):
        with page.expect_response(re.compile("q=s")):
            pass
    assert page.evaluate("scrollY") == scrolled > 0
    expect(search).to_be_focused()
    expect(search).to_have_value("s")
    expect(page.locator("#call-grid tbody tr")).to_have_count(1)
    expect(page.get_by_text("select 1 as n")).to_be_visible()
    expect(page.locator("#graph .node:has([data-result^=running])")).to_contain_text("each")
    expect(page.locator("#graph .edge")).to_have_count(1)
    assert serious_findings(page) == []
    press(page, "Stop")
    expect_state(page, "Stopped")
    expect(page.locator("#counts")).to_contain_text("Stopped 1")
    expect(page.locator("#run-written a")).to_have_text(["one", "total_N", "total_S"])
    expect(page.locator("dt:text-is('Stopped by') + dd")).to_have_text(analyst.name)


def test_each_fan_out_of_a_run_has_its_own_calls(page, home, remote):
    remote.put(total_macro())
    north = fan_out("north", name="north", driver={"table": "regions", "filter": "region = 'N'"})
    run = remote.run(fan_out(), north)
    page.set_viewport_size({"width": 1280, "height": 500})
    page.goto(f"{home}runs/{run['id']}/")
    tabs = page.get_by_role("navigation", name="Steps that make calls")
    for name, calls in (("north", 1), ("each", 3)):
        tabs.get_by_role("link", name=name).click()
        expect(page).to_have_url(re.compile(f"step={name}"))
        expect(page.locator("#call-grid tbody tr")).to_have_count(calls)
        expect(page.locator("#calls-ended")).to_contain_text(f"{calls} of {calls}")
        expect(tabs).to_be_in_viewport()


def test_a_failed_call_is_found_and_retried_with_the_mended_macro(page, home, remote):
    remote.put(total_macro(query("sum", "result", f"{TOTAL} having 1 / (sum(amount) - 5) > -9")))
    remote.put({"name": "main", "steps": [fan_out()]})
    page.goto(f"{home}runs/{remote.start('main')['id']}/")
    expect_state(page, "Failed")
    page.locator("#calls-failed").click()
    expect(page.locator("#call-grid tbody tr")).to_have_count(1)
    assert serious_findings(page) == []
    page.get_by_role("link", name="Call 2").click()
    expect(page.locator(".step-body pre")).to_contain_text("'S'")
    expect(page.get_by_role("link", name="Open as a test run")).to_be_visible()
    assert serious_findings(page) == []
    page.go_back()
    expect(page.locator("#call-grid tbody tr")).to_have_count(1)
    remote.put(total_macro())
    press(page, "Retry…")
    expect(page.locator("#plan")).to_contain_text("Keep 2 calls")
    page.get_by_label("The latest").check()
    expect(page.locator("#plan")).to_contain_text("Do again 2 calls")
    assert serious_findings(page) == []
    press(page, "Retry")
    expect_state(page, "Succeeded")
    expect(page.locator("#counts")).to_contain_text("Succeeded 3")
    assert len(remote.rows("results")) == 3
    remote.sql("update sales set amount = 6 where region = 'S'")
    page.goto(f"{home}workflows/main/editor/")
    expect(page.locator(".bench")).to_contain_text("Out of date")
    press(page, "Run what changed")
    expect_state(page, "Succeeded")
    expect(page.locator("#counts")).to_contain_text("Kept from an earlier run 2")

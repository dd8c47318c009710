"""Each page, on the demo's data, with axe. The `page` fixture fails on any console error."""

from importlib.resources import files
from urllib.parse import urlsplit
from uuid import UUID

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from tests.access_rules import OWNER, ROUTES, may
from tests.browser.actions import serious_findings, sign_in
from tests.fixtures import Remote

pytestmark = pytest.mark.slow

NOT_PAGES = """healthz schema set_language table_download document_download workflow_export
    project_home workflow_edit workflow_ports test_run_columns schedule_preview"""
TABS = "workflows/ tables/ dimensions/ documents/ variables/ runs/ members/"
IN_THE_PROJECT = """rename/ delete/ import-workflows/ workflows/new/
    workflows/?selected=monthly_sales workflows/best_sellers/editor/
    workflows/best_sellers/to-advanced/ workflows/monthly_sales/editor/
    workflows/monthly_sales/demote/ workflows/monthly_sales/test-run/
    workflows/monthly_sales/steps/Total%20by%20country/
    tables/upload/ tables/upload/?file=in.csv tables/monthly_results/rows/ tables/sales/columns/
    tables/monthly_results/lineage/ tables/sales/delete/ dimensions/Geography/
    tables/snapshots/ tables/sales/snapshots/ tables/sales/snapshots/new/ tables/sales@kept/rows/
    tables/sales/snapshots/kept/compare/ tables/sales/snapshots/kept/restore/
    tables/sales/snapshots/kept/delete/ runs/{run}/snapshot/
    documents/upload/ documents/new-folder/
    documents/rename/?path=in.csv documents/copy/?path=in.csv documents/delete/?path=in.csv
    variables/new/ variables/rate/edit/ variables/rate/delete/
    members/new/ members/{user}/edit/ members/{user}/remove/
    runs/{run}/calls/{call}/ runs/{run}/retry/"""
IN_A_WORKFLOW = """editor/?step=Close%20each%20month add-step/sql/ run/ rename/ duplicate/ delete/
    to-macro/ revisions/ revisions/1/restore/
    variables/new/ variables/report/edit/ variables/report/delete/
    schedules/ schedules/new/ schedules/{schedule}/edit/ schedules/{schedule}/delete/"""


@pytest.fixture
def visit(page, server, administrator):
    """Opens a path, and returns the name of its URL."""
    sign_in(page, server, administrator)

    def visit(path):
        assert page.goto(f"{server.url}/{path}").ok, path
        expect(page.locator(".htmx-request")).to_have_count(0)
        assert serious_findings(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        return resolve(urlsplit(page.url).path).url_name

    page.set_viewport_size({"width": 1280, "height": 800})
    return visit


def load_demo(remote):
    """Returns what the paths above need."""
    demo, api, base = files("runs.demo"), remote.api, remote.base
    remote.sql(demo.joinpath("tables.sql").read_text())
    workflows = demo.joinpath("workflows.yaml").read_bytes()
    as_yaml = {"Content-Type": "application/yaml"}
    remote.ok(api.post(f"{base}import-workflows/", content=workflows, headers=as_yaml))
    remote.ok(api.put(f"{base}variables/rate/", json={"value": 2}))
    remote.ok(api.put(f"{base}documents/in.csv", content=b"n\n1\n"))
    remote.ok(api.post(f"{base}tables/sales/snapshots/", json={"name": "kept"}))
    yearly = {"cron": "0 6 1 1 *", "time_zone": "UTC", "paused": True}
    schedule = remote.ok(api.post(f"{base}workflows/close_the_year/schedules/", json=yearly))
    run = remote.wait(remote.start("close_the_year"))
    assert run["state"] == "succeeded", run["error"]
    return {
        "run": run["id"],
        "call": UUID(remote.calls(run)[0]["run_id"]),
        "schedule": schedule["id"],
    }


def test_every_page_is_accessible_and_fits_the_window(page, server, administrator, visit):
    remote = Remote(server.api(administrator.token), "Demo")
    visit(f"{remote.base}workflows/")
    known = {"user": administrator.name, **load_demo(remote)}
    paths = f"{TABS} {IN_THE_PROJECT}".split()
    paths += [f"workflows/close_the_year/{path}" for path in IN_A_WORKFLOW.split()]
    seen = {visit(remote.base + path.format(**known)) for path in paths}
    seen |= {visit(path) for path in ("", "sign-in/", "new-project/", "account/tokens/new/")}
    seen.add(visit(f"{remote.base}runs/{known['run']}/"))
    step = UUID(page.locator(".step-body").first.get_attribute("id").removeprefix("step-"))
    seen.add(visit(f"{remote.base}runs/{known['run']}/steps/{step}/"))
    seen.add(visit("account/"))
    seen.add(visit(page.get_by_title("Revoke").get_attribute("hx-get")[1:]))
    pages = {name for name in ROUTES if not name.startswith("api_") and may(OWNER, name, "get")}
    assert pages - seen == set(NOT_PAGES.split())


def test_the_admin_s_lists_and_forms_are_accessible(page, visit):
    visit("admin/")
    tabs = page.get_by_role("navigation", name="Administration").get_by_role("link").all()
    for path in [tab.get_attribute("href") for tab in tabs[1:]]:
        visit(path[1:])
        for link in page.locator("#result_list tbody th a").all()[:1]:
            visit(link.get_attribute("href")[1:])
    for path in ("auth/user/add", "projects/server/add"):
        visit(f"admin/{path}/")


def test_the_api_reference_is_accessible(page, server):
    page.goto(f"{server.url}/api/v1/docs/")
    expect(page).to_have_title("API reference · macroportal")
    page.get_by_text("Put workflow").click()
    expect(page.get_by_text("If-Match").first).to_be_visible()
    assert serious_findings(page) == []

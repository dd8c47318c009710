import pytest
from playwright.sync_api import expect

from tests.browser.actions import field, group, press, save_step, serious_findings, sign_in
from tests.fixtures import SALES, query, total_macro
from workflows.definition.step import Step


@pytest.fixture
def workflows(server, analyst, remote, page):
    """The address of the workflows of a project that has `sales`, `total` and an empty `main`."""
    remote.sql(SALES)
    remote.put(total_macro(memo="The region to add up"))
    remote.put({"name": "main"})
    sign_in(page, server, analyst)
    return f"{server.url}/projects/{remote.slug}/workflows/"


def run(remote):
    ended = remote.wait(remote.start("main"))
    assert ended["state"] == "succeeded", ended["error"]


def test_every_type_is_opened_saved_unchanged_and_run(page, workflows, remote, remote_erp):
    remote.put(total_macro(name="regional_total"))
    remote.put({"name": "report", "steps": [query("count", "counted", "select 1")]})
    last = ["clear_dimension", "copy_document", "rename_document", "restore", "delete_document"]
    names = dict.fromkeys(["load_dimension", *(n for n in Step.types if n not in last), *last])
    restore = {"type": "copy_document", "path": "done/sales.csv", "to": "inbox/sales.csv"}
    steps = [
        {"name": name, "type": name, **(Step.types[name].example if name != "restore" else restore)}
        for name in names
    ]
    # This server has no mail server.
    steps = [step | {"disabled": step["type"] == "mail_document"} for step in steps]
    write = {"name": "write", "type": "export_file", "source": "sales", "path": "inbox/sales.csv"}
    saved = remote.put({"name": "main", "steps": [write, *steps]})
    # The editor that follows a save is not under test, and is slow to draw so often.
    page.route("**/editor/", lambda route: route.fulfill(body=""))
    for name in Step.types:
        page.goto(f"{workflows}main/steps/{name}/")
        press(page, "Save")
        page.wait_for_url("**/editor/")
    assert remote.ok(remote.api.get(f"{remote.base}workflows/main/")) == saved
    run(remote)


def test_sql_is_completed_and_previewed_from_the_keyboard(page, workflows, remote):
    remote.put({"name": "main", "variables": {"threshold": 15}})
    page.goto(f"{workflows}main/add-step/sql/")
    page.locator("#fields").get_by_text("Query", exact=True).click()
    for typed, offered in [
        ("select amo", "amount"),
        (" from sal", "sales"),
        (" where amount > {th", "{threshold}"),
    ]:
        # Ace closes its list on a timer, and misses a word that is typed before that fires.
        for key in typed:
            page.keyboard.type(key)
            page.evaluate("new Promise((done) => setTimeout(done))")
        expect(page.locator(".ace_autocomplete .ace_selected:visible")).to_contain_text(offered)
        page.keyboard.press("Enter")
    expect(field(page, "Query")).to_have_value(
        "select amount from sales where amount > {threshold}"
    )
    page.keyboard.press("Control+Enter")
    expect(page.locator("#preview tbody tr")).to_have_text(["20"])
    assert serious_findings(page) == []
    page.keyboard.press("Tab")
    expect(field(page, "Target table")).to_be_focused()
    press(page, "Save")
    expect(field(page, "Target table")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "Target table")).to_be_focused()
    expect(page.locator(".sql-editor").first).to_contain_text("select amount from sales")
    page.keyboard.type("large")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The step was saved.")).to_be_visible()


def test_a_macro_is_called_once_and_tried_alone(page, workflows, remote):
    page.goto(f"{workflows}main/add-step/macro_run/")
    field(page, "Macro to Run").select_option("total")
    expect(group(page, "region")).to_contain_text("The region to add up")
    field(group(page, "region"), "Value").fill("N")
    sales = group(page, "sales")
    field(sales, "Filter").fill("region = {region}")
    press(sales, "Add a row")
    expect(field(sales, "Column")).to_be_focused()
    offered = page.locator("#column-list option").evaluate_all("all => all.map(o => o.value)")
    assert offered == ["region", "amount"]
    page.keyboard.type("amount")
    field(page, "Destination").fill("north")
    press(page, "Preview")
    expect(page.locator("#preview tbody tr")).to_have_text(["N30"])
    assert serious_findings(page) == []
    save_step(page)
    run(remote)
    assert remote.rows("north") == [{"region": "N", "total": 30}]

    page.goto(f"{workflows}total/test-run/")
    field(group(page, "region"), "Value").fill("all")
    press(page, "Start the test run")
    page.wait_for_url("**/runs/*/")
    remote.wait({"id": page.url.split("/")[-2], "state": "queued"})

    with page.expect_response("**/columns/*"):
        page.goto(f"{workflows}total/add-step/extract/?after=sum")
    field(page, "Source table").fill("result")
    press(group(page, "Group by"), "Add a row")
    expect(page.locator("#column-list option[value=total]")).to_be_attached()
    page.keyboard.type("total")
    press(page, "Preview")
    expect(page.locator("#preview tbody tr")).to_have_text(["42"])


def test_a_fan_out_shows_its_calls_and_destinations_before_it_runs(page, workflows, remote):
    page.goto(f"{workflows}main/add-step/macro_concurrent/")
    parts = ["Driver", "Table Data Selection", "Driver Filter", "Macro"]
    expect(page.locator("#fields h2")).to_have_text([*parts, "Input Bindings", "Output Bindings"])
    field(page, "Table").fill("regions")
    field(page, "Concurrent Runs").fill("2")
    field(page, "Driver Filter").fill("region <> 'E'")
    field(page, "Macro to Run").select_option("total")
    expect(field(group(page, "region"), "Value")).to_have_value("{region}")
    field(page, "Destination").fill("r_{region}")
    page.keyboard.press("Tab")
    expect(page.locator(".destinations li")).to_have_text(["r_N", "r_S"])
    field(page, "Destination").fill("results")
    page.keyboard.press("Tab")
    expect(page.locator(".destinations li")).to_have_text(["results stacked from 2 calls"])
    assert serious_findings(page) == []
    save_step(page)
    run(remote)
    assert sorted(row["total"] for row in remote.rows("results")) == [5, 30]

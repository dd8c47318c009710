from playwright.sync_api import expect

from tests.browser.actions import field, press, save_step, sign_in
from tests.fixtures import SALES, query


def test_a_loop_gives_up_its_driver_for_a_table_that_must_become_empty(
    page, server, analyst, remote
):
    remote.sql(SALES)
    less = "select * from regions where region > (select min(region) from regions)"
    remote.put({"name": "turn", "steps": [query("less", "regions", less)]})
    loop = {"type": "workflow_loop", "workflow": "turn", "driver": {"table": "sales"}}
    remote.put({"name": "main", "steps": [{"name": "loop", **loop}]})
    sign_in(page, server, analyst)
    page.goto(f"{server.url}/projects/{remote.slug}/workflows/main/steps/loop/")
    field(page, "Until this table is empty").fill("regions")
    press(page, "Save")
    expect(page.get_by_text("Say in one way how long").first).to_be_visible()
    field(page, "Table").fill("")
    save_step(page)
    run = remote.wait(remote.start("main"))
    assert (run["state"], run["steps"][0]["rows"]) == ("succeeded", 3)

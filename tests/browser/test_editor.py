import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import press, serious_findings
from tests.browser.editor import middle
from tests.fixtures import script


def test_the_canvas_connects_moves_deletes_and_tidies_without_losing_its_zoom(page, editor):
    editor.open("advanced", a="", b="a", c="")
    press(page, "Zoom out")
    zoomed = page.locator(".graph-world").get_attribute("style")
    editor.drag(middle(editor.step("b").locator(".node-handle")), middle(editor.step("c")))
    assert editor.saved(2)["c"]["after"] == ["b"]
    expect(page.locator(".graph-world")).to_have_attribute("style", zoomed)

    editor.drag(middle(editor.step("c").locator(".node-handle")), middle(editor.step("a")))
    expect(page.get_by_text("These steps form a cycle")).to_be_visible()

    x, y = middle(editor.step("b"))
    with editor.redrawn():
        editor.drag((x, y), (x, y + 160))
    assert editor.saved(2)["b"]["position"] == {"x": 250, "y": 200}

    editor.step("b").click()
    expect(page.locator("#inspector h2")).to_have_text("b")
    expect(page).to_have_url(f"{editor.url}?step=b")
    page.keyboard.press("Delete")
    assert editor.saved(3)["c"]["after"] == ["a"]
    press(page, "Undo")
    assert "b" in editor.saved(4)
    with editor.redrawn():
        press(page, "Tidy")
    assert "position" not in editor.saved(4)["b"]

    page.mouse.click(*middle(page.locator(".edge[data-to=c]")))
    press(page, "Disconnect")
    assert editor.saved(5)["c"]["after"] == []

    x, y = middle(editor.step("a"))
    editor.drag((x, y - 100), (x + 30, y - 60))
    assert middle(editor.step("a")) == pytest.approx((x + 30, y + 40), abs=1)


def test_a_canvas_opens_with_the_whole_graph_in_view(page, editor):
    page.set_viewport_size({"width": 1280, "height": 800})
    editor.open("advanced", a="", b="a", c="b", d="c", e="d", f="e")
    for name in "af":
        expect(editor.step(name)).to_be_in_viewport(ratio=0.99)


def test_the_palette_and_the_steps_lead_to_their_forms(page, editor):
    editor.open("advanced", "?step=a", a="")
    page.get_by_role("link", name="SQL", exact=True).drag_to(page.locator(".graph-view"))
    expect(page).to_have_url(re.compile(r"/sql/\?after=a&x=-?\d+&y=-?\d+$"))
    page.goto(editor.url)
    editor.step("a").dblclick()
    expect(page).to_have_url(re.compile("/steps/a/$"))


def test_a_graph_is_edited_from_the_keyboard_in_its_list(page, editor):
    editor.open("macro", "?view=list", a="", b="")
    editor.step("b").get_by_role("link").press("Enter")
    expect(page.get_by_role("link", name="Edit step")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert editor.saved(2)["b"]["disabled"]
    expect(page.get_by_role("button", name="Enable")).to_be_focused()
    page.get_by_label("A step to run after").press("ArrowDown")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert editor.saved(3)["b"]["after"] == ["a"]
    assert serious_findings(page) == []
    page.get_by_role("button", name="Disconnect a").press("Enter")
    assert editor.saved(4)["b"]["after"] == []
    page.keyboard.press("Escape")
    page.keyboard.press("Delete")
    assert list(editor.saved(5)) == ["a"]


def test_a_list_is_reordered_by_keys_and_by_dragging_then_run(page, editor):
    editor.open("standard", a="", b="", c="")
    editor.step("a").get_by_role("button", name="Move down").press("Enter")
    page.keyboard.press("Enter")
    assert list(editor.saved(3)) == ["b", "c", "a"]
    editor.drag(middle(editor.step("a")), middle(editor.step("b")))
    assert list(editor.saved(4)) == ["a", "b", "c"]
    editor.step("b").get_by_role("link").click()
    press(page, "Run from here")
    page.wait_for_url("**/runs/*/")
    editor.remote.wait({"id": page.url.split("/")[-2], "state": "queued"})
    page.goto(editor.url)
    expect(editor.step("c")).to_contain_text("Succeeded")
    expect(editor.step("a")).not_to_contain_text("Succeeded")


def test_a_run_is_followed_without_disturbing_a_drag_or_a_choice(page, editor):
    steps = [script("a", "select pg_sleep(60)"), script("b", "select 1")]
    editor.remote.put({"name": "main", "steps": steps[:1], "type": "advanced"})
    run = editor.remote.start("main")
    editor.remote.put({"name": "main", "steps": steps, "type": "advanced"})
    listed = page.context.new_page()
    listed.goto(f"{editor.url}?view=list")
    page.goto(f"{editor.url}?step=a")
    expect(editor.step("a")).to_contain_text("Running")
    page.get_by_label("A step to run after").select_option("b")
    x, y = middle(editor.step("a"))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=3)
    editor.remote.ok(editor.remote.api.post(f"runs/{run['id']}/stop/"))
    in_list = listed.locator("tr[data-step=a]")
    for place in (page.locator("#last-run"), editor.step("a"), page.locator(".facts"), in_list):
        expect(place).to_contain_text("Stopped")
    expect(page.locator("[data-active]")).to_have_count(0)
    expect(page.get_by_label("A step to run after")).to_have_value("connect/b/a")
    with editor.redrawn():
        page.mouse.up()
    assert editor.saved(2)["a"]["position"] == {"x": 100, "y": 0}

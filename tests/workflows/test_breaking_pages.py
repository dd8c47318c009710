"""Pages say first what a change would break, and an open form outlives a rename."""

import io
import re
from html import unescape

import pytest
from django.urls import reverse

from macroportal.projects.services import create_token
from runs.services import schedules
from tests.fixtures import call, fan_out, port, query, total_macro
from tests.workflows.forms import Form
from tests.workflows.pages import Pages, accepting, port_rows
from tests.workflows.parts import get, rename
from workflows.definition.document import read_document
from workflows.services import ports, saving

pytestmark = pytest.mark.slow


@pytest.fixture
def pages(shop):
    shop.put({"name": "main", "type": "advanced", "steps": [call()]})
    return Pages(shop, shop.user)


def listed(page):
    block = page.partition(" consequences")[2].partition("</ul>")[0]
    return [unescape(re.sub("<.*?>", " ", item)) for item in re.findall("<li.*?>(.*?)</li>", block)]


def test_the_port_editor_offers_to_carry_a_rename(shop, pages):
    typed = port_rows(pages, p0_name="area")
    del typed["carry"]
    offer = pages.post("ports", "total", **typed).text
    assert ("region → area" in offer, listed(offer), get(shop, "total").revision) == (True, [], 1)
    alone = pages.post("ports", "total", **typed, carry="no").text
    assert "The macro has no input “region”" in listed(alone)[0]
    pages.post("ports", "total", **typed, carry="yes")
    assert list(get(shop, "main").document.steps[0].inputs) == ["area", "sales"]
    assert shop.start("main").state == "succeeded"
    assert shop.rows("one") == [("N", 30)]
    assert "Broken" not in pages.get("list")


def test_a_port_that_is_renamed_alone_leaves_its_callers_marked_in_the_list(shop, pages):
    shop.put(
        {"name": "top", "steps": [{"name": "run", "type": "run_workflow", "workflow": "main"}]}
    )
    typed = port_rows(pages, p0_name="area") | {"carry": "no"}
    pages.post("ports", "total", **typed, **accepting(pages.post("ports", "total", **typed).text))
    assert re.findall(r"(\w+)</a> <span[^>]*>Broken", pages.get("list")) == ["main", "top"]
    assert "The macro has no input “region”" in pages.get("list", selected="main")


def test_a_conversion_names_the_schedule_and_asks_again_if_there_is_more(shop, pages):
    def schedule(cron):
        schedules.create(shop.user, get(shop, "main"), schedules.Settings(cron, "UTC"))

    pages.post("to_macro", "main", opens="dialog")
    assert not get(shop, "main").is_macro
    schedule("0 3 * * *")
    dialog = pages.post("to_macro", "main", opens="dialog").text
    assert "“0 3 * * *” will not start" in listed(dialog)[0]
    assert "“0 3 * * *” goes with it" in listed(pages.get("delete", "main"))[0]
    schedule("0 4 * * *")
    again = pages.post("to_macro", "main", **accepting(dialog)).text
    assert (len(listed(again)), get(shop, "main").is_macro) == (2, False)
    pages.post("to_macro", "main", **accepting(again))
    assert get(shop, "main").is_macro


def test_a_restore_and_an_import_say_that_they_demote_a_macro(shop, pages):
    shop.put({"name": "total", "type": "advanced"})
    shop.put(total_macro())
    imported = pages.client.post(pages.url("import"), {"file": io.BytesIO(b"name: total")})
    for page in (pages.post("restore", "total", 2, opens="dialog").text, imported.text):
        demoted, caller = listed(page)
        assert ("no longer be a macro" in demoted, "is not a macro" in caller) == (True, True)
    pages.post("restore", "total", 2)
    assert get(shop, "total").revision == 3


def test_the_editor_and_a_step_form_say_what_they_break(shop, pages):
    asked = pages.post("edit", "total", edit="delete/sum").text
    assert "makes its required output “result”" in listed(asked)[0]
    form = Form(shop, "step_edit", "total", "sum")
    assert not form.save({"query": "select {nope}"})
    assert "“nope” is unknown" in listed(form.text)[0]
    assert (get(shop, "total").revision, form.save()) == (1, True)
    pages.post("edit", "total", edit="undo")
    pages.post("edit", "total", edit=re.search('data-edit="(accept/.*?)"', asked)[1])
    assert get(shop, "total").document.steps == []


def test_a_project_variable_names_the_steps_and_schedules_that_need_it(shop, pages):
    def post(view, *name, **data):
        return pages.client.post(reverse(f"variable_{view}", args=[shop.project.slug, *name]), data)

    uses = [query("q", "result", "select {day}")]
    post("add", name="day", type="date", value="2026-01-31")
    shop.put(total_macro(*uses))
    shop.put({"name": "own", "variables": {"day": 1}, "steps": uses})
    shop.put(total_macro(name="plain"))
    shop.put({"name": "fan", "steps": [fan_out("t_{day}", macro="plain")]})
    daily = schedules.Settings("0 3 * * *", "UTC", {"day": {"relative": "due_date"}})
    schedules.create(shop.user, shop.put({"name": "daily", "steps": uses}), daily)
    schedules.create(shop.user, get(shop, "main"), schedules.Settings("0 4 * * *", "UTC"))

    [retyped] = listed(post("edit", "day", type="integer", value="1").text)
    assert "“0 3 * * *” will not start" in retyped
    asked = post("delete", "day").text
    assert [item.split()[0] for item in listed(asked)] == ["daily", "fan", "main", "total", "main"]
    token = {"Authorization": f"Bearer {create_token(shop.user, 'job')[1]}"}
    url = reverse("api_variable", args=[shop.project.slug, "day"])
    refused = pages.client.delete(f"{url}?on_break=refuse", headers=token)
    assert (refused.status_code, "“0 4 * * *” will not start" in refused.text) == (409, True)
    assert shop.project.variables.get().typed.type_name == "date"
    post("delete", "day", **accepting(asked))
    assert not shop.project.variables.exists()
    post("add", name="day", type="date", value="2026-01-31")
    assert pages.client.delete(url, headers=token)["Consequences"] == "5"


def test_a_step_form_names_a_schedule_whose_value_it_would_leave_unused(shop):
    steps, variables = [query("q", "t", "select {entity}")], {"entity": "FR", "company": "FR"}
    workflow = shop.put({"name": "main", "steps": steps, "variables": variables})
    schedules.create(shop.user, workflow, schedules.Settings("0 3 * * *", "UTC", {"entity": "DE"}))
    form = Form(shop, "step_edit", "main", "q")
    assert not form.save({"query": "select {company}"})
    assert "“entity”, which no step will use" in listed(form.text)[0]


def test_a_run_and_a_schedule_go_to_their_workflow_and_not_to_its_namesake(shop, pages):
    urls = [
        reverse(view, args=[shop.project.slug, "main"]) for view in ("run_start", "schedule_add")
    ]
    dialogs = {url: pages.client.get(url).text for url in urls}
    rename(shop, "main", "close")
    shop.put({"name": "main"})
    for url, dialog in dialogs.items():
        typed = {"repeat": "cron", "cron": "0 3 * * *", "time_zone": "UTC"}
        key = re.search(r'"workflow_id" value="(\d+)"', dialog)[1]
        pages.client.post(url, typed | {"workflow_id": key})
    assert (get(shop, "close").runs.count(), get(shop, "close").schedules.count()) == (1, 1)


def test_an_open_page_reaches_its_own_workflow_after_a_rename(shop, pages):
    dialog = pages.get("variable_add", "main")
    typed = {"name": "x", "type": "string", "value": "a", "revision": 1}
    rename(shop, "main", "close")
    pages.client.post(pages.url("variable_add", "main"), typed)
    shop.put({"name": "main"})
    typed |= {"name": "y", "workflow_id": re.search(r'"workflow_id" value="(\d+)"', dialog)[1]}
    pages.client.post(pages.url("variable_add", "main"), typed)
    assert [list(get(shop, n).document.variables) for n in ("close", "main")] == [["x", "y"], []]


def test_what_was_written_with_a_ports_old_name_follows_it(shop, pages):
    shop.put(total_macro(query("a", "result", "select 1"), query("b", "t", "select {region}")))
    pages.post("edit", "total", edit="delete/b")
    pages.edit("delete/once")
    form = Form(shop, "step_edit", "total", "a")
    ports.rename(shop.user, get(shop, "total"), "region", "area", None)
    assert form.save({"query": "select {region} as r"})
    pages.post("edit", "total", edit="undo")
    pages.post("edit", "total", edit="undo")
    pages.post("edit", "total", edit="redo")
    pages.post("edit", "total", edit="redo")
    assert get(shop, "total").document.steps[0].query == "select {area} as r"
    rename(shop, "total", "sum")
    shop.put(total_macro())
    pages.edit("undo")
    [step] = get(shop, "main").document.steps
    assert (step.macro, list(step.inputs)) == ("sum", ["area", "sales"])


def test_an_open_form_reaches_its_workflow_and_its_macro_whatever_is_renamed(shop, pages):
    form = Form(shop, "step_edit", "main", "once")
    identity = {"workflow_id": re.search(r'"workflow_id" value="(\d+)"', form.text)[1]}
    rename(shop, "main", "close")
    assert "once" in pages.get("editor", "main")
    rename(shop, "total", "sum")
    ports.rename(shop.user, get(shop, "sum"), "region", "area", None)
    shop.put(total_macro())
    shop.put({"name": "main", "type": "advanced", "steps": [call()]})
    form.press("redraw", identity)
    assert form.save(identity | {"inputs.region.value": "S"})
    [step] = get(shop, "close").document.steps
    assert (step.macro, step.inputs["area"].value.text) == ("sum", "S")
    assert (step.inputs["sales"].filter, get(shop, "main").revision) == ("region = {area}", 1)


def test_an_open_form_does_not_call_the_namesake_of_a_deleted_macro(shop, pages):
    shop.put(total_macro(name="other") | {"ports": [port("x", "input", "scalar", default=1)]})
    form = Form(shop, "step_add", "main", "macro_run")
    form.fill("macro", "other")
    saving.delete(shop.user, get(shop, "other"))
    shop.put(total_macro(name="other") | {"ports": []})
    assert not form.save()
    assert "[missing] other" in form.text


def test_a_call_whose_macro_is_missing_keeps_its_bindings_for_another(shop):
    document = {"name": "main", "steps": [call(macro="[missing] total #3")]}
    saving.put_all(shop.user, shop.project, [read_document(document)])
    form = Form(shop, "step_edit", "main", "once")
    form.fill("macro", "total")
    assert form.save()
    assert get(shop, "main").document == read_document(document | {"steps": [call()]})

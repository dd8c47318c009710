from functools import partial

import pytest

from macroportal.messages import Message
from tests.clients import api_client
from tests.fixtures import call, fan_out, port, query, total_macro
from workflows.services import editing, history

STEP = query("a", "t", "select 1")


@pytest.fixture
def api(shop):
    return api_client(shop.user)


@pytest.fixture
def at(shop):
    return lambda name, action="": f"/api/v1/projects/{shop.project.slug}/workflows/{name}/{action}"


def test_what_is_read_can_be_put_again_and_changes_nothing(api, at):
    document = {
        "name": "clôture",
        "variables": {"rate": 0.1, "none": None},
        "steps": [call(), fan_out()],
    }
    assert api.put(at("clôture"), document).status_code == 201
    read = api.get(at("clôture"))
    again = api.put(at("clôture"), read.json())
    assert (again.status_code, again.json(), again["ETag"]) == (200, read.json(), '"1"')
    assert read.json()["variables"] == document["variables"]


@pytest.mark.parametrize(
    ("document", "paths"),
    [
        ({"colour": 1, "steps": [STEP | {"limit": 1}]}, {"colour", "steps.0.limit"}),
        ({"name": "other"}, {"name"}),
        (
            {"steps": [{"name": "a", "type": "magic"}, {"name": "b", "type": "sql", "query": "x"}]},
            {"steps.0.type", "steps.1.target"},
        ),
        ({"steps": [STEP, STEP]}, {"steps.1.name"}),
        ({"steps": [STEP | {"after": ["a"]}]}, {"steps.0.after"}),
        ({"type": "advanced", "steps": [STEP | {"after": ["a"]}]}, {"steps.0.after"}),
        ({"type": "advanced", "steps": [STEP | {"after": ["b"]}]}, {"steps.0.after"}),
        ({"steps": [STEP | {"target": "é" * 32}]}, {"steps.0.target"}),
        ({"steps": [call(macro="nothing")]}, {"steps.0.macro"}),
        (
            {"steps": [call(inputs={"month": {"value": 1}, "sales": {"value": 1}})]},
            {"steps.0.inputs.month", "steps.0.inputs.sales"},
        ),
        ({"steps": [fan_out(mode="replace_matching")]}, {"steps.0.outputs.result.tag"}),
        ({"type": "macro", "steps": [fan_out()]}, {"steps.0.type"}),
        ({"type": "macro", "ports": [port("a b", "input", "table")]}, {"ports.0.name"}),
        (
            {"type": "macro", "ports": [port("a", "input", "table"), port("a", "output", "table")]},
            {"ports.1.name"},
        ),
        (
            {"type": "macro", "ports": [port("a", "input", "scalar", type="integer", default=2.7)]},
            {"ports.0.default"},
        ),
    ],
)
def test_an_invalid_document_gets_the_path_of_each_bad_field(api, at, document, paths):
    answer = api.put(at("w"), document)
    assert answer.status_code == 400
    assert {error["path"] for error in answer.json()["errors"]} == paths
    assert api.get(at("w")).status_code == 404


def test_conversions_follow_the_type_and_name_the_steps_in_the_way(api, at):
    api.put(at("w"), {"steps": [STEP, fan_out()]})
    assert api.post(at("w", "convert-to-macro/")).status_code == 409
    assert api.post(at("w", "demote/")).status_code == 409
    assert api.post(at("w", "convert-to-advanced/")).json()["steps"][1]["after"] == ["a"]
    refused = api.post(at("w", "convert-to-macro/"))
    assert refused.status_code == 409
    assert "“each”" in refused.json()["detail"]


def test_a_demoted_macros_ports_outlast_a_save_that_does_not_mention_them(api, at):
    ports = api.get(at("total")).json()["ports"]
    assert api.post(at("total", "demote/")).json()["type"] == "advanced"
    api.put(at("total"), {"type": "advanced", "steps": [STEP]})
    assert api.post(at("total", "convert-to-macro/")).json()["ports"] == ports


def test_a_caller_broken_by_a_port_change_can_still_be_saved_and_keeps_its_macro(api, at):
    api.put(at("w"), {"steps": [call()]})
    api.put(at("total"), total_macro() | {"ports": []})
    assert api.put(at("w"), {"steps": [call(), STEP]}).status_code == 200
    assert api.delete(at("total")).status_code == 409
    assert [api.delete(at(name)).status_code for name in ("w", "total")] == [204, 204]


def test_a_save_over_a_move_on_the_canvas_is_refused(shop, api, at):
    def move(x):
        place = partial(editing.placed, moved={STEP["name"]: (x, 0)})
        workflow = shop.project.workflows.get(name="w")
        history.rearrange(shop.user, workflow, lambda w: place(w.document), Message("Move"))

    api.put(at("w"), {"type": "advanced", "steps": [STEP]})
    for x in (100, 200):
        read = api.get(at("w"))
        move(x)
        refused = api.put(at("w"), read.json(), headers={"If-Match": read["ETag"]})
        assert (refused.status_code, "were moved" in refused.text) == (409, True)
    read = api.get(at("w"))
    saved = api.put(at("w"), read.json() | {"description": "d"}, headers={"If-Match": read["ETag"]})
    assert (saved["ETag"], saved.json()["steps"][0]["position"]["x"]) == ('"2"', 200)


def test_a_save_over_a_newer_revision_is_refused(api, at):
    tag = api.put(at("w"), {})["ETag"]
    assert api.put(at("w"), {"steps": [STEP]}, headers={"If-Match": tag}).status_code == 200
    assert api.put(at("w"), {"description": "late"}, headers={"If-Match": tag}).status_code == 409
    assert api.get(at("w")).json()["steps"]


def test_what_would_break_a_caller_or_a_schedule_is_said_first(api, at):
    api.put(at("w"), {"type": "advanced", "steps": [call()]})
    api.post(at("w", "schedules/"), {"cron": "0 3 * * *"})
    unbound = total_macro()
    unbound["ports"].append(port("year", "input", "scalar"))
    for send, address, body, said in [
        (api.put, at("total"), unbound, "“once” of “w”: The required input “year” is not bound"),
        (api.post, at("total", "demote/"), None, "“once” of “w”: “total” is not a macro"),
        (api.post, at("total", "demote/"), None, "“w”: Its schedule “0 3 * * *” will not start"),
        (api.post, at("w", "convert-to-macro/"), None, "Its schedule “0 3 * * *” will not start"),
        (api.delete, at("w"), None, "Its schedule “0 3 * * *” goes with it"),
    ]:
        refused = send(f"{address}?on_break=refuse", body)
        assert (refused.status_code, said in refused.json()["detail"]) == (409, True), said
    assert [api.get(at(name))["ETag"] for name in ("w", "total")] == ['"1"', '"1"']
    assert api.post(at("total", "demote/?on_break=maybe")).status_code == 400
    assert api.post(at("total", "demote/"))["Consequences"] == "2"
    listed = api.get(at("w").removesuffix("w/")).json()["results"]
    assert [[one["step"] for one in w["broken_calls"]] for w in listed] == [[], ["once"]]


def test_a_restore_or_an_import_does_not_demote_a_called_macro_unasked(api, at):
    api.post(at("total", "demote/"))
    api.post(at("total", "convert-to-macro/"))
    api.put(at("w"), {"steps": [call()]})
    importing, old = at("").replace("workflows//", "import-workflows/"), b"name: total"
    report = api.post(f"{importing}?dry_run=true", old, content_type="text/plain").json()
    assert [(c["workflow"], c["step"]) for c in report["consequences"]] == [
        ("total", ""),
        ("w", "once"),
    ]
    restoring = at("total", "revisions/2/restore/")
    for refused in (api.post(restoring), api.post(importing, old, content_type="text/plain")):
        assert (refused.status_code, "no longer be a macro" in refused.text) == (409, True)
    assert api.post(f"{restoring}?on_break=allow").json()["type"] == "advanced"


def test_a_renamed_workflow_keeps_its_callers(api, at):
    api.put(at("w"), {"steps": [call()]})
    assert api.post(at("total", "rename/"), {"name": "w"}).status_code == 400
    assert api.post(at("total", "rename/"), {"name": "sum"}).json()["name"] == "sum"
    assert api.get(at("w")).json()["steps"][0]["macro"] == "sum"
    assert api.get(at("total")).status_code == 404

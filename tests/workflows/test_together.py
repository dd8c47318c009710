"""Two people in one workflow's pages."""

import re
from html import unescape

import pytest
from django.contrib.auth.models import User

from macroportal.projects.services import set_member
from macroportal.warehouse.sql.values import Value
from tests.fixtures import call, port, query, total_macro
from tests.workflows.forms import Form
from tests.workflows.pages import Pages, port_rows, step
from workflows.services import history, ports
from workflows.services.layout import places


@pytest.fixture
def colleague(shop):
    user = User.objects.create_user("olga")
    set_member(shop.user, shop.project, user.username, "editor")
    return user


@pytest.fixture
def me(shop):
    steps = [step("a"), step("b", "a"), step("c", "b"), step("d")]
    shop.put({"name": "main", "type": "advanced", "steps": steps, "variables": {"x": 1, "y": 2}})
    return Pages(shop, shop.user)


@pytest.fixture
def olga(shop, colleague):
    return Pages(shop, colleague)


def steps_of(pages):
    return pages.workflow().document.steps_by_name


def sides(page):
    return [unescape(text) for text in re.findall(r"<samp>(.*?)</samp>", page, re.DOTALL)]


def choosing(side, page):
    return dict.fromkeys(re.findall(r'name="(clash-\w+)"', page), side)


def test_a_step_form_keeps_a_colleagues_edge_option_and_new_name(shop, me, olga, colleague):
    mine = Form(shop, "step_edit", "main", "b")
    theirs = {"name": "second", "retries": "2", "after.d": "on", "query": "select 1 as one"}
    assert Form(shop, "step_edit", "main", "b", user=colleague).save(theirs)
    assert Form(shop, "step_edit", "main", "a", user=colleague).save({"name": "b"})
    mine.press("redraw")
    assert mine.save({"query": "select 2"})
    merged = steps_of(me)["second"]
    assert (merged.query, merged.retries, merged.after) == ("select 2", 2, ["b", "d"])
    assert steps_of(me)["b"].query == "select 1 as one"


@pytest.mark.parametrize(("side", "kept"), [("mine", "select 3"), ("theirs", "select 4")])
def test_a_clash_shows_both_sides_until_one_is_chosen(shop, me, colleague, side, kept):
    def theirs(**typed):
        assert Form(shop, "step_edit", "main", "b", user=colleague).save(typed)

    mine = Form(shop, "step_edit", "main", "b")
    theirs(query="select 2", retries="1")
    assert not mine.save({"query": "select 3", "target": "mine"})
    assert "by olga" in mine.text
    assert sides(mine.text) == ["select 3", "select 2"]
    assert not mine.save()
    theirs(query="select 4")
    assert not mine.save(choosing(side, mine.text))
    assert sides(mine.text) == ["select 3", "select 4"]
    assert mine.save(choosing(side, mine.text))
    merged = steps_of(me)["b"]
    assert (merged.query, merged.target, merged.retries) == (kept, "mine", 1)


def test_a_step_that_was_deleted_while_its_form_was_open_can_be_kept(shop, me, olga):
    mine = Form(shop, "step_edit", "main", "b")
    olga.edit("delete/b")
    assert not mine.save({"query": "select 3"})
    assert sides(mine.text)[1] == "(deleted)"
    assert mine.save(choosing("mine", mine.text))
    assert me.graph == {"a": [], "b": ["a"], "c": ["a", "b"], "d": []}
    assert steps_of(me)["b"].query == "select 3"


@pytest.mark.slow
def test_changes_that_only_fail_together_are_refused_beside_their_field(shop, me, olga, colleague):
    forms = [Form(shop, "step_add", "main", "sql", user=user) for user in (shop.user, colleague)]
    edge = Form(shop, "step_edit", "main", "d")
    assert forms[1].save({"target": "t", "query": "select 1"})
    assert not forms[0].save({"target": "u", "query": "select 2"})
    assert "used twice" in forms[0].error_of("name")
    assert forms[0].save({"name": "mine"})
    assert list(me.graph)[-2:] == ["SQL", "mine"]
    olga.edit("connect/d/a")
    assert not edge.save({"after.c": "on"})
    assert "form a cycle" in edge.text


def test_the_port_editor_follows_a_rename_and_keeps_a_colleagues_port(me, olga):
    mine = port_rows(me, p0_default="N", p2_memo="Mine")
    theirs = port_rows(olga, p0_name="zone", p0_memo="A zone", p2_memo="Theirs")
    theirs["port"].append("new")
    theirs |= {f"new-{key}": value for key, value in port("year", "input", "scalar").items()}
    olga.post("ports", "total", **theirs)
    page = me.post("ports", "total", **mine).text
    assert sides(page) == ["Mine", "Theirs"]
    assert 'name="revision" value="1"' in page
    me.post("ports", "total", **mine, **choosing("mine", page))
    zone, _, result, year = me.workflow("total").document.ports
    assert (zone.name, zone.default.text, zone.memo) == ("zone", "N", "A zone")
    assert (result.memo, year.name) == ("Mine", "year")


@pytest.mark.slow
def test_a_chosen_side_holds_while_the_form_asks_something_else(me, olga):
    mine = port_rows(me, p0_name="zone", p2_memo="Mine")
    del mine["carry"]
    olga.post("ports", "total", **port_rows(olga, p2_memo="Theirs"))
    chosen = choosing("mine", me.post("ports", "total", **mine).text)
    asked = me.post("ports", "total", **mine, **chosen).text
    assert "Also rename" in asked
    assert f'name="{min(chosen)}" value="mine"' in asked
    saved = me.post("ports", "total", **mine, **chosen, carry="yes").text
    assert "clash-" not in saved
    assert [port.memo for port in me.workflow("total").document.ports] == ["", "", "Mine"]


def test_a_port_that_was_removed_is_not_taken_for_the_one_added_in_its_place(me, olga):
    mine = port_rows(me, p0_default="N")
    theirs = port_rows(olga, new_name="zone", new_direction="input", new_kind="scalar")
    olga.post("ports", "total", **theirs | {"port": ["new", "p1", "p2"], "new-required": "on"})
    assert sides(me.post("ports", "total", **mine).text)[1] == "(deleted)"


def test_a_name_and_a_description_merge_apart(me, olga):
    olga.post("rename", "main", name="main", description="Theirs")
    page = me.post("rename", "main", revision=1, name="close", description="Mine").text
    assert sides(page) == ["Mine", "Theirs"]
    assert 'value="close"' in page
    me.post("rename", "main", revision=1, name="close", description="")
    assert me.workflow("close").description == "Theirs"


@pytest.mark.slow
def test_what_is_typed_in_a_macro_follows_a_port_that_a_colleague_renames(shop, me, colleague):
    edited, added = Form(shop, "step_edit", "total", "sum"), Form(shop, "step_add", "total", "sql")
    ports.rename(colleague, me.workflow("total"), "region", "zone", None)
    assert edited.save({"query": "select {region} as mine"})
    assert added.save({"target": "t", "query": "select {region}"})
    queries = [step.query for step in me.workflow("total").document.steps]
    assert queries == ["select {zone} as mine", "select {zone}"]


@pytest.mark.slow
def test_a_calls_form_follows_its_macros_new_name_and_ports(shop, me, olga, colleague):
    shop.put({"name": "main", "steps": [call()]})
    edited, added = (
        Form(shop, "step_edit", "main", "once"),
        Form(shop, "step_add", "main", "macro_run"),
    )
    added.fill("", {"name": "twice", "macro": "total"})
    ports.rename(colleague, me.workflow("total"), "region", "zone", None)
    olga.post("rename", "total", name="sum")
    shop.put(total_macro())
    edited.press("redraw")
    assert edited.save({"inputs.region.value": "S"})
    added.fill("inputs.sales", {"table": "sales", "filter": "region = {region}"})
    assert added.save({"inputs.region.value": "E", "outputs.result.table": "two"})
    for name, value in (("once", "S"), ("twice", "E")):
        saved = steps_of(me)[name]
        assert (saved.macro, saved.inputs["zone"].value.text) == ("sum", value)
        assert saved.inputs["sales"].filter == "region = {zone}"


@pytest.mark.slow
def test_a_pin_never_passes_to_another_macro_that_a_colleague_chose(shop, me):
    shop.put(total_macro(name="other"))
    shop.put({"name": "main", "steps": [call()]})
    pinned, retried = (Form(shop, "step_edit", "main", "once") for _ in range(2))
    shop.put({"name": "main", "steps": [call(macro="other")]})
    assert not pinned.save({"revision": "1"})
    assert "macro: other" in sides(pinned.text)[1]
    assert retried.save({"retries": "1"})
    assert (steps_of(me)["once"].macro, steps_of(me)["once"].retries) == ("other", 1)


def test_a_step_added_to_a_list_keeps_its_place_when_that_becomes_a_graph(shop, me, olga):
    shop.put({"name": "main", "steps": [step("a"), step("b")]})
    form = Form(shop, "step_add", "main", "sql", search="?after=a")
    olga.post("to_advanced", "main")
    assert form.save({"target": "t", "query": "select 1"})
    assert me.graph == {"a": [], "SQL": ["a"], "b": ["SQL"]}


def test_orders_that_cannot_both_hold_are_a_clash(shop, me, olga):
    shown = shop.put({"name": "main", "steps": [step("a"), step("b"), step("c")]}).revision
    olga.edit("up/b")
    assert sides(me.edit("up/c", revision=shown).text) == ["- a\n- c\n- b", "- b\n- a\n- c"]


def test_changes_to_a_port_that_do_not_fit_together_are_a_clash(me, olga):
    mine = port_rows(me, p0_default="N")
    olga.post("ports", "total", **port_rows(olga, p0_type="integer"))
    my_side, their_side = sides(me.post("ports", "total", **mine).text)
    assert "value: N" in my_side
    assert "type: integer" in their_side


def test_undo_brings_back_a_call_under_its_macros_new_name(shop, me, olga):
    shop.put({"name": "main", "steps": [call()]})
    me.edit("delete/once")
    olga.post("rename", "total", name="sum")
    shop.put(total_macro())
    me.edit("undo")
    assert steps_of(me)["once"].macro == "sum"


def test_variables_merge_one_by_one(me, olga):
    olga.post("variable_edit", "main", "x", type="integer", value="10")
    me.post("variable_edit", "main", "y", revision=1, type="integer", value="20")
    me.post("variable_add", "main", revision=1, name="z", type="integer", value="30")
    assert sides(me.post("variable_delete", "main", "x", revision=1).text) == ["(deleted)", "10"]
    values = {name: Value.from_json(n) for name, n in zip("xyz", (10, 20, 30), strict=True)}
    assert me.workflow().document.variables == values


def test_an_edit_on_an_old_canvas_is_merged_unless_it_would_remove_new_work(shop, me, colleague):
    assert Form(shop, "step_edit", "main", "b", user=colleague).save({"name": "second"})
    me.edit("connect/b/d", revision=1)
    me.edit("move/b/500/500", revision=1)
    assert me.graph["d"] == ["second"]
    assert places(me.workflow().document)["second"] == (500, 500)
    page = me.edit("delete/b", revision=1).text
    assert "second" in me.graph
    assert "name: second" in sides(page)[1]
    assert 'data-edit="delete/second">Make my change anyway' in page
    me.edit("delete/second")
    assert "no step" in me.edit("up/b", revision=1)["HX-Trigger"]


@pytest.mark.slow
def test_undo_and_redo_go_through_a_persons_own_changes(shop, me, olga):
    documents = [me.workflow().document]
    assert Form(shop, "step_edit", "main", "b").save({"name": "second", "retries": "1"})
    for edit in ("disconnect/a/second", "delete/second", "duplicate/a"):
        documents.append(me.workflow().document)
        me.edit(edit)
    last = me.workflow().document
    assert "nothing to undo" in olga.edit("undo")["HX-Trigger"]
    for document in reversed(documents):
        me.edit("undo")
        assert me.workflow().document == document
    assert "nothing to undo" in me.edit("undo")["HX-Trigger"]
    for document in [*documents[1:], last]:
        me.edit("redo")
        assert me.workflow().document == document
    me.edit("undo")
    me.edit("disable/d")
    assert "nothing to redo" in me.edit("redo")["HX-Trigger"]


def test_undo_never_removes_a_colleagues_work(me, olga):
    for edit in ("delete/c", "duplicate/a"):
        me.edit(edit)
    for edit in ("duplicate/d", "connect/a (2)/d"):
        olga.edit(edit)
    refused = me.edit("undo", revision=3).text
    assert "Not undone: Duplicate “a”" in refused
    assert "a (2) → d" in sides(refused)[1]
    assert "anyway" not in refused
    me.edit("undo", revision=3)
    assert me.graph == {"a": [], "a (2)": [], "b": ["a"], "c": ["b"], "d": ["a (2)"], "d (2)": []}


def test_a_move_is_no_revision_and_is_undone_unless_the_step_was_moved_again(me, olga):
    def drawn():
        return places(me.workflow().document)

    first = drawn()
    for edit in ("move/a/0/500", "tidy", "move/b/0/600", "move/c/0/700"):
        me.edit(edit)
    olga.edit("move/c/0/800")
    assert "Someone has moved" in me.edit("undo").text
    me.edit("undo")
    me.edit("undo")
    assert drawn() == first | {"a": (0, 500), "c": (0, 800)}
    me.edit("undo")
    assert drawn() == first | {"c": (0, 800)}
    me.edit("redo")
    assert drawn()["a"] == (0, 500)
    assert [revision.document for revision in me.workflow().revisions.all()] == [
        me.workflow().document
    ]


def test_a_dropped_step_leaves_the_others_where_they_were(shop, me):
    before = places(me.workflow().document)
    form = Form(shop, "step_add", "main", "sql", search="?after=a&x=-300&y=400")
    assert form.save({"target": "t", "query": "select 1"})
    assert places(me.workflow().document) == before | {"SQL": (-300, 400)}


@pytest.mark.slow
def test_a_history_is_bounded(me, monkeypatch):
    monkeypatch.setattr(history, "MAX_CHANGES", 2)
    for edit in ("disable/a", "disable/b", "disable/c", "undo", "undo", "undo"):
        me.edit(edit)
    assert [name for name, step in steps_of(me).items() if step.disabled] == ["a"]


def test_a_step_renamed_through_a_whole_document_is_followed(shop, me):
    mine = Form(shop, "step_edit", "main", "d")
    document = me.workflow().document.to_json()
    document["steps"][3] = query("last", "d", "select 1 as one")
    shop.put(document)
    assert mine.save({"retries": "3"})
    assert steps_of(me)["last"].retries == 3

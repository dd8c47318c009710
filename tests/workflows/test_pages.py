import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from macroportal.projects.services import set_member
from macroportal.warehouse.sql.values import Value
from runs.services import starting
from tests.fixtures import call, fan_out, port, query, total_macro
from tests.workflows.pages import Pages, accepting, step


@pytest.fixture
def pages(shop):
    return Pages(shop, shop.user)


@pytest.fixture
def diamond(shop):
    steps = [step("a"), step("b", "a"), step("c", "a"), step("d", "b", "c")]
    return shop.put({"name": "main", "type": "advanced", "steps": steps})


def port_fields(*ports):
    fields = {"port": [f"k{index}" for index in range(len(ports))]}
    for index, typed in enumerate(ports):
        fields |= {f"k{index}-{key}": value for key, value in typed.items()}
    return fields


def test_the_list_shows_the_last_run_and_searches(shop, pages):
    shop.run(step("a"))
    shop.fail(query("a", "a", "select 1 / 0"))
    listing = pages.get("list", q="MAI")
    assert "state-failed" in listing
    assert "state-succeeded" not in listing
    assert "selected=total" not in listing


def test_pages_make_as_many_queries_for_many_workflows_and_steps_as_for_few(shop, pages):
    def count(size):
        for number in range(size):
            shop.put(total_macro(name=f"macro {number}"))
            shop.put({"name": f"caller {number}", "steps": [call()]})
        shop.run(call(), *(call(name=f"call {n}", macro=f"macro {n}") for n in range(size)))
        with CaptureQueriesContext(connection) as queries:
            pages.get("list", selected="total")
            pages.get("editor", "main", step="once")
            pages.get("revisions", "main")
        return len(queries)

    shop.run(step("a"))
    assert count(1) == count(5)


def test_a_workflow_of_any_name_has_its_pages(pages):
    for name in ("new", "import", "a & b?#%2F", "<b>é"):
        typed = {"name": name, "type": "macro"}
        created = pages.client.post(pages.url("create"), typed, follow=True)
        assert created.context["workflow"].name == name
        for page in (created.text, pages.get("editor", name), pages.get("revisions", name)):
            assert "<b>é" not in page


def test_renaming_takes_the_callers_along_and_deleting_a_callee_is_refused(shop, pages):
    shop.put({"name": "main", "steps": [call()]})
    assert "already has a workflow" in pages.post("rename", "total", name="main").text
    pages.post("rename", "total", name="sum", description="Two\r\nlines")
    assert pages.workflow().document.steps[0].macro == "sum"
    assert pages.workflow("sum").description == "Two\nlines"
    assert "It cannot be deleted" in pages.post("delete", "sum").text
    pages.post("duplicate", "sum", name="other")
    assert len(pages.workflow("other").document.ports) == 3
    pages.post("delete", "other")
    assert shop.project.workflows.count() == 2


def test_an_error_in_a_dialog_does_not_make_a_stale_save_fresh(pages, diamond):
    pages.edit("delete/d")
    assert 'name="revision" value="1"' in pages.post("rename", "main", revision=1, name="").text


def test_a_conversion_keeps_what_was_saved_since_its_dialog_opened(pages, diamond):
    pages.edit("delete/d")
    pages.post("to_macro", "main", revision=1)
    assert pages.workflow().is_macro
    assert "d" not in pages.graph


def test_the_dialogs_name_the_steps_in_the_way_and_the_callers(shop, pages):
    shop.put({"name": "main", "type": "advanced", "steps": [fan_out()]})
    dialog = pages.get("to_macro", "main")
    assert "cannot hold the step “each”" in dialog
    assert 'type="submit"' not in dialog
    dialog = pages.post("demote", "total", opens="dialog").text
    assert "<strong>main</strong> › each" in dialog
    pages.post("demote", "total", **accepting(dialog))
    assert "is not a macro" in pages.get("list", selected="total")


def test_the_dialog_that_deletes_a_macro_lists_its_callers_in_place_of_its_button(shop, pages):
    assert "btn-danger" in pages.get("delete", "total")
    shop.put({"name": "main", "steps": [call(), fan_out()]})
    dialog = pages.get("delete", "total")
    listed = re.findall(r'editor/\?step=(\w+)"><strong>(\w+)</strong>', dialog)
    assert listed == [("once", "main"), ("each", "main")]
    assert "btn-danger" not in dialog


def test_a_change_of_ports_flags_the_callers_that_it_breaks(shop, pages):
    shop.put({"name": "main", "steps": [call()]})
    assert "Broken" not in pages.get("list", selected="total")
    fields = port_fields(port("year", "input", "scalar", required="on"))
    saved = pages.post(
        "ports", "total", **fields, **accepting(pages.post("ports", "total", **fields).text)
    )
    assert "no longer fit" in saved["HX-Trigger"]
    for page in (saved.text, pages.get("editor", "main")):
        assert "The macro has no input “region”." in page
        assert "The required input “year” is not bound." in page


def test_port_errors_are_beside_their_fields(pages):
    fields = port_fields(
        port("1st", "input", "scalar", memo="Kept"),
        port("count", "input", "scalar", type="integer", default="2.7"),
        port("rows", "input", "table", column=["c0", "c1"]),
    )
    page = pages.post("ports", "total", **fields, **{"c0-name": "region", "c1-name": ""}).text
    assert re.findall(r'id="id_(\S+)_error"', page) == ["k0-name", "k1-default", "c1-name"]
    assert "Kept" in page
    assert pages.workflow("total").revision == 1


def test_fields_that_do_not_fit_a_ports_kind_are_left_out(pages):
    fields = port_fields(
        port("rows", "input", "table", type="integer", default="x"),
        port("code", "input", "scalar", type="string", default="01", column=["c0"]),
        port("sum", "output", "scalar", type="decimal", default="x"),
    )
    pages.post("ports", "total", **fields, **accepting(pages.post("ports", "total", **fields).text))
    rows, code, total = pages.workflow("total").document.ports
    assert (rows.type, rows.default, code.columns, total.default) == (None, None, [], None)
    assert code.default == Value("text", "01")


def test_saving_ports_as_they_were_shown_changes_nothing(shop, pages):
    ports = [
        port("blank", "input", "scalar", default=""),
        port("lines", "input", "scalar", default="a\nb", memo="One\ntwo"),
        port("rate", "input", "scalar", type="decimal", default=1.5, required=False),
        port("geo", "input", "dimension", default="Geography:Europe"),
        port("rows", "input", "table", columns=[{"name": " a "}, {"name": "b", "type": "date"}]),
    ]
    shop.put({"name": "main", "type": "macro", "ports": ports})
    forms = pages.client.get(pages.url("list"), {"selected": "main"}).context["ports"].ports
    data = {"port": [form.prefix for form in forms]}
    for form in forms:
        data[f"{form.prefix}-column"] = [column.prefix for column in form.columns]
        data |= {f.html_name: f.value() or "" for row in (form, *form.columns) for f in row}
    assert "toast" in pages.post("ports", "main", **data)["HX-Trigger"]
    assert pages.workflow().revision == 1


def test_variables_are_typed(pages, diamond):
    assert (
        "is not an integer"
        in pages.post("variable_add", "main", name="n", type="integer", value="2.7").text
    )
    assert "dialog_name_error" in pages.post("variable_add", "main", name="a b", type="string").text
    pages.post("variable_add", "main", name="rate", type="decimal", value="1,200.50")
    assert pages.workflow().document.variables == {"rate": Value("numeric", "1200.50")}
    assert "1,200.50" in pages.get("list", selected="main")
    pages.post("variable_edit", "main", "rate", type="string", value="01")
    assert pages.workflow().document.variables == {"rate": Value("text", "01")}
    pages.post("variable_delete", "main", "rate")
    assert pages.workflow().document.variables == {}


def test_deleting_a_step_keeps_the_order_of_those_around_it(pages, diamond):
    pages.edit("delete/b")
    assert pages.graph == {"a": [], "c": ["a"], "d": ["a", "c"]}
    pages.edit("delete/c")
    assert pages.graph == {"a": [], "d": ["a"]}


def test_a_bad_edit_is_explained_and_saves_nothing(pages, diamond):
    for edit, reason in {
        "connect/d/a": "cycle",
        "connect/a/a": "cycle",
        "delete/z": "no step",
        "move/a/1/9999999": "at most",
        "move/a/1/x": "does not know",
        "move/z/1/1": "no step",
        "undo": "nothing to undo",
        "": "does not know",
    }.items():
        assert reason in pages.edit(edit)["HX-Trigger"]
    assert pages.workflow().revision == 1


def test_a_list_is_reordered_and_a_duplicate_follows_its_original(shop, pages):
    shop.put({"name": "main", "steps": [step("a"), step("b"), step("c")]})
    for edit in ("up/a", "down/a", "reorder/c/0", "duplicate/b", "duplicate/b"):
        pages.edit(edit)
    assert list(pages.graph) == ["c", "b", "b (3)", "b (2)", "a"]


def test_the_editor_shows_warnings_and_the_last_run_on_their_steps(shop, pages):
    shop.run(query("all", "copy", "table sales"), type="advanced")
    steps = [query("all", "copy", "table sales"), query("race", "x", "select {nope} from copy")]
    shop.put({"name": "main", "type": "advanced", "steps": steps})
    first, second = pages.client.get(pages.url("editor", "main")).context["graph"]
    assert (first.shown.state, first.shown.rows, first.shown.warnings) == ("succeeded", 4, [])
    assert "nope" in second.shown.warnings[0]
    assert "no edge" in second.shown.warnings[1]


def test_a_macro_shows_its_last_test_run_and_offers_no_forbidden_step(shop, pages):
    shop.put({"name": "main", "type": "macro", "steps": [step("a")]})
    shop.finish(starting.start_test(shop.user, pages.workflow(), {}))
    page = pages.get("editor", "main")
    assert 'data-result="succeeded 1"' in page
    assert "/macro_run/" in page
    assert "/macro_concurrent/" not in page


def test_revisions_are_compared_and_restored(shop, pages):
    for number in (1, 2, 3):
        shop.put({"name": "main", "steps": [query("a", "a", f"select {number} < 9")]})
    page = pages.get("revisions", "main", against=1)
    assert re.findall(r"<(del|ins)>\s*(.*?)</", page) == [
        ("del", "select 1 &lt; 9"),
        ("ins", "select 3 &lt; 9"),
    ]
    assert "Nothing was overwritten" in pages.post("restore", "main", 1, revision=2).text
    pages.post("restore", "main", 1)
    assert "No difference" in pages.get("revisions", "main", number=4, against=1)
    for bad in ("0", "x", "9" * 30):
        assert pages.client.get(pages.url("revisions", "main"), {"number": bad}).status_code == 404


def test_a_viewer_opens_everything_and_changes_nothing(shop, pages, diamond):
    pages.post("variable_add", "main", name="year", type="integer", value="2026")
    user = User.objects.create_user("reader")
    set_member(shop.user, shop.project, user.username, "viewer")
    viewer = Pages(shop, user)
    for page in (
        viewer.get("list", selected="total"),
        viewer.get("list", selected="main"),
        viewer.get("editor", "main", step="b"),
        viewer.get("editor", "total", view="list"),
        viewer.get("revisions", "main", number=1),
    ):
        assert not re.search('hx-post|data-edit|hx-target="#dialog"|add-step|node-handle', page)
    for view in ("edit", "ports", "rename", "duplicate", "delete", "to_macro", "variable_add"):
        assert viewer.post(view, "main").status_code == 403

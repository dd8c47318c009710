"""Step forms, as a browser would fill them in and send them."""

from enum import EnumType
from typing import Literal, get_args, get_origin

import pytest
from django.contrib.auth.models import User
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from macroportal.files.options import OPTION_LABELS
from macroportal.files.remembered import Remembered
from macroportal.projects.services import set_member
from macroportal.warehouse.sql.values import Value
from tests.fixtures import call, fan_out, port, query, total_macro
from tests.workflows.forms import Form
from tests.workflows.parts import main
from workflows.definition.step import Step
from workflows.views.step_forms.definitions import DefinitionForm


@pytest.mark.slow
def test_every_type_is_made_from_its_form_and_saved_again_unchanged(shop):
    shop.put(total_macro(name="regional_total"))
    shop.put({"name": "report"})
    for name, kind in Step.types.items():
        shop.put({"name": "main"})
        form = Form(shop, "step_add", "main", name)
        form.fill("", {"name": "a step", **kind.example})
        assert form.save(), name
        saved = main(shop)
        assert saved.document.steps == [kind(name="a step", **kind.example)]
        assert Form(shop, "step_edit", "main", "a step").save()
        assert main(shop).revision == saved.revision, name


def test_an_untouched_form_keeps_line_ends_spaces_types_and_nulls(shop):
    values = {
        "nothing": None,
        "empty": "",
        "code": "01",
        "lines": "a\r\nb",
        "cents": {"type": "decimal", "value": "1.50"},
        "no_date": {"type": "date", "value": None},
        "off": False,
    }
    options = {"thousands": "", "delimiter": "\t", "missing": ["", " "], "trim": False, "names": []}
    steps = [
        query("unix", " a  b ", "\nselect 'a\nb'\n", time_limit=0.5, position={"x": 5, "y": 7}),
        query("windows", "t", "select 'a\r\nb'", retries=2, disabled=True),
        {"name": "sub", "type": "run_workflow", "workflow": "report", "variables": values},
        {"name": "read", "type": "import_file", "path": "a.csv", "target": "t", "options": options},
        call(None, after=["windows", "unix"], revision=1),
    ]
    shop.put({"name": "report"})
    shop.put({"name": "main", "type": "advanced", "steps": steps})
    for step in steps:
        assert Form(shop, "step_edit", "main", step["name"]).save()
        assert main(shop).revision == 1, step["name"]


@settings(max_examples=60)
@given(st.none() | st.integers(-(2**40), 2**40) | st.text("a {}\r\n\t'é0", max_size=6))
def test_any_value_survives_being_shown(plain):
    kind, value = Step.types["run_workflow"], Value.from_json(plain)
    step = kind(name="a", workflow="b", variables={"v": value})
    shown = DefinitionForm(kind, step, {}).root.find(("variables", "v", "value"))
    posted = {shown.name: shown.text, f"{shown.name}.type": shown.type}
    assert DefinitionForm(kind, step, posted).validated(type=step.type).variables == {"v": value}


def test_a_renamed_step_keeps_its_place_and_its_edges(shop):
    first = query("a", "t", "select 1", position={"x": 40, "y": 80})
    steps = [first, query("b", "u", "table t", after=["a"])]
    shop.put({"name": "main", "type": "advanced", "steps": steps})
    form = Form(shop, "step_edit", "main", "a")
    assert "after.b" not in form.text
    assert not form.save({"name": "b"})
    assert "used twice" in form.error_of("name")
    assert form.save({"name": "first one", "query": "select 1,\r\n2 as two"})
    renamed, follower = main(shop).document.steps
    assert (renamed.position.y, renamed.query) == (80, "select 1,\n2 as two")
    assert follower.after == ["first one"]


@pytest.mark.parametrize(("kind", "after"), [("standard", []), ("advanced", ["a"])])
def test_a_new_step_follows_the_one_that_it_was_added_after(shop, kind, after):
    shop.put({"name": "main", "type": kind, "steps": [query(n, n, "select 1") for n in "ab"]})
    form = Form(shop, "step_add", "main", "sql", search="?after=a&x=10&y=20")
    assert form.save({"target": "t", "query": "select 1"})
    added = main(shop).document.steps[1]
    assert (added.name, added.after, added.position.x) == ("SQL", after, 10)


def test_rows_move_and_errors_stand_beside_their_field(shop):
    step = {"name": "e", "type": "extract", "source": "sales", "target": "t"}
    shop.put({"name": "main", "steps": [step | {"columns": ["a", "b", "c"]}]})
    form = Form(shop, "step_edit", "main", "e")
    for action in ("up columns.2", "remove columns.0", "add columns", "add columns"):
        form.press(action)
    assert not form.save({"columns.4.target": "lonely", "retries": "many"})
    assert form.error_of("columns.4.source") == "This is required."
    assert form.error_of("retries") == "This must be a whole number."
    assert form.save({"columns.4.source": "d", "retries": ""})
    columns = main(shop).document.steps[0].columns
    assert [(c.source, c.target) for c in columns] == [("c", "c"), ("b", "b"), ("d", "lonely")]


def test_a_value_that_does_not_fit_its_type_is_refused(shop):
    shop.put({"name": "main"})
    form = Form(shop, "step_add", "main", "set_variable")
    assert not form.save({"variable": "n", "value": "2.7", "value.type": "integer"})
    assert "is not an integer" in form.error_of("value")
    assert form.save({"value": "", "value.type": "null"})
    assert main(shop).document.steps[0].value.text is None


def test_a_broken_binding_is_flagged_and_kept_until_it_is_removed(shop):
    shop.put({"name": "main", "steps": [call()]})
    changed = total_macro()
    changed["ports"][0] = port("zone", "input", "scalar", memo="A sales zone")
    shop.put(changed)
    form = Form(shop, "step_edit", "main", "once")
    assert "The macro has no input “region”." in form.text
    assert "A sales zone" in form.text
    assert form.save()
    assert main(shop).revision == 1
    assert form.save({"inputs.region.remove": "on", "inputs.zone.value": "N"})
    assert list(main(shop).document.steps[0].inputs) == ["sales", "zone"]


def test_inputs_start_bound_to_the_driver_columns_of_their_names(shop):
    shop.put({"name": "main"})
    form = Form(shop, "step_add", "main", "macro_concurrent")
    form.press("choose", {"driver.table": "regions", "macro": "total"})
    assert form.save({"outputs.result.table": "results"})
    assert shop.start("main").state == "succeeded"
    assert shop.rows("results") == [("E", 7), ("N", 30), ("S", 5)]


def test_pickers_in_a_macro_offer_its_own_tables_alone(shop):
    shop.put(total_macro(query("a", "staged", "table sales")))
    form = Form(shop, "step_add", "total", "extract")
    assert '"tables": {"result": [], "sales": [], "staged": []}' in form.text


def test_a_viewer_reads_the_form_and_cannot_send_it(shop):
    viewer = User.objects.create_user("viewer")
    set_member(shop.user, shop.project, "viewer", "viewer")
    shop.put({"name": "main", "steps": [fan_out()]})
    form = Form(shop, "step_edit", "main", "each", user=viewer)
    assert '<fieldset id="fields" disabled>' in form.text
    assert "<button" not in form.text.partition('id="definition"')[2].partition("</form>")[0]
    assert form.client.post(form.url, form.fields).status_code == 403


def labels_in(annotation, name=None):
    if get_origin(annotation) is Literal:
        yield from (OPTION_LABELS[name][value] for value in get_args(annotation))
    elif isinstance(annotation, EnumType):
        yield from (member.label for member in annotation)
    elif annotation is Remembered:
        return  # Its form offers no choice.
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if not (name == "type" and issubclass(annotation, Step)):
                yield from labels_in(field.annotation, name)
    else:
        for inner in get_args(annotation):
            yield from labels_in(inner, name)


def test_the_target_comes_straight_after_what_is_read(shop):
    shop.put({"name": "main"})
    read = dict.fromkeys(("extract", "pivot", "unpivot", "roll_up", "append", "window"), "source")
    read |= {"allocate": "drivers", "compare": "right", "list_documents": "pattern"}
    read |= {"join": "right", "union": "sources", "sql": "query", "import_file": "path"}
    read |= {"import_query": "query"}
    assert read.keys() == {n for n, kind in Step.types.items() if "target" in kind.model_fields}
    for name, source in read.items():
        keys = list(
            dict.fromkeys(k.split(".")[0] for k in Form(shop, "step_add", "main", name).fields)
        )
        assert keys[keys.index("target") - 1] == source, name


def test_every_choice_of_every_step_type_has_a_translatable_label():
    labels = {label for step in Step.types.values() for label in labels_in(step)}
    assert {"Anti: left rows with no match", "day first", "Count of distinct values"} <= labels
    assert "" not in labels

"""Values typed in French, in each form that takes one."""

import pytest
from django.urls import reverse
from django.utils import translation

from macroportal.messages import Message
from macroportal.projects.services import set_variable
from macroportal.warehouse.sql.values import Value
from macroportal.web.errors import translated
from tests.clients import signed_in
from tests.fixtures import call, port, query, total_macro
from tests.workflows.forms import Form
from tests.workflows.items import DAY, ITEMS, extract
from tests.workflows.parts import main


def french(shop, view, *parts):
    return Form(shop, view, *parts, language="fr")


def french_client(shop):
    return signed_in(shop.user, "fr")


@pytest.mark.slow
def test_a_value_is_read_in_the_type_of_its_column(shop):
    shop.sql(ITEMS)
    for column, operator, typed, stored, found in [
        ("amount", "equals", "1 000,50", "1000.50", 1),
        ("amount", "equals", "1,2", "1.2", 2),
        ("code", "equals", "1,2", "1,2", 1),
        ("day", "equals", "01/02/2026", "2026-02-01", 1),
        ("paid", "equals", "vrai", "true", 1),
        ("at", "less_than", "01/02/2026 10:00", "2026-02-01 10:00", 2),
    ]:
        shop.put({"name": "main", "steps": [extract(where=[{"column": "id", "value": "0"}])]})
        test = {"where.0.column": column, "where.0.operator": operator, "where.0.value": typed}
        assert french(shop, "step_edit", "main", "e").save(test)
        saved = main(shop)
        assert saved.document.steps[0].where[0].value == Value.from_json(stored)
        again = french(shop, "step_edit", "main", "e")
        assert again.fields["where.0.value"] == typed.replace("1 0", "10")
        assert again.save()
        assert main(shop).revision == saved.revision
        assert shop.start("main").state == "succeeded"
        assert shop.select("select id from found") == [(found,)]


def test_a_value_is_read_again_when_its_column_changes(shop):
    shop.sql(ITEMS)
    shop.put({"name": "main", "steps": [extract(where=[{"column": "amount", "value": "1.2"}])]})
    for column, stored in [("code", "1,2"), ("amount", "1.2")]:
        assert french(shop, "step_edit", "main", "e").save({"where.0.column": column})
        assert main(shop).document.steps[0].where[0].value.text == stored
    form = french(shop, "step_edit", "main", "e")
    assert not form.save({"where.0.column": "day"})
    assert "comme 31/01/2026" in form.error_of("where.0.value")
    assert not form.save({"where.0.column": "code", "where.0.value.type": "decimal"})
    assert not form.save({"where.0.value": "{code}", "where.0.value.type": "string"})


def test_the_form_asks_for_a_type_where_it_cannot_know_the_column(shop):
    step = extract(
        "not_made_yet",
        where=[{"column": "amount", "value": "0"}],
        computed=[{"name": "c", "column": "amount", "operation": "multiply", "value": "2"}],
    )
    shop.put({"name": "main", "steps": [step]})
    form = french(shop, "step_edit", "main", "e")
    assert not form.save({"where.0.value": "1,2", "computed.0.value": "1,05", "time_limit": "0,5"})
    assert "Choisissez son type" in form.error_of("where.0.value")
    assert form.save({"where.0.value.type": "decimal"})
    [saved] = main(shop).document.steps
    assert (saved.where[0].value.text, saved.computed[0].value.text) == ("1.2", "1.05")
    assert french(shop, "step_edit", "main", "e").fields["time_limit"] == "0,5"


def test_a_port_or_a_called_workflow_gives_the_type(shop):
    macro = total_macro()
    macro["ports"].append(port("rate", "input", "scalar", type="decimal", default=1.5))
    shop.put(macro)
    shop.put({"name": "report", "variables": {"day": DAY}})
    run = {"name": "sub", "type": "run_workflow", "workflow": "report", "variables": {"day": DAY}}
    shop.put({"name": "main", "steps": [call(), run]})
    form = french(shop, "step_edit", "main", "once")
    assert "1,5" in form.text
    assert form.save({"inputs.region.value": "1,2", "inputs.rate.value": "1,2"})
    typed = {"variables.0.value": "01/02/2026", "variables.0.value.type": "unknown"}
    assert french(shop, "step_edit", "main", "sub").save(typed)
    once, sub = main(shop).document.steps
    assert (once.inputs["region"].value.text, once.inputs["rate"].value.text) == ("1,2", "1.2")
    assert sub.variables["day"] == Value("date", "2026-02-01")


def test_a_form_is_read_in_the_language_that_it_was_shown_in(shop):
    url = reverse("variable_add", args=[shop.project.slug])
    assert 'name="notation" value="fr"' in french_client(shop).get(url).text
    typed = {"name": "rate", "type": "decimal", "value": "1,500", "notation": "fr"}
    signed_in(shop.user, "en").post(url, typed)
    assert shop.project.variables.get(name="rate").typed.text == "1.500"


def test_an_untouched_variable_stays_as_it_is(shop):
    client = french_client(shop)
    url = reverse("variable_edit", args=[shop.project.slug, "v"])
    for stored, shown in [
        (1.125, "1,125"),
        (DAY, "31/01/2026"),
        (False, "faux"),
        ("1,2", "1,2"),
        ("", ""),
        ({"type": "string", "value": None}, ""),
        ("a\nb", "a\nb"),
    ]:
        set_variable(shop.user, shop.project, "v", Value.from_json(stored))
        form = client.get(url).context["form"]
        assert form["value"].value() == shown
        posted = {"type": form["type"].value(), "value": shown.replace("\n", "\r\n")}
        assert client.post(url, posted).status_code == 302
        assert shop.project.variables.get(name="v").typed == Value.from_json(stored)


def test_a_run_and_a_schedule_take_the_same_values(shop):
    usual = {"rate": 1.5, "day": DAY, "on": False, "plain_day": "2026-01-31", "note": "x"}
    shop.put({"name": "main", "variables": usual, "steps": [query("a", "t", "select 1")]})
    typed = {"rate": "1 000,50", "day": "01/02/2026", "on": "vrai", "plain_day": "01/02/2026"}
    stored = {
        "rate": {"type": "decimal", "value": "1000.50"},
        "day": {"type": "date", "value": "2026-02-01"},
        "on": True,
        "plain_day": "2026-02-01",
        "note": "1,2",
    }
    client, place = french_client(shop), [shop.project.slug, "main"]

    def start(note):
        fields = {f"variable-{name}": text for name, text in (typed | {"note": note}).items()}
        return client.post(reverse("run_start", args=place), fields)

    def schedule(url, lines):
        timing = {"repeat": "day", "time": "06:00", "time_zone": "UTC"}
        return client.post(url, timing | {"variables": lines})

    assert "guillemets" in start("1,2").text
    assert start('"1,2"').status_code == 302
    assert main(shop).runs.get().variables == stored

    lines = "\n".join(f"{name} = {text}" for name, text in typed.items())
    add = reverse("schedule_add", args=place)
    assert "guillemets" in schedule(add, f"{lines}\nnote = 1,2").text
    assert schedule(add, f'{lines}\nnote = "1,2"').status_code == 302
    edit = reverse("schedule_edit", args=[*place, main(shop).schedules.get().pk])
    shown = client.get(edit).context["form"]["variables"].value()
    assert "day = 01/02/2026\n" in shown
    assert "rate = 1000,50" in shown
    assert schedule(edit, shown).status_code == 302
    assert main(shop).schedules.get().variables == stored


def test_a_type_is_named_in_french(shop):
    macro = total_macro()
    macro["ports"][1]["columns"] = [{"name": "region", "type": "integer"}]
    shop.put(macro)
    error = Message.from_json(shop.attempt(call()).error)
    with translation.override("fr"):
        said = translated(error)
    assert "entier" in said
    assert "chaîne" in said

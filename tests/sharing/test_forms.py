"""Choosing a shared macro in a step's form, and upgrading the pin."""

import pytest
from django.urls import reverse

from tests.clients import signed_in
from tests.fixtures import total_macro
from tests.sharing.parts import SLUG, api, factor, put, scale, scaling, share
from tests.workflows.forms import Form


def saved_step(shop):
    return shop.project.workflows.get(name="main").document.to_json(brief=True)["steps"][0]


@pytest.mark.slow
def test_the_form_offers_the_project_and_pins_the_newest_revision(library, shop):
    library.put(scale("amount"))
    shop.put(total_macro(name="scale"))
    shop.put({"name": "main"})
    form = Form(shop, "step_add", "main", "macro_run")
    form.press("choose", {"project": SLUG, "macro": ""})
    assert '<option value="scale">' in form.text
    assert "factor" not in form.text
    form.fill("macro", "scale")
    assert "One row for each sale" in form.text
    assert not form.save({"revision": ""})
    assert "must pin a revision" in form.error_of("revision")
    form.press("choose")
    assert form.save(
        {"name": "fx", "inputs.sales.table": "sales", "outputs.result.table": "scaled"}
    )
    assert saved_step(shop) == scaling(2)

    share(library)
    form = Form(shop, "step_edit", "main", "fx")
    assert form.save({"outputs.result.table": "other"})
    assert saved_step(shop) == scaling(2, "other")
    form = Form(shop, "step_edit", "main", "fx")
    form.press("choose", {"project": "", "macro": ""})
    form.fill("macro", "scale")
    assert form.save()
    assert saved_step(shop).keys().isdisjoint({"project", "revision"})


@pytest.mark.slow
def test_an_upgrade_shows_the_difference_and_follows_new_names(library, shop):
    put(shop, "main", scaling())
    client, editor = (
        signed_in(shop.user),
        reverse("workflow_editor", args=[shop.project.slug, "main"]),
    )
    assert "upgrade=" not in client.get(editor).text
    library.put(factor(3))
    api(library, "post", "workflows/scale/rename-port/", {"port": "sales", "name": "lines"})
    api(library, "post", "workflows/scale/rename/", {"name": "times"})
    assert "steps/fx/?upgrade=4" in client.get(editor).text
    form = Form(shop, "step_edit", "main", "fx", search="?upgrade=4")
    for shown in ("In “factor”", "value: 2</del>", "value: 3</ins>", "name: times"):
        assert shown in form.text
    assert saved_step(shop) == scaling()
    assert form.save()
    assert saved_step(shop) == scaling(4, macro="times", inputs={"lines": {"table": "sales"}})
    assert "upgrade=" not in client.get(editor).text
    share(library, "times")
    edit = reverse("workflow_edit", args=[shop.project.slug, "main"])
    client.post(edit, {"edit": "undo", "revision": 2})
    assert saved_step(shop) == scaling()

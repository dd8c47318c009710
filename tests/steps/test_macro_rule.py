"""A macro holds no step that reaches past its scratch schema."""

import json

import pytest

from macroportal.messages import Problem
from tests.fixtures import query, text_of
from tests.steps.builders import macro, step
from workflows.definition.step import Step
from workflows.models import Workflow
from workflows.services import converting

FORBIDDEN = {
    *("load_dimension", "clear_dimension", "copy_document", "rename_document", "delete_document"),
    *("run_workflow", "workflow_loop", "macro_concurrent", "mail_document"),
}


def forbidden(kind):
    fields = Step.types[kind].example | ({"macro": "total"} if kind == "macro_concurrent" else {})
    return step(kind, f"the {kind}", **fields)


@pytest.fixture
def shop(shop):
    shop.put({"name": "report", "steps": []})
    return shop


def test_only_these_types_are_kept_out_of_macros():
    assert {name for name, kind in Step.types.items() if kind.effect} == FORBIDDEN


def test_conversion_and_saving_name_each_forbidden_step(shop):
    document = macro(*map(forbidden, sorted(FORBIDDEN)))
    workflow = shop.put(document | {"type": "advanced"})
    for attempt in (
        lambda: converting.convert_to_macro(shop.user, workflow),
        lambda: shop.put(document),
    ):
        with pytest.raises(Problem) as refusal:
            attempt()
        assert all(f"“the {kind}”" in str(refusal.value.message) for kind in FORBIDDEN)
    assert not shop.project.workflows.get(name="inner").is_macro


@pytest.mark.parametrize("kind", ["load_dimension", "delete_document", "run_workflow"])
def test_a_forbidden_step_that_got_past_saving_does_not_run(shop, kind):
    shop.save_document("inbox/sales.csv", b"a")
    workflow = shop.put(macro(query("fine", "x", "select 1")))
    shop.put({"name": "main", "steps": [step("macro_run", macro="inner")]})
    Workflow.objects.filter(pk=workflow.pk).update(content=json.dumps(macro(forbidden(kind))))
    run = shop.start("main")
    assert f"cannot hold the step “the {kind}”" in text_of(run.error)
    assert shop.documents.exists("inbox/sales.csv")
    assert shop.select("table macroportal.dimensions") == []

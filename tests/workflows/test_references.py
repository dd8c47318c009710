"""A call means one workflow in every revision, whatever is renamed or deleted."""

import pytest
from django.db import IntegrityError, connection, transaction
from django.http import Http404

from macroportal.messages import Conflict, Problem
from tests.fixtures import call, query, total_macro
from tests.workflows.parts import calls, figure, get, rename, restore, result, wrapper
from workflows.models import CallingStep, Revision, Workflow
from workflows.services import saving
from workflows.services.finding import get_workflow


@pytest.fixture
def pinning(empty_shop):
    """`main` pins revision 1 of `outer`, and only that revision calls `inner`, which gives 20."""
    for document in (figure("inner", 20), wrapper("outer", "inner"), figure("outer", 7)):
        empty_shop.put(document)
    empty_shop.put({"name": "main", "steps": [calls("outer", revision=1)]})
    return empty_shop


def test_a_pinned_or_restored_revision_follows_a_rename_and_not_the_name(pinning):
    rename(pinning, "inner", "renamed")
    assert result(pinning) == 20
    pinning.put(figure("inner", 5))
    assert result(pinning) == 20
    # Its old name now belongs to what it calls, which is no cycle.
    rename(pinning, "outer", "shell")
    rename(pinning, "renamed", "outer")
    assert result(pinning) == 20
    assert restore(pinning, "shell", 1).document.steps[0].macro == "outer"
    assert restore(pinning, "main", 1).document.steps[0].macro == "shell"
    assert result(pinning) == 20


def test_what_a_pinned_revision_calls_cannot_be_deleted(pinning):
    with pytest.raises(Conflict, match="still called by: outer #1"):
        saving.delete(pinning.user, get(pinning, "inner"))
    with pytest.raises(IntegrityError), transaction.atomic():
        get(pinning, "inner").delete()
    with pytest.raises(IntegrityError), transaction.atomic():
        connection.cursor().execute(
            "set constraints all immediate; delete from workflows_revision where number = 1"
        )


def test_a_restore_brings_back_the_deleted_workflows_that_it_calls(pinning):
    pinning.put({"name": "main"})
    for name in ("outer", "inner"):
        saving.delete(pinning.user, get(pinning, name))
    assert [workflow.name for workflow in pinning.project.workflows.all()] == ["main"]
    pinning.put(figure("inner", 5))
    restore(pinning, "main", 1)
    assert result(pinning) == 20
    names = [workflow.document.name for workflow in pinning.project.workflows.all()]
    assert names == ["inner", "inner (2)", "main", "outer"]


def test_a_revision_whose_callee_was_deleted_calls_no_namesake(pinning):
    pinning.put({"name": "main"})
    saving.delete(pinning.user, get(pinning, "inner"))
    pinning.put(figure("inner", 5))
    assert "[missing] inner" in pinning.fail(calls("outer", revision=1))
    with pytest.raises(Problem, match="cannot start with"):
        pinning.put(figure("[missing] inner", 5))


def test_nothing_is_kept_of_a_deleted_workflow_once_no_revision_calls_it(pinning):
    pinning.put({"name": "main"})
    for name in ("inner", "outer", "main"):
        saving.delete(pinning.user, get(pinning, name))
    assert not Workflow.with_deleted.exists()
    assert not Revision.objects.exists()


def test_a_project_goes_with_its_calls_and_its_deleted_workflows(pinning):
    pinning.put({"name": "main"})
    saving.delete(pinning.user, get(pinning, "inner"))
    pinning.project.delete()
    connection.check_constraints()
    assert not Workflow.with_deleted.exists()
    assert not CallingStep.objects.exists()


def test_a_revision_is_restored_though_its_call_no_longer_fits(shop):
    shop.put({"name": "main", "steps": [call()]})
    shop.put({"name": "main"})
    shop.put(total_macro() | {"ports": []})
    assert restore(shop, "main", 1).document.steps[0].macro == "total"


def test_a_former_name_leads_to_its_workflow_until_another_has_had_it(shop):
    rename(shop, "total", "sum")
    assert get_workflow(shop.project, "total", or_former=True).name == "sum"
    other = shop.put({"name": "total"})
    assert get_workflow(shop.project, "total", or_former=True) == other
    saving.delete(shop.user, other)
    with pytest.raises(Http404, match="no such workflow"):
        get_workflow(shop.project, "total", or_former=True)


def test_a_retry_keeps_the_values_of_a_workflow_that_was_renamed(empty_shop):
    shop, steps = empty_shop, [query("make", "result", "select {year} as n from later")]
    shop.put({"name": "part", "variables": {"year": 2025}, "steps": steps})
    failed = shop.attempt({"name": "run", "type": "run_workflow", "workflow": "part"})
    shop.put({"name": "part", "variables": {"year": 2026}, "steps": steps})
    rename(shop, "part", "renamed")
    shop.sql("create table later as select 1")
    assert shop.retry(failed, latest=True).state == "succeeded"
    assert shop.rows("result") == [(2025,)]

from importlib import import_module

import pytest
from django.apps import apps
from django.db import IntegrityError, connection, transaction

from macroportal.messages import Conflict
from tests.fixtures import call, total_macro
from workflows.definition.document import read_document
from workflows.models import CallingStep, Workflow
from workflows.services import saving
from workflows.services.finding import callers


def calls():
    fields = "revision__workflow__name", "revision__number", "callee__name", "pinned__number"
    return list(CallingStep.objects.order_by(*fields).values_list(*fields))


def test_the_database_protects_a_current_caller_but_not_a_past_one(shop):
    shop.put({"name": "main", "steps": [call(revision=1)]})
    macro = Workflow.objects.get(name="total")
    with pytest.raises(Conflict, match="still called by: main"):
        saving.delete(shop.user, macro)
    with pytest.raises(IntegrityError), transaction.atomic():
        macro.delete()
    shop.put({"name": "main"})
    assert not callers(macro)
    saving.delete(shop.user, macro)
    assert calls() == [("main", 1, None, None)]


def test_a_project_goes_with_its_calls(shop):
    shop.put({"name": "main", "steps": [call(revision=1)]})
    shop.project.delete()
    connection.check_constraints()
    assert calls() == []


def test_saving_and_the_migration_follow_renames_deletions_and_reused_names(shop):
    def rename(old, new):
        workflow = Workflow.objects.get(name=old)
        saving.update(shop.user, workflow, workflow.document.changed(name=new), None)

    shop.put({"name": "main", "steps": [call(revision=1)]})
    rename("total", "sum")
    shop.put(total_macro())
    shop.put({"name": "main", "steps": [call()]})
    shop.put({"name": "main"})
    saving.delete(shop.user, Workflow.objects.get(name="total"))
    caller_first = [{"name": "main", "steps": [call()]}, total_macro()]
    saving.put_all(shop.user, shop.project, list(map(read_document, caller_first)))
    expected = [
        ("main", 1, "sum", 1),
        ("main", 2, "sum", 1),
        ("main", 3, None, None),
        ("main", 5, "total", None),
    ]
    assert calls() == expected
    CallingStep.objects.all().delete()
    import_module("workflows.migrations.0003_fill_calling_steps").fill(apps, None)
    assert calls() == expected

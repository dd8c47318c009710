"""The first release stored a call as a name. Its revisions get the workflows that those meant."""

import json
from importlib import import_module

from django.apps import apps

from tests.fixtures import call, total_macro
from workflows.models import CallingStep, Workflow
from workflows.services.references import as_today


def test_the_migration_follows_renames_and_guesses_no_deleted_or_reused_name(empty_shop):
    project = empty_shop.project

    def save(name, document):
        """As the first release did."""
        workflow = project.workflows.filter(name=name).first()
        workflow = workflow or Workflow(project=project, revision=0)
        workflow.name, workflow.content = document["name"], json.dumps(document)
        workflow.revision += 1
        workflow.save()
        workflow.revisions.create(number=workflow.revision, content=workflow.content)

    save("total", total_macro())
    save("main", {"name": "main", "steps": [call(revision=1)]})
    # A rename saved the callers first.
    save("main", {"name": "main", "steps": [call(macro="sum", revision=1)]})
    save("total", total_macro(name="sum"))
    save("total", total_macro())
    save("main", {"name": "main", "steps": [call()]})
    save("main", {"name": "main", "steps": []})
    project.workflows.get(name="total").delete()
    # An import may save a caller before its callee.
    save("main", {"name": "main", "steps": [call()]})
    save("total", total_macro())

    import_module("workflows.migrations.0003_fill_calling_steps").fill(apps, None)
    found = [
        (step.revision.number, as_today(step.revision).steps[0].macro, bool(step.pinned))
        for step in CallingStep.objects.order_by("revision__number")
    ]
    assert found == [
        (1, "sum", True),
        (2, "sum", True),
        (3, "[missing] total", False),
        (5, "total", False),
    ]

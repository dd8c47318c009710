"""Find what each stored revision called.

A name may have passed from one workflow to another. But a callee could be neither deleted nor
renamed before its callers had a new revision. So a revision called the workflow that had the name
when the caller's next revision was saved, or that has it now.
"""

import json
from typing import Any

from django.db import migrations

CALLEE_KEYS = {
    "macro_run": "macro",
    "macro_concurrent": "macro",
    "run_workflow": "workflow",
    "workflow_loop": "workflow",
}


def fill(apps: Any, schema_editor: Any) -> None:
    for project in apps.get_model("projects", "Project").objects.values_list("pk", flat=True):
        fill_project(apps, project)


def fill_project(apps: Any, project: int) -> None:
    CallingStep = apps.get_model("workflows", "CallingStep")
    revisions = apps.get_model("workflows", "Revision").objects.filter(workflow__project=project)
    by_number = {(w, n): pk for w, n, pk in revisions.values_list("workflow", "number", "pk")}
    by_name: dict[str, int] = {}
    latest: dict[int, tuple[int, dict[str, Any]]] = {}

    def link(revision: int, document: dict[str, Any]) -> None:
        CallingStep.objects.bulk_create(
            CallingStep(
                revision_id=revision,
                position=position,
                name=step["name"],
                type=step["type"],
                callee_id=(callee := by_name.get(step[CALLEE_KEYS[step["type"]]])),
                pinned_id=by_number.get((callee, step.get("revision"))),
            )
            for position, step in enumerate(document["steps"])
            if step["type"] in CALLEE_KEYS
        )

    # A project's saves took turns, so the keys give their order.
    for revision in revisions.order_by("pk").iterator(100):
        if before := latest.get(revision.workflow_id):
            link(*before)
            by_name.pop(before[1]["name"], None)
        document = json.loads(revision.content)
        by_name[document["name"]] = revision.workflow_id
        latest[revision.workflow_id] = revision.pk, document
    for last in latest.values():
        link(*last)


class Migration(migrations.Migration):
    dependencies = [("workflows", "0002_calling_steps")]
    operations = [migrations.RunPython(fill)]

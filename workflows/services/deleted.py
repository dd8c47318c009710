"""A deleted workflow's revisions are kept, out of sight, while those of another one call it."""

from macroportal.projects.models import Project
from workflows.definition.library import unused_name
from workflows.models import CallingStep, MacroTestResult, Revision, Workflow
from workflows.services.sharing import copies


def remove(workflow: Workflow) -> None:
    """The revisions move to a new row, so that all else of the workflow goes with its own."""
    kept = Workflow.objects.get(pk=workflow.pk)
    kept.pk, kept.deleted = None, True
    kept.save()
    workflow.revisions.update(workflow=kept)
    workflow.called_by.update(callee=kept)
    workflow.delete()
    _drop_uncalled(kept.project)
    copies.drop_uncalled(kept.project)


def bring_back(revision: Revision) -> list[Workflow]:
    """The deleted workflows that it needs. Their documents and steps are left to the caller."""
    found: dict[int, Workflow] = {}
    waiting, seen = [revision.pk], set()
    while waiting:
        seen.add(holder := waiting.pop())
        for step in CallingStep.objects.filter(revision=holder).select_related("callee"):
            needed = {step.pinned_id} if step.pinned_id else set()
            if (callee := step.callee) and callee.deleted and callee.pk not in found:
                callee.name, callee.deleted = _free_name(callee), False
                callee.save()
                found[callee.pk] = callee
                if callee.document.has_tests:
                    # A result that was waiting while it was deleted has been dropped.
                    MacroTestResult.objects.get_or_create(revision=callee.latest)
                needed.add(callee.latest.pk)
            waiting += needed - seen
    return list(found.values())


def _free_name(workflow: Workflow) -> str:
    taken = set(workflow.project.workflows.values_list("name", flat=True))
    return unused_name(workflow.name, taken)


def _drop_uncalled(project: Project) -> None:
    deleted = Workflow.with_deleted.filter(project=project, deleted=True)
    steps = CallingStep.objects.filter(callee__in=deleted)
    calls = set(steps.values_list("revision__workflow", "callee").distinct())
    unused = set(deleted.values_list("pk", flat=True))
    while called := unused & {callee for holder, callee in calls if holder not in unused}:
        unused -= called
    deleted.filter(pk__in=unused).delete()

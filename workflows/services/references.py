"""What a revision calls, under today's names.

A revision's document keeps the names with which it was saved. Its `CallingStep` rows say which
workflows those were, and the later revisions of these say which ports have been renamed since.
"""

from collections.abc import Iterable

from django.db.models import F, Q, QuerySet

from macroportal.projects.models import Project
from workflows.definition.calling import Calling, MacroCall
from workflows.definition.carrying import rebound
from workflows.definition.document import Document
from workflows.definition.library import calling, calling_steps, is_shared, missing, reference
from workflows.definition.renames import followed
from workflows.definition.step import Step
from workflows.models import CallingStep, Revision, Workflow

IN_LATEST_REVISION = Q(
    revision__number=F("revision__workflow__revision"), revision__workflow__deleted=False
)


def as_today(revision: Revision) -> Document:
    """Its document as it would be written today. Use this one to run it or to save it again."""
    document = revision.document.changed(name=revision.workflow.name)
    if not any(calling_steps(document)):
        return document
    rows = revision.calling_steps.select_related("callee").defer("callee__content")
    callees = {row.name: row.callee for row in rows}
    renamings = _renamings(revision, filter(None, callees.values()))
    steps: dict[str, Step] = dict(document.steps_by_name)
    for step in calling_steps(document):
        steps[step.name] = _following(step, callees[step.name], renamings)
    return document.changed(steps=list(steps.values()))


def call_as_today(step: Calling, called: Revision) -> Calling:
    """For a step that is not saved yet, and was written for that revision of its callee."""
    return _following(step, called.workflow, _renamings(called, [called.workflow]))


def _renamings(since: Revision, callees: Iterable[Workflow]) -> list[Revision]:
    later = Revision.objects.filter(workflow__in=callees, pk__gt=since.pk)
    return list(later.filter(carries_callers=True).order_by("pk"))


def _following(step: Calling, callee: Workflow | None, renamings: list[Revision]) -> Calling:
    if is_shared(reference(step)):
        return step
    for later in renamings if callee and step.revision is None else ():
        if isinstance(step, MacroCall) and callee and later.workflow_id == callee.pk:
            step = rebound(step, later.document, later.renames["ports"])
    name = callee.name if callee and not callee.deleted else missing(step.callee)
    return calling(step, name, step.revision)


def ports_as_in(revision: Revision) -> dict[str, str]:
    """The renames that take its workflow's ports back to the names that they had in it."""
    workflow = revision.workflow
    since = workflow.revisions.filter(number__gt=revision.number, carries_callers=True)
    saves = since.order_by("number").values_list("renames", flat=True)
    names = followed(revision.document, "ports", saves)
    present = {port.name for port in workflow.document.ports}
    return {now: then for then, now in names.items() if now != then and now in present}


def callers(workflow: Workflow) -> QuerySet[CallingStep]:
    """The steps of latest revisions that call a macro or run a workflow."""
    return _in_order(workflow.called_by.filter(IN_LATEST_REVISION))


def calls_in_use(workflow: Workflow) -> QuerySet[CallingStep]:
    """Its callers, and the steps that call it in the revisions that are pinned."""
    in_pinned = Q(revision__in=_pinned(workflow.project))
    return _in_order(workflow.called_by.filter(IN_LATEST_REVISION | in_pinned))


def _pinned(project: Project) -> set[int]:
    """The revisions that a run can reach through pins."""
    pins = CallingStep.objects.filter(revision__workflow__project=project).exclude(pinned=None)
    found: set[int] = set()
    reached = pins.filter(IN_LATEST_REVISION)
    while more := set(reached.values_list("pinned", flat=True)) - found:
        found |= more
        reached = pins.filter(revision__in=more)
    return found


def _in_order(steps: QuerySet[CallingStep]) -> QuerySet[CallingStep]:
    return (
        steps.select_related("revision__workflow")
        .defer("revision__content")
        .order_by("revision__workflow__name", "-revision__number", "position")
    )

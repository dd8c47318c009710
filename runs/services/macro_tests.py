"""When a macro's tests run: after a save, with no run to show for it, or when someone asks."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from macroportal.messages import Conflict, Message, Problem
from macroportal.projects.access import Actor
from macroportal.warehouse.connection import clients
from macroportal.warehouse.connection.stopping import Interrupted, watched
from runs import queue
from runs.engine.run.environment import Environment
from runs.engine.testing.outcomes import Outcome
from runs.engine.testing.runner import SECONDS_IN_ALL, run_tests
from runs.engine.testing.verdicts import keep
from runs.models import Run
from runs.services.starting import enqueue, with_callees
from workflows.definition.document import Document, WorkflowType
from workflows.definition.validation import validate
from workflows.models import CallingStep, MacroTestResult, Revision, Verdict, Workflow, stored
from workflows.services.merged_saving import latest

logger = logging.getLogger(__name__)

TASK = "runs.services.macro_tests.run_waiting"
# Tests that began this long ago and have not ended lost their worker or their database.
GIVEN_UP_AFTER = timedelta(seconds=SECONDS_IN_ALL + 30)


@dataclass(frozen=True)
class Result:
    revision: int
    verdict: Verdict
    outcomes: list[Outcome]
    ended_at: datetime | None = None


def result_of(macro: Workflow) -> Result:
    """That of its latest revision."""
    ended = MacroTestResult.objects.exclude(verdict=Verdict.WAITING)
    if kept := ended.filter(revision__workflow=macro, revision__number=macro.revision).first():
        outcomes = list(map(Outcome.from_json, kept.outcomes))
        return Result(macro.revision, Verdict(kept.verdict), outcomes, kept.tried_at)
    return Result(macro.revision, Verdict.WAITING if macro.document.has_tests else Verdict.NONE, [])


def start(user: Actor, macro: Workflow) -> Run:
    """A run with a step for each test of the latest revision."""
    with latest(user, macro) as current:
        current.check_is_macro()
        run = _run_of(revision := current.latest)
        run.user_id = user.pk
        if current.document.tests:
            run.test_result = MacroTestResult.objects.get_or_create(revision=revision)[0]
        else:
            run.warnings = [Message("The macro has no tests, so nothing was checked.").to_json()]
        return enqueue(run)


def run_now(revision: Revision) -> list[Outcome]:
    """In this process. Raises a `Problem` where the tests could not be run."""
    return _run(MacroTestResult.objects.get_or_create(revision=revision)[0])


def after_save(instance: Revision, created: bool, **_: Any) -> None:
    """Have a new revision tested, and again the macros that call its workflow at any depth.

    Their earlier revisions only lose their verdicts, until another project would pin one.
    """
    if not created:
        return
    keys = {instance.pk} if instance.document.has_tests else set()
    if callers := _callers(instance.workflow):
        outdated = MacroTestResult.objects.filter(revision__in=callers)
        newest = outdated.filter(revision__number=F("revision__workflow__revision"))
        keys.update(newest.values_list("revision", flat=True))
        outdated.delete()
    if keys:
        MacroTestResult.objects.bulk_create(MacroTestResult(revision_id=key) for key in keys)
        _send(instance.workflow.project_id)


def run_waiting(project: str) -> None:
    """A worker's task. It takes the project's waiting results one at a time, the newest first."""
    free = _free().filter(revision__workflow__project=int(project))
    while (
        result := free.select_related("revision__workflow__project__server").order_by("pk").last()
    ):
        if _is_superseded(result.revision):
            result.delete()
        elif free.filter(pk=result.pk).update(tried_at=timezone.now()):
            try:
                _run(result)
            except Problem as problem:
                logger.warning("The tests of %s wait: %s", result.revision, problem)


def requeue() -> None:
    """For the projects whose task was lost."""
    projects = "revision__workflow__project"
    busy = _waiting().exclude(pk__in=_free()).values(projects)
    idle = _free().exclude(revision__workflow__project__in=busy)
    for project in set(idle.values_list(projects, flat=True)):
        _send(project)


def _run(result: MacroTestResult) -> list[Outcome]:
    environment = Environment(_run_of(result.revision))
    try:
        with (
            clients.time_limit(environment.database, GIVEN_UP_AFTER.seconds) as stop,
            watched(environment.cancel_stopped_sql),
        ):
            outcomes = run_tests(environment, stop)
    except Interrupted:
        raise Conflict("The tests were cut short. Try again.") from None
    keep(result.pk, outcomes)
    return outcomes


def _run_of(revision: Revision) -> Run:
    macro = revision.workflow
    call = {"type": "macro_run", "macro": macro.name, "revision": revision.number}
    steps = [call | {"name": test.name} for test in revision.document.tests]
    document = validate(Document, {"name": "(tests)", "type": "advanced", "steps": steps})
    run = Run(project=macro.project, workflow=macro, name=macro.name, revision=revision.number)
    run.kind, run.content, run.lineage = Run.Kind.TESTS, stored(document), run.id
    return with_callees(run)


def _callers(workflow: Workflow) -> set[int]:
    """The revisions of macros whose calls reach its latest revision."""
    steps = CallingStep.objects.filter(revision__workflow__type=WorkflowType.MACRO)
    found: set[int] = set()
    # A pinned call too depends on whether that is still a macro.
    reaching = Q(callee=workflow)
    while more := set(steps.filter(reaching).values_list("revision", flat=True)) - found:
        found |= more
        newest = Revision.objects.filter(pk__in=more, number=F("workflow__revision"))
        reaching = Q(pinned__in=more) | Q(pinned=None, callee__in=newest.values("workflow"))
    return found


def _is_superseded(revision: Revision) -> bool:
    return revision.workflow.deleted or revision.number < revision.workflow.revision


def _waiting() -> QuerySet[MacroTestResult]:
    return MacroTestResult.objects.filter(verdict=Verdict.WAITING)


def _free() -> QuerySet[MacroTestResult]:
    """Those that no worker has begun."""
    return _waiting().filter(Q(tried_at=None) | Q(tried_at__lt=timezone.now() - GIVEN_UP_AFTER))


def _send(project: int) -> None:
    # `extra_workers` reads the kind of work and the project from the key.
    if (key := f"{Run.Kind.TESTS}:{project}") not in queue.queued_keys():
        queue.enqueue(TASK, str(project), key=key)

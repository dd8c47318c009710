"""Planning and starting a retry."""

from django.db import transaction

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.warehouse.connection.stopping import Interrupted
from runs.engine.planning.forecast import Forecast, forecast
from runs.engine.run import recovery
from runs.engine.run.environment import Environment
from runs.engine.run.heartbeat import limited
from runs.models import Run, State
from runs.services.starting import enqueue, refuse_races, with_callees
from workflows.definition.document import Document
from workflows.models import Workflow, parsed, stored

# What a retry takes over from the run before it.
INHERITED = (
    *("project", "workflow", "name", "revision", "kind", "lineage", "content", "callees", "only"),
    *("variables", "project_variables", "uploads", "occupies", "changed_only"),
)
PLANNING_SECONDS = 20


def plan(
    user: Actor, run: Run, *, latest: bool = False, keep_finished: bool = False
) -> Forecast | None:
    """What a retry would do now. None where that takes too long to tell."""
    require(user, run.project, Role.EDITOR)
    again = _draft(user, _last_try(run), latest=latest, keep_finished=keep_finished)
    return _forecast(again, at_slices=True)


def retry(user: Actor, run: Run, *, latest: bool = False, keep_finished: bool = False) -> Run:
    """Start the run that leaves what a clean run would, keeping what is up to date.

    Where such a retry is under way already, that one is returned.
    """
    require(user, run.project, Role.EDITOR)
    last = _last_try(run)
    if last.is_active and last.id != run.id:
        return last
    again = _draft(user, last, latest=latest, keep_finished=keep_finished)
    # With no plan in time, it is left to the worker to refuse before it changes anything.
    found = _forecast(again, at_slices=False)
    with transaction.atomic():
        tries = Run.objects.filter(lineage=run.lineage).order_by("created_at")
        tries.select_for_update(no_key=True).first()
        if (newest := _last_try(run)).id != last.id:
            return newest
        _check_retryable(newest)
        if found and found.refusal:
            raise Conflict.of(found.refusal)
        audit.record(user, last, audit.CHANGE, Message("Retried."))
        return enqueue(again)


def _last_try(run: Run) -> Run:
    tries = Run.objects.filter(lineage=run.lineage).select_related("project__server", "workflow")
    return tries.latest("created_at")


def _draft(user: Actor, last: Run, *, latest: bool, keep_finished: bool) -> Run:
    _check_retryable(last)
    if last.needs_reconciling:
        recovery.reconcile(last)
    inherited = {name: getattr(last, name) for name in INHERITED}
    again = Run(user_id=user.pk, retry_of_id=last.id, keep_finished=keep_finished, **inherited)
    if latest and last.workflow:
        if last.workflow.is_macro:
            raise Conflict("“%(name)s” has become a macro, and cannot be run.", name=last.name)
        _take_latest(again, last.workflow)
        refuse_races(again)
    return again


def _take_latest(run: Run, workflow: Workflow) -> None:
    """The latest steps with the original values, or the retry would close another period."""

    def as_before(latest: Document, before: Document) -> str:
        return stored(latest.changed(variables=latest.variables | before.variables))

    # The first release's runs know their callees by name alone.
    earlier = {(c.get("id", c["name"]), c["pinned"]): parsed(c["content"]) for c in run.callees}
    run.revision = workflow.revision
    run.content = as_before(workflow.document, run.document)
    for callee in with_callees(run).callees:
        pinned = callee["pinned"]
        before = earlier.get((callee["id"], pinned)) or earlier.get((callee["name"], pinned))
        # A macro's own variables are part of what may have been mended.
        if before and not before.is_macro:
            callee["content"] = as_before(parsed(callee["content"]), before)


def _forecast(again: Run, *, at_slices: bool) -> Forecast | None:
    environment = Environment(again)
    try:
        with limited(environment, PLANNING_SECONDS) as session:
            return forecast(environment, session, at_slices=at_slices)
    except Interrupted:
        return None


def _check_retryable(run: Run) -> None:
    if run.is_active:
        raise Conflict("The run has not ended yet. Wait for it, or stop it.")
    if run.state == State.SUCCEEDED:
        raise Conflict("The run, or a retry of it, has succeeded: nothing is left to do.")
    if not run.can_retry:
        raise Conflict("What this run had finished is no longer kept. Start a new run.")

"""Finding, awaiting, stopping and retrying a run."""

import time
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext as _

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from runs.engine.run import lifecycle
from runs.models import Run, State
from runs.models.run import ACTIVE
from runs.services.latest import take_latest
from runs.services.starting import enqueue

# What a retry takes over from the run before it.
INHERITED = (
    *("project", "workflow", "name", "revision", "kind", "lineage", "content", "callees", "only"),
    *("variables", "project_variables", "uploads", "occupies"),
)


def runs_of(user: Actor) -> QuerySet[Run]:
    """The runs of the user's projects, without the definitions that they hold."""
    runs = (
        Run.objects.filter(project__members__user=user.pk) if user.is_active else Run.objects.none()
    )
    return runs.select_related("project__server", "user").defer("content", "callees")


def get_run(user: Actor, run_id: UUID) -> Run:
    run = runs_of(user).filter(id=run_id).first()
    if run is None:
        raise Http404(_("There is no such run, or you are not a member of its project."))
    return run


def wait(run_id: UUID, seconds: float) -> None:
    """Return as soon as the run has ended, or the time is over."""
    deadline = time.monotonic() + seconds
    with connection.cursor() as cursor:
        cursor.execute(f"listen {lifecycle.ENDED_CHANNEL}")
        try:
            while Run.objects.filter(id=run_id, state__in=ACTIVE).exists():
                if (left := deadline - time.monotonic()) <= 0:
                    return
                for notice in connection.connection.notifies(timeout=left):
                    if notice.payload == str(run_id):
                        break
        finally:
            cursor.execute(f"unlisten {lifecycle.ENDED_CHANNEL}")


def stop(user: Actor, run: Run) -> None:
    require(user, run.project, Role.EDITOR)
    active = Run.objects.filter(id=run.id, state__in=ACTIVE)
    if not active.update(stop_requested_at=timezone.now()):
        raise Conflict("The run has already ended.")
    lifecycle.end(run, State.STOPPED, None, Q(state=State.QUEUED), reconciled=True)
    audit.record(user, run, audit.CHANGE, Message("Asked it to stop."))


def retry(user: Actor, run: Run, *, latest: bool = False) -> Run:
    """Go on with what the run, or the last of its retries, did not finish.

    Where such a retry is under way already, that one is returned.
    """
    require(user, run.project, Role.EDITOR)
    with transaction.atomic():
        lineage = Run.objects.filter(lineage=run.lineage).order_by("created_at")
        lineage.select_for_update(no_key=True).first()
        last = lineage.select_related("project", "workflow").last()
        assert last
        if last.is_active and last.id != run.id:
            return last
        _check_retryable(last)
        again = Run(
            user_id=user.pk, retry_of=last, **{name: getattr(last, name) for name in INHERITED}
        )
        if latest and last.workflow:
            if last.workflow.is_macro:
                raise Conflict("“%(name)s” has become a macro, and cannot be run.", name=last.name)
            take_latest(again, last.workflow)
        audit.record(user, last, audit.CHANGE, Message("Retried."))
        return enqueue(again)


def _check_retryable(run: Run) -> None:
    if run.is_active:
        raise Conflict("The run has not ended yet. Wait for it, or stop it.")
    if run.state == State.SUCCEEDED:
        raise Conflict("The run, or a retry of it, has succeeded: nothing is left to do.")
    if not run.can_retry:
        raise Conflict("What this run had finished is no longer kept. Start a new run.")

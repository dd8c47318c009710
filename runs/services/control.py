"""Finding, awaiting and stopping a run."""

import time
from collections.abc import Iterable
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext as _

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, projects_of, require
from macroportal.projects.models import Role
from macroportal.warehouse.connection import clients
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.web import places
from runs.engine.run import lifecycle
from runs.models import Run, State, StepRun
from runs.models.run import ACTIVE
from workflows.definition.prechecks import step_failed

# After this long, a request that waits for a run sees whether others need its place.
WAIT_SLICE_SECONDS = 0.25


def runs_of(user: Actor) -> QuerySet[Run]:
    """The runs of the user's projects, without the definitions that they hold."""
    runs = Run.objects.filter(project__in=projects_of(user).order_by().values("pk"))
    return runs.select_related("project__server", "user").defer(*Run.LARGE_FIELDS)


def get_run(user: Actor, run_id: UUID) -> Run:
    run = runs_of(user).filter(id=run_id).first()
    if run is None:
        raise Http404(_("There is no such run, or you are not a member of its project."))
    return run


def refresh(run: Run) -> None:
    """Unlike `refresh_from_db`, it keeps the project and the user that came with the run."""
    loaded = {field.attname for field in Run._meta.concrete_fields} - run.get_deferred_fields()
    for found in Run.objects.filter(id=run.id).values(*loaded):
        vars(run).update(found)


def wait(run_id: UUID, seconds: float) -> None:
    """Return as soon as the run has ended, the time is over or the client has gone."""
    client = clients.current()
    over = StopSignal(client.stop if client else None, seconds)
    active = Run.objects.filter(id=run_id, state__in=ACTIVE)
    places.let_others_begin()
    while not over.is_set:
        pause = min(WAIT_SLICE_SECONDS, seconds)
        if places.are_scarce():
            if not active.exists():
                return
            with places.aside():
                time.sleep(pause)
            continue
        with connection.cursor() as cursor:
            cursor.execute(f"listen {lifecycle.ENDED_CHANNEL}")
            try:
                if not active.exists():
                    return
                for notice in connection.connection.notifies(timeout=pause):
                    if notice.payload == str(run_id):
                        return
            finally:
                cursor.execute(f"unlisten {lifecycle.ENDED_CHANNEL}")


def stop(user: Actor, run: Run) -> None:
    require(user, run.project, Role.EDITOR)
    active = Run.objects.filter(id=run.id, state__in=ACTIVE)
    if not active.update(stop_requested_at=timezone.now(), stopped_by=user.pk):
        raise Conflict("The run has already ended.")
    lifecycle.end(run, State.STOPPED, None, Q(state=State.QUEUED), reconciled=True)
    audit.record(user, run, audit.CHANGE, Message("Asked it to stop."))


def warnings_of(run: Run, steps: Iterable[StepRun] | None = None) -> list[Message]:
    """Its own, then those of its steps and the failures that it went past."""
    found = list(map(Message.from_json, run.warnings))
    for step in run.steps.filter(depth=0) if steps is None else steps:
        went_past = (
            step.state == State.FAILED and run.document.steps_by_name[step.name].continue_on_error
        )
        said = [
            *([step.error] if step.error and went_past else []),
            *step.detail.get("warnings", ()),
        ]
        found += (step_failed(step.name, Message.from_json(warning)) for warning in said)
    return found

"""Saving schedules, and starting their runs when they are due."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import validate_email
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.http import Http404
from django.utils import timezone, translation

from macroportal.messages import Conflict, Invalid, Message, Problem
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from runs.models import Firing, Run, Schedule, State
from runs.services import cron, starting
from workflows.definition.scopes import Scope
from workflows.models import Workflow

logger = logging.getLogger(__name__)

MAX_SCHEDULES = 20
MAX_RECIPIENTS = 10
SHOWN_TIMES = 5


@dataclass(frozen=True)
class Settings:
    cron: str
    time_zone: str
    variables: Mapping[str, object] = field(default_factory=dict)
    recipients: Sequence[str] = ()
    paused: bool = False
    changed_only: bool = False
    # Where the author reached the site, for the mail's link when there is no public URL.
    origin: str = ""


def schedules_of(workflow: Workflow) -> QuerySet[Schedule]:
    """Each with its latest firings, as `recent`."""
    recent = Firing.objects.select_related("run").defer("run__content", "run__callees")
    latest = Prefetch("firings", recent[:SHOWN_TIMES], to_attr="recent")
    return workflow.schedules.select_related("user").prefetch_related(latest)  # type: ignore[no-redef]


def next_times(schedule: Schedule) -> list[datetime]:
    if schedule.next_at is None:
        return []
    after = max(schedule.next_at, timezone.now())
    later = cron.times_after(after, schedule.cron, schedule.time_zone)
    return [schedule.next_at, *islice(later, SHOWN_TIMES - 1)]


def create(user: Actor, workflow: Workflow, wanted: Settings) -> Schedule:
    require(user, workflow.project, Role.EDITOR)
    if workflow.schedules.count() >= MAX_SCHEDULES:
        raise Conflict(
            "A workflow has at most %(limit)s schedules. Delete one first.", limit=MAX_SCHEDULES
        )
    return _save(user, Schedule(workflow=workflow), wanted)


def update(user: Actor, schedule: Schedule, wanted: Settings) -> Schedule:
    """The user becomes its author, so that nobody can have a run made in another's name."""
    with transaction.atomic():
        return _save(user, _locked(user, schedule), wanted)


def set_paused(user: Actor, schedule: Schedule, paused: bool) -> Schedule:
    """The times that pass during a pause are not made up for."""
    with transaction.atomic():
        schedule = _locked(user, schedule)
        if schedule.paused != paused:
            coming = cron.times_after(timezone.now(), schedule.cron, schedule.time_zone)
            schedule.next_at = None if paused else next(coming)
            schedule.save(update_fields=["next_at"])
            detail = Message("Paused.") if paused else Message("Resumed.")
            audit.record(user, schedule, audit.CHANGE, detail)
    return schedule


def delete(user: Actor, schedule: Schedule) -> None:
    with transaction.atomic():
        schedule = _locked(user, schedule)
        audit.record(user, schedule, audit.DELETION)
        schedule.delete()


def fire_due() -> None:
    """Start one run for each schedule that is due, however many times it has missed.

    A schedule whose last run still waits its turn stays due, so slow runs do not pile up.
    """
    waiting = Run.objects.filter(firing__schedule=OuterRef("pk"), state=State.QUEUED)
    due = Schedule.objects.filter(~Exists(waiting), next_at__lte=timezone.now())
    for pk in due.order_by("next_at").values_list("pk", flat=True):
        with transaction.atomic():
            if schedule := due.select_for_update(skip_locked=True).filter(pk=pk).first():
                _fire(schedule)


def expire_firings() -> None:
    """Those that have a run go when it does."""
    oldest = timezone.now() - timedelta(days=settings.RUN_RETENTION_DAYS)
    Firing.objects.filter(run=None, mail_at=None, due_at__lt=oldest).delete()


def _fire(schedule: Schedule) -> None:
    assert schedule.next_at
    now = timezone.now()
    firing, is_new = schedule.firings.get_or_create(
        due_at=schedule.next_at, defaults={"mail_at": now}
    )
    schedule.next_at = None
    try:
        schedule.next_at = cron.first_after(now, schedule.cron, schedule.time_zone)
        if is_new:
            with transaction.atomic():
                firing.run = _start(schedule)
    except Problem as problem:
        firing.error = problem.message.to_json()
    except (OperationalError, InterfaceError):
        # Nothing is committed, so the next round tries again.
        raise
    except Exception:
        logger.exception("The schedule %s could not start its run", schedule.pk)
        firing.error = Message("Something went wrong. The server’s log has the details.").to_json()
    firing.save(update_fields=["run", "error"])
    schedule.save(update_fields=["next_at"])


def _start(schedule: Schedule) -> Run:
    try:
        if schedule.user is None:
            raise PermissionDenied
        return starting.start(
            schedule.user, schedule.workflow, schedule.variables, changed_only=schedule.changed_only
        )
    except (Http404, PermissionDenied):
        raise Problem(
            "The schedule’s author may no longer run workflows in this project. An editor can "
            "take it over by saving it."
        ) from None


def _locked(user: Actor, schedule: Schedule) -> Schedule:
    require(user, schedule.workflow.project, Role.EDITOR)
    current = schedule.workflow.schedules.select_for_update().filter(pk=schedule.pk).first()
    if current is None:
        raise Conflict("The schedule was deleted meanwhile.")
    return current


def _save(user: Actor, schedule: Schedule, wanted: Settings) -> Schedule:
    workflow, is_new = schedule.workflow, schedule.pk is None
    if workflow.is_macro:
        raise Conflict(
            "“%(name)s” is a macro, and runs only when it is called. Schedule a workflow that "
            "calls it.",
            name=workflow.name,
        )
    timing = " ".join(wanted.cron.split()), wanted.time_zone
    first = cron.first_after(timezone.now(), *timing)
    # A time that is due at this very moment must outlive a change of something else.
    if schedule.paused or timing != (schedule.cron, schedule.time_zone):
        schedule.next_at = first
    if wanted.paused:
        schedule.next_at = None
    schedule.cron, schedule.time_zone = timing
    schedule.variables = _checked_variables(workflow, wanted.variables)
    schedule.changed_only = wanted.changed_only
    schedule.recipients = _checked_recipients(wanted.recipients)
    # An administrator who mends a schedule need not be a member, and could then not run it.
    if is_new or not getattr(user, "administering", False):
        schedule.user_id = user.pk
        schedule.language = translation.get_language() or settings.LANGUAGE_CODE
        schedule.origin = wanted.origin or schedule.origin
    schedule.save()
    audit.record(user, schedule, audit.ADDITION if is_new else audit.CHANGE)
    return schedule


def usual_variables(workflow: Workflow) -> Scope:
    """What a run has where the schedule gives no value."""
    project = {variable.name: variable.typed for variable in workflow.project.variables.all()}
    return Scope(project, workflow.document.variables)


def _checked_variables(workflow: Workflow, given: Mapping[str, object]) -> dict[str, Any]:
    """What a run would refuse at night is refused now."""
    return starting.typed_like(given, usual_variables(workflow))


def _checked_recipients(addresses: Sequence[str]) -> list[str]:
    if len(addresses) > MAX_RECIPIENTS:
        said = Message("Give at most %(limit)s of these.", limit=MAX_RECIPIENTS)
        raise Invalid([(("recipients",), said)])
    for address in addresses:
        try:
            validate_email(address if address.isprintable() and len(address) <= 254 else "")
        except ValidationError:
            said = Message("“%(address)s” is not an e-mail address.", address=address[:100])
            raise Invalid([(("recipients",), said)]) from None
    return list(dict.fromkeys(addresses))

"""Saving schedules, and what each will do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.utils import timezone, translation

from macroportal import mail
from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.web.errors import at_field
from runs.models import Firing, Notice, Schedule
from runs.services import cron, relative_dates
from runs.services.schedule_checks import Trial
from workflows.definition.scopes import Scope
from workflows.models import Workflow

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
    mail_on_warnings: bool = False
    # Where the author reached the site, for the mail's link when there is no public URL.
    origin: str = ""


def schedules_of(workflow: Workflow) -> QuerySet[Schedule]:
    """Each with its `recent` firings and its `undelivered` mail."""
    recent = Firing.objects.select_related("run").defer("run__content", "run__callees")
    latest = Prefetch("firings", recent[:SHOWN_TIMES], to_attr="recent")
    failed = Notice.objects.exclude(error="").order_by("schedule_id", "recipient", "-pk")
    unsent = Prefetch("notices", failed.distinct("schedule_id", "recipient"), to_attr="undelivered")
    return workflow.schedules.select_related("user").prefetch_related(latest, unsent)  # type: ignore[no-redef]


def next_times(schedule: Schedule) -> list[datetime]:
    if schedule.next_at is None:
        return []
    makes_up_each = relative_dates.among(schedule.variables)
    after = schedule.next_at if makes_up_each else max(schedule.next_at, timezone.now())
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
        return _save(user, locked(user, schedule), wanted)


def set_paused(user: Actor, schedule: Schedule, paused: bool) -> Schedule:
    """The times that pass during a pause are not made up for."""
    with transaction.atomic():
        schedule = locked(user, schedule)
        if schedule.paused != paused:
            coming = cron.times_after(timezone.now(), schedule.cron, schedule.time_zone)
            schedule.next_at = None if paused else next(coming)
            schedule.save(update_fields=["next_at"])
            detail = Message("Paused.") if paused else Message("Resumed.")
            audit.record(user, schedule, audit.CHANGE, detail)
    return schedule


def delete(user: Actor, schedule: Schedule) -> None:
    with transaction.atomic():
        schedule = locked(user, schedule)
        audit.record(user, schedule, audit.DELETION)
        schedule.delete()


def locked(user: Actor, schedule: Schedule) -> Schedule:
    """The schedule as it is now, which nobody else can change until the transaction ends."""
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
    schedule.variables = dict(wanted.variables)
    schedule.variables = _checked_variables(schedule, first)
    schedule.changed_only, schedule.mail_on_warnings = wanted.changed_only, wanted.mail_on_warnings
    dropped = set(schedule.recipients) - set(wanted.recipients)
    schedule.recipients = _checked_recipients(wanted.recipients)
    # An administrator who mends a schedule need not be a member, and could then not run it.
    if is_new or not getattr(user, "administering", False):
        schedule.user_id = user.pk
        schedule.language = translation.get_language() or settings.LANGUAGE_CODE
        schedule.origin = wanted.origin or schedule.origin
    schedule.save()
    schedule.notices.filter(recipient__in=dropped).delete()
    audit.record(user, schedule, audit.ADDITION if is_new else audit.CHANGE)
    return schedule


def usual_variables(workflow: Workflow) -> Scope:
    """What a run has where the schedule gives no value."""
    return Scope(workflow.project.typed_variables(), workflow.document.variables)


def _checked_variables(schedule: Schedule, due: datetime) -> dict[str, Any]:
    """What a run would refuse at night is refused now."""
    typed: dict[str, Any] = Trial(schedule.workflow).run_with(schedule, due).variables
    return typed | {n: d.to_json() for n, d in relative_dates.among(schedule.variables).items()}


def _checked_recipients(addresses: Sequence[str]) -> list[str]:
    if len(addresses) > MAX_RECIPIENTS:
        said = Message("Give at most %(limit)s of these.", limit=MAX_RECIPIENTS)
        raise Invalid([(("recipients",), said)])
    with at_field("recipients"):
        for address in addresses:
            mail.check_address(address)
    return list(dict.fromkeys(addresses))

"""What the housekeeper does for schedules: it starts their runs, and flags those that cannot."""

import logging
from datetime import datetime, timedelta
from itertools import groupby, islice, takewhile
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Exists, OuterRef
from django.http import Http404
from django.utils import timezone

from macroportal.messages import Message, Problem
from runs.models import Firing, Notice, Run, Schedule, State
from runs.services import cron, notices, relative_dates, starting
from runs.services.schedule_checks import NO_AUTHOR, Trial

logger = logging.getLogger(__name__)

MOST_MISSED_TIMES = 100


def fire_due() -> None:
    """Start one run for each schedule that is due.

    A schedule whose last run still waits its turn stays due, so slow runs do not pile up.
    """
    waiting = Run.objects.filter(firing__schedule=OuterRef("pk"), state=State.QUEUED)
    due = Schedule.objects.filter(~Exists(waiting), next_at__lte=timezone.now())
    for pk in due.order_by("next_at").values_list("pk", flat=True):
        with transaction.atomic():
            if schedule := due.select_for_update(skip_locked=True).filter(pk=pk).first():
                _fire(schedule)


def flag_obstacles() -> None:
    """Note which schedules could not start now. One mail goes out until that is mended."""
    Schedule.objects.filter(next_at=None, obstacle__isnull=False).update(obstacle=None)
    active = Schedule.objects.exclude(next_at=None).select_related("workflow__project")
    for workflow, schedules in groupby(active.order_by("workflow_id"), lambda s: s.workflow):
        trial = Trial(workflow)
        for schedule in schedules:
            obstacle = trial.obstacle(schedule)
            if (stored := obstacle and obstacle.to_json()) == schedule.obstacle:
                continue
            row = Schedule.objects.filter(pk=schedule.pk)
            with transaction.atomic():
                if obstacle and row.filter(obstacle__isnull=True).update(obstacle=stored):
                    notices.warn_ahead(schedule, obstacle)
                row.update(obstacle=stored)


def expire() -> None:
    """Firings that have a run go when it does."""
    oldest = timezone.now() - timedelta(days=settings.RUN_RETENTION_DAYS)
    Firing.objects.filter(run=None, is_reported=True, due_at__lt=oldest).delete()
    Notice.objects.filter(send_at=None, created_at__lt=oldest).delete()


def _fire(schedule: Schedule) -> None:
    assert schedule.next_at
    due, now = schedule.next_at, timezone.now()
    firing, is_new = schedule.firings.get_or_create(due_at=due)
    schedule.next_at = None
    try:
        last_dropped = _last_dropped(schedule, due, now)
        done_until = (last_dropped or due) if relative_dates.among(schedule.variables) else now
        schedule.next_at = cron.first_after(done_until, schedule.cron, schedule.time_zone)
        if last_dropped:
            raise _too_many_missed(schedule, due, last_dropped)
        if is_new:
            with transaction.atomic():
                firing.run = _start(schedule, due)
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


def _last_dropped(schedule: Schedule, due: datetime, now: datetime) -> datetime | None:
    """The latest missed time that is too far back to get the run that its dates call for."""
    if not relative_dates.among(schedule.variables):
        return None
    earlier = cron.times_before(now, schedule.cron, schedule.time_zone)
    missed = takewhile(lambda time: time >= due, earlier)
    return next(islice(missed, MOST_MISSED_TIMES, None), None)


def _too_many_missed(schedule: Schedule, first: datetime, last: datetime) -> Problem:
    zone = ZoneInfo(schedule.time_zone)
    return Problem(
        "Only the latest %(limit)s missed times get a run. Those from %(first)s to %(last)s got "
        "none: start their runs by hand.",
        limit=MOST_MISSED_TIMES,
        first=f"{first.astimezone(zone):%Y-%m-%d %H:%M}",
        last=f"{last.astimezone(zone):%Y-%m-%d %H:%M}",
    )


def _start(schedule: Schedule, due: datetime) -> Run:
    try:
        if schedule.user is None:
            raise PermissionDenied
        variables = Trial(schedule.workflow).run_with(schedule, due).variables
        return starting.start(
            schedule.user, schedule.workflow, variables, changed_only=schedule.changed_only
        )
    except (Http404, PermissionDenied):
        raise Problem.of(NO_AUTHOR) from None

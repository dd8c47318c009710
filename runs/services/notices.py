"""Mail about schedules: runs that failed or warned, and runs that could not or will not start.

A notice is owed from the transaction that fires or flags the schedule, and a housekeeper sends it.
So no worker waits for a mail server, and a crash at the end of a run loses nothing.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone, translation

from macroportal import mail
from macroportal.messages import Message
from macroportal.projects.models import Role
from macroportal.warehouse.sql.values import Value
from macroportal.web.errors import translated
from macroportal.web.notation import shown_alone
from runs.models import NOTEWORTHY, Firing, Notice, Run, Schedule, State
from runs.models.run import ACTIVE
from runs.services import relative_dates
from workflows.definition.prechecks import step_failed

logger = logging.getLogger(__name__)

LONGEST_PAUSE_MINUTES = 60
TRIED_FOR = timedelta(days=7)
MOST_WARNINGS = 20


def send_due() -> None:
    """At least once: a housekeeper that dies just after sending leaves the notice to the next."""
    ended = Firing.objects.filter(is_reported=False).exclude(run__state__in=ACTIVE)
    for pk in ended.order_by("due_at").values_list("pk", flat=True):
        with transaction.atomic():
            if Firing.objects.filter(pk=pk, is_reported=False).update(is_reported=True):
                _report(Firing.objects.get(pk=pk))
    for notice in Notice.objects.filter(send_at__lte=timezone.now()):
        _send(notice)


def warn_ahead(schedule: Schedule, obstacle: Message) -> None:
    assert schedule.next_at
    headline = Message(
        "The next run of “%(name)s” in “%(project)s” cannot start", **_names(schedule)
    )
    _write(schedule, _with_those_who_can_mend(schedule), headline, schedule.next_at, [obstacle])


def _report(firing: Firing) -> None:
    schedule, run, names = firing.schedule, firing.run, _names(firing.schedule)
    recipients, error = schedule.recipients, run.error if run else firing.error
    reasons = [Message.from_json(error)] if error else []
    if run is None:
        headline = Message("“%(name)s” in “%(project)s” could not start", **names)
        recipients = _with_those_who_can_mend(schedule)
    elif run.state == State.FAILED:
        headline = Message("“%(name)s” in “%(project)s” failed", **names)
    elif run.state == State.SUCCEEDED and schedule.mail_on_warnings:
        headline = Message("“%(name)s” in “%(project)s” succeeded with warnings", **names)
        reasons = list(islice(_warnings(run), MOST_WARNINGS))
    else:
        return
    if reasons:
        _write(schedule, recipients, headline, firing.due_at, reasons, run)


def _names(schedule: Schedule) -> dict[str, str]:
    return {"name": schedule.workflow.name, "project": schedule.workflow.project.name}


def _warnings(run: Run) -> Iterator[Message]:
    yield from map(Message.from_json, run.warnings)
    for step in run.steps.filter(NOTEWORTHY).order_by("depth", "started_at")[:MOST_WARNINGS]:
        for said in filter(None, [step.error, *step.detail.get("warnings", ())]):
            yield step_failed(step.path, Message.from_json(said))


def _with_those_who_can_mend(schedule: Schedule) -> list[str]:
    """The recipients may have left with the author, so the project's owners are told too."""
    members = schedule.workflow.project.members.filter(user__is_active=True).order_by("pk")
    editors = list(members.exclude(role=Role.VIEWER).exclude(user__email="").select_related("user"))
    in_charge = [m for m in editors if m.role == Role.OWNER or m.user_id == schedule.user_id]
    return [*schedule.recipients, *(member.user.email for member in in_charge or editors)]


def _write(
    schedule: Schedule,
    recipients: Sequence[str],
    headline: Message,
    due: datetime,
    reasons: list[Message],
    run: Run | None = None,
) -> None:
    dates = relative_dates.dates_at(due, schedule.cron, schedule.time_zone, schedule.variables)
    with translation.override(schedule.language):
        context = {
            "headline": translated(headline),
            "due": f"{due.astimezone(ZoneInfo(schedule.time_zone)):%Y-%m-%d %H:%M}",
            "time_zone": schedule.time_zone,
            "dates": {name: shown_alone(Value.from_json(day)) for name, day in dates.items()},
            "reasons": list(map(translated, reasons)),
            "link": (settings.PUBLIC_URL or schedule.origin) + (run or schedule).get_absolute_url(),
        }
        body = render_to_string("runs/schedules/notice.txt", context)
    subject = f"[macroportal] {context['headline']}"
    Notice.objects.bulk_create(
        Notice(schedule=schedule, recipient=address, subject=subject, body=body)
        for address in {address.lower(): address for address in recipients}.values()
    )


def _send(notice: Notice) -> None:
    # The claim is the time of the next try, so no lock is held while the mail server talks.
    now, row = timezone.now(), Notice.objects.filter(pk=notice.pk)
    pause = timedelta(minutes=min(2 ** (notice.tries + 1), LONGEST_PAUSE_MINUTES))
    if not row.filter(send_at=notice.send_at).update(send_at=now + pause, tries=notice.tries + 1):
        return
    if reason := mail.send([notice.recipient], notice.subject, notice.body).get(notice.recipient):
        logger.warning("The mail to %s was not sent: %s", notice.recipient, reason)
        row.update(
            error=reason, send_at=now + pause if now - notice.created_at < TRIED_FOR else None
        )
    else:
        row.delete()

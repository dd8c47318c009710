"""Mail about scheduled runs that failed or could not start.

The notice is owed from the transaction that fires the schedule, and a housekeeper sends it. So no
worker waits for a mail server, and a crash at the end of a run loses nothing.
"""

import logging
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from runs.models import Firing, State
from runs.models.run import ACTIVE

logger = logging.getLogger(__name__)

LONGEST_PAUSE_MINUTES = 60


def send_due() -> None:
    """At least once: a housekeeper that dies just after sending leaves the notice to the next."""
    due = Firing.objects.filter(mail_at__lte=timezone.now()).exclude(run__state__in=ACTIVE)
    due.filter(run__state__in=(State.SUCCEEDED, State.STOPPED)).update(mail_at=None)
    for firing in due.select_related("run__project", "schedule__workflow__project"):
        # The claim is the time of the next try, so no lock is held while the mail server talks.
        pause = timedelta(minutes=min(2 ** (firing.mail_tries + 1), LONGEST_PAUSE_MINUTES))
        row = Firing.objects.filter(pk=firing.pk)
        if not row.filter(mail_at=firing.mail_at).update(
            mail_at=timezone.now() + pause, mail_tries=firing.mail_tries + 1
        ):
            continue
        try:
            if firing.run is None or firing.run.state == State.FAILED:
                _notice(firing).send()
        except Exception as error:
            logger.warning("The mail about %s was not sent, and will be retried: %s", firing, error)
            row.update(mail_error=repr(error)[:500])
        else:
            row.update(mail_at=None, mail_error="")


def _notice(firing: Firing) -> EmailMessage:
    schedule, run = firing.schedule, firing.run
    context = {
        "workflow": schedule.workflow,
        "due": f"{firing.due_at.astimezone(ZoneInfo(schedule.time_zone)):%Y-%m-%d %H:%M}",
        "time_zone": schedule.time_zone,
        "run": run,
        "error": run.error if run else firing.error,
        "link": (settings.PUBLIC_URL or schedule.origin) + (run or schedule).get_absolute_url(),
    }
    with translation.override(schedule.language):
        subject = _("A scheduled run failed") if run else _("A scheduled run could not start")
        body = render_to_string("runs/schedules/notice.txt", context)
    return EmailMessage(
        f"[macroportal] {subject}",
        body,
        to=schedule.recipients,
        headers={"Auto-Submitted": "auto-generated"},
    )

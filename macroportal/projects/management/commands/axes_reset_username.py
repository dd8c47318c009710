from typing import Any

from axes.management.commands import axes_reset_username
from axes.models import AccessAttempt
from django.contrib.auth.models import User

from macroportal.messages import Message
from macroportal.projects import audit


class Command(axes_reset_username.Command):
    help = "Lift the sign-in lockout of some users."

    def handle(self, *args: Any, **options: Any) -> None:
        failed = AccessAttempt.objects.filter(username__in=options["username"]).values("username")
        locked = list(User.objects.filter(username__in=failed))
        super().handle(*args, **options)  # type: ignore[no-untyped-call]
        for person in locked:
            audit.record(audit.by_command(person), person, audit.CHANGE, Message("Unlocked."))

"""Who changed what, kept in the admin's own log."""

from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.db.models import Model

from macroportal.projects.access import Actor

__all__ = ["ADDITION", "CHANGE", "DELETION", "record"]


def record(user: Actor, instance: Model, action: int, message: str = "") -> None:
    """Log an `ADDITION`, a `CHANGE` or, before the instance goes, a `DELETION`."""
    assert user.pk is not None
    LogEntry.objects.log_actions(user.pk, [instance], action, message)

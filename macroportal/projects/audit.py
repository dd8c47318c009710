"""Who changed what, kept in the admin's own log."""

import json

from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.db.models import Model

from macroportal.messages import Message
from macroportal.projects.access import Actor

__all__ = ["ADDITION", "CHANGE", "DELETION", "detail_of", "record"]


def record(user: Actor, instance: Model, action: int, detail: Message | str = "") -> None:
    """Log an `ADDITION`, a `CHANGE` or a `DELETION`. Log a deletion before making it.

    A `Message` is shown in the reader's language, and plain text as it is.
    """
    assert user.pk is not None
    message = detail if isinstance(detail, Message) else Message("%(text)s", text=detail)
    stored = json.dumps(message.to_json(), ensure_ascii=False)
    LogEntry.objects.log_actions(user.pk, [instance], action, stored)


def detail_of(entry: LogEntry) -> Message:
    return Message.from_json(json.loads(entry.change_message))

"""Who changed what, kept in the admin's own log."""

import copy
import json

from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Model

from macroportal.messages import Message
from macroportal.projects.access import Actor
from macroportal.projects.models import ChangeContext, Project, Variable

__all__ = ["ADDITION", "CHANGE", "DELETION", "by_command", "detail_of", "forget_values", "record"]


def by_command(user: User) -> User:
    """The user for a command to act as. Nobody has signed in, so the log names no person."""
    actor = copy.copy(user)
    vars(actor)["by_command"] = True
    return actor


@transaction.atomic
def record(user: Actor, instance: Model, action: int, detail: Message | str = "") -> None:
    """Log an `ADDITION`, a `CHANGE` or a `DELETION`. Log a deletion before making it.

    A `Message` is shown in the reader's language, and plain text as it is.
    """
    assert user.pk is not None
    entry = LogEntry.objects.log_actions(
        user.pk, [instance], action, _stored(detail), single_object=True
    )
    project = _project_of(instance)
    ChangeContext.objects.create(
        entry=entry,
        project=project,
        project_name=project.name if project else "",
        by_command=getattr(user, "by_command", False),
    )


def detail_of(entry: LogEntry) -> Message:
    return Message.from_json(json.loads(entry.change_message))


def forget_values(project: Project) -> None:
    """The values of a project's variables are its data, and go when it does."""
    kind = ContentType.objects.get_for_model(Variable)
    entries = LogEntry.objects.filter(context__project=project, content_type=kind)
    entries.update(change_message=_stored(""))


def _stored(detail: Message | str) -> str:
    message = detail if isinstance(detail, Message) else Message("%(text)s", text=detail)
    return json.dumps(message.to_json(), ensure_ascii=False)


def _project_of(instance: Model | None) -> Project | None:
    if instance is None or isinstance(instance, Project):
        return instance
    return _project_of(getattr(instance, "project", None) or getattr(instance, "workflow", None))

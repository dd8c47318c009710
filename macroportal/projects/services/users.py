"""What an administrator does to an account."""

from axes.utils import reset
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.db import transaction

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require_administrator
from macroportal.projects.services.members import keep_owners_without


@transaction.atomic
def save_user(user: Actor, person: User) -> None:
    require_administrator(user)
    action = audit.CHANGE if person.pk else audit.ADDITION
    if not (person.is_active and person.is_superuser):
        _not_oneself(user, person)
    if person.pk and not person.is_active:
        keep_owners_without(person)
    person.is_staff = person.is_superuser
    person.save()
    if not person.is_active:
        standing = Message("Deactivated.")
    else:
        standing = Message("Administrator.") if person.is_superuser else Message("Ordinary user.")
    audit.record(user, person, action, standing)


@transaction.atomic
def delete_user(user: Actor, person: User) -> None:
    require_administrator(user)
    _not_oneself(user, person)
    keep_owners_without(person)
    if LogEntry.objects.filter(user=person).exists():
        raise Conflict(
            "%(name)s has made changes, and the record of them would go too. Deactivate the "
            "account instead.",
            name=person.username,
        )
    audit.record(user, person, audit.DELETION)
    person.delete()


def unlock_user(user: Actor, person: User) -> None:
    """Forget their failed sign-ins."""
    require_administrator(user)
    if reset(username=person.username):
        audit.record(user, person, audit.CHANGE, Message("Unlocked."))


def _not_oneself(user: Actor, person: User) -> None:
    if person.pk == user.pk:
        raise Conflict("You cannot take away your own access. Ask another administrator.")

"""Changes to an account: by an administrator, by a command, or by its own user."""

from datetime import timedelta

from axes.utils import reset
from django.contrib.admin.models import LogEntry
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.utils import timezone

from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require_administrator
from macroportal.projects.models import ResetMail
from macroportal.projects.services.members import keep_owners_without

RESET_MAILS_AN_HOUR = 3


@transaction.atomic
def save_user(user: Actor, person: User) -> None:
    require_administrator(user)
    before = User.objects.filter(pk=person.pk).first()
    if not (person.is_active and person.is_superuser):
        _not_oneself(user, person)
    if before and not person.is_active:
        keep_owners_without(person)
    _save(user, before, person)


@transaction.atomic
def add_by_command(person: User) -> None:
    _save(None, None, person)


@transaction.atomic
def set_own_address(person: User, address: str) -> None:
    before = User.objects.select_for_update(no_key=True).get(pk=person.pk)
    person.refresh_from_db()
    person.email = address
    _save(person, before, person)


@transaction.atomic
def delete_user(user: Actor, person: User) -> None:
    require_administrator(user)
    _not_oneself(user, person)
    keep_owners_without(person)
    entries = LogEntry.objects.filter(user=person)
    # They are no work of this person's, and would be deleted with the account.
    entries.filter(context__by_command=True).update(user=user.pk)
    if entries.exists():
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


def after_new_password(
    user: Actor, person: User, said: Message, *, keep_tokens: bool = False
) -> None:
    """Call it in the transaction that saves the password. Django ends the other sessions."""
    if not person.has_usable_password():
        _not_oneself(user, person)
        said = Message("Disabled the password.")
    reset(username=person.username)
    _record(user, person, audit.CHANGE, [said, *([] if keep_tokens else _revoke_tokens(person))])


@transaction.atomic
def take_reset_mail(person: User) -> bool:
    """Whether one more link may be mailed to them now. If so, it is counted."""
    User.objects.select_for_update(no_key=True).get(pk=person.pk)
    sent = ResetMail.objects.filter(user=person)
    sent.filter(sent_at__lt=timezone.now() - timedelta(hours=1)).delete()
    return sent.count() < RESET_MAILS_AN_HOUR and bool(sent.create(user=person))


def _save(user: Actor | None, before: User | None, person: User) -> None:
    """With no acting user, it is a command that adds the account."""
    if before is None or before.username != person.username:
        _check_name_is_free(person)
    person.is_staff = person.is_superuser
    person.save()
    said = _differences(before, person)
    # On reactivation too, for an account that an earlier version deactivated.
    if before and before.is_active != person.is_active:
        said += _revoke_tokens(person)
        _end_sessions(person)
    if said:
        action = audit.CHANGE if before else audit.ADDITION
        _record(user or audit.by_command(person), person, action, said)


def _check_name_is_free(person: User) -> None:
    """No index can do this: accounts made earlier may differ by case alone, and they stay."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtext('user names'))")
    for name in User.objects.exclude(pk=person.pk).values_list("username", flat=True):
        if name.casefold() == person.username.casefold():
            said = Message("There is already a user “%(name)s”. Choose another name.", name=name)
            raise Invalid([(("username",), said)])


def _differences(before: User | None, person: User) -> list[Message]:
    said = []
    if before and before.username != person.username:
        said.append(Message("Renamed from “%(old)s”.", old=before.username))
    if before and before.is_active != person.is_active:
        said.append(Message("Reactivated.") if person.is_active else Message("Deactivated."))
    if not before or before.is_superuser != person.is_superuser:
        said.append(Message("Administrator.") if person.is_superuser else Message("Ordinary user."))
    if person.email != (before.email if before else ""):
        said.append(Message("E-mail address: “%(address)s”.", address=person.email))
    return said


def _revoke_tokens(person: User) -> list[Message]:
    count = person.api_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    return [Message("API tokens revoked: %(count)s.", count=count)] if count else []


def _end_sessions(person: User) -> None:
    sessions = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    own = [s.pk for s in sessions if s.get_decoded().get(SESSION_KEY) == str(person.pk)]
    Session.objects.filter(pk__in=own).delete()


def _record(user: Actor, person: User, action: int, said: list[Message]) -> None:
    audit.record(user, person, action, Message("%(text)s", text=said))


def _not_oneself(user: Actor, person: User) -> None:
    if person.pk == user.pk:
        raise Conflict("You cannot take away your own access. Ask another administrator.")

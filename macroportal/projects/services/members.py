from django.contrib.auth.models import User
from django.db import transaction

from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Member, Project, Role


@transaction.atomic
def set_member(user: Actor, project: Project, username: str, role: str) -> tuple[Member, bool]:
    """Add a member or change their role. Also returns whether the member is new."""
    _lock(project)
    require(user, project, Role.OWNER)
    person = User.objects.filter(username=username).first()
    if person is None:
        message = Message(
            "There is no user “%(name)s”. Check the spelling, or ask an administrator to add them.",
            name=username,
        )
        raise Invalid([(("username",), message)])
    if Role(role) != Role.OWNER:
        _keep_an_owner(project, person)
    if unchanged := project.members.filter(user=person, role=role).first():
        return unchanged, False
    member, created = project.members.update_or_create(user=person, defaults={"role": role})
    detail = Message("Role: %(role)s.", role=role)
    audit.record(user, member, audit.ADDITION if created else audit.CHANGE, detail)
    return member, created


@transaction.atomic
def remove_member(user: Actor, member: Member) -> None:
    _lock(member.project)
    require(user, member.project, Role.OWNER)
    _keep_an_owner(member.project, member.user)
    audit.record(user, member, audit.DELETION)
    member.delete()


def keep_owners_without(person: User) -> None:
    """Refuse to remove a user who is the only owner of a project."""
    owned = Project.objects.filter(members__user=person, members__role=Role.OWNER)
    locked = owned.select_for_update(no_key=True, of=["self"]).order_by("pk")
    if names := [project.name for project in locked if _is_only_owner(project, person)]:
        raise Conflict(
            "%(name)s is the only owner of: %(projects)s. Make someone else an owner first.",
            name=person.username,
            projects=", ".join(names),
        )


def schedules_that_stop(person: User, project: Project | None = None) -> Message | None:
    """A warning for whoever takes away this user's right to run workflows, there or everywhere."""
    projects = Project.objects.filter(pk=project.pk) if project else Project.objects.all()
    scheduled = projects.filter(
        workflows__schedules__user=person, workflows__schedules__next_at__isnull=False
    )
    if names := sorted(set(scheduled.values_list("workflows__name", flat=True))):
        return Message(
            "These workflows have schedules that run as %(name)s: %(workflows)s. Once %(name)s is "
            "no editor, they start nothing until an editor saves them.",
            name=person.username,
            workflows=", ".join(names),
        )
    return None


def _lock(project: Project) -> None:
    """Two owners who demote each other at once must not both succeed."""
    Project.objects.select_for_update(no_key=True).filter(pk=project.pk).first()


def _is_only_owner(project: Project, person: User) -> bool:
    owners = project.members.filter(role=Role.OWNER)
    others = owners.exclude(user=person).filter(user__is_active=True)
    return owners.filter(user=person).exists() and not others.exists()


def _keep_an_owner(project: Project, leaving: User) -> None:
    if _is_only_owner(project, leaving):
        raise Conflict(
            "%(name)s is the project’s only owner. Make someone else an owner first.",
            name=leaving.username,
        )

"""Who may see and change a project. Anyone who is not a member gets a 404."""

import copy
from typing import TypeAlias

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import F, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.projects.models import Member, Project, Role

Actor: TypeAlias = AbstractBaseUser | AnonymousUser


def projects_of(user: Actor) -> QuerySet[Project]:
    """The user's projects, each with the user's `role` in it."""
    if not user.is_active:
        return Project.objects.none()
    projects = Project.objects.filter(members__user=user.pk).select_related("server")
    return projects.annotate(role=F("members__role"))  # type: ignore[no-redef]


def get_project(user: Actor, slug: str, role: Role = Role.VIEWER) -> Project:
    project = projects_of(user).filter(slug=slug).first()
    _check(project.role if project else None, role)
    assert project
    return project


def require(user: Actor, project: Project, role: Role) -> None:
    """Raise 404 for a non-member, and 403 for a member whose role is too low."""
    if getattr(user, "administering", False):
        return
    member = Member.objects.filter(project=project, user=user.pk, user__is_active=True).first()
    _check(member.role if member else None, role)


def as_administrator(user: Actor) -> Actor:
    """The user for admin pages. Only there does a superuser pass every `require`."""
    actor = copy.copy(user)
    vars(actor)["administering"] = user.is_active and getattr(user, "is_superuser", False)
    return actor


def require_administrator(user: Actor) -> None:
    if not getattr(user, "administering", False):
        raise PermissionDenied


def _check(held: str | None, needed: Role) -> None:
    if held is None:
        raise Http404(_("There is no such project, or you are not one of its members."))
    if not Role(held).includes(needed):
        raise PermissionDenied(
            _("This needs the role %(needed)s, and yours is %(held)s. Ask an owner of the project.")
            % {"needed": needed.label, "held": Role(held).label}
        )

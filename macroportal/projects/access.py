"""Who may see and change a project. Anyone who is not a member gets a 404.

A user who acts through a limited token is a member of its project alone, or a viewer at most.
"""

import copy
from typing import NamedTuple, TypeAlias

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, F, QuerySet, Value, prefetch_related_objects
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.projects.models import ApiToken, Member, Project, Role
from macroportal.web.lookups import lookup

Actor: TypeAlias = AbstractBaseUser | AnonymousUser


def through(token: ApiToken) -> User:
    """The token's user, with the token's limits."""
    actor = copy.copy(token.user)
    vars(actor)["token"] = token
    return actor


def token_of(user: Actor) -> ApiToken | None:
    return getattr(user, "token", None)


class _Rights(NamedTuple):
    user: int | None
    # A token's limits.
    only_project: int | None
    read_only: bool

    @classmethod
    def of(cls, user: Actor) -> "_Rights":
        token = token_of(user)
        return cls(user.pk, token.project_id if token else None, bool(token and token.read_only))

    def projects(self) -> QuerySet[Project]:
        projects = Project.objects.filter(members__user=self.user).select_related("server")
        if self.only_project:
            projects = projects.filter(pk=self.only_project)
        role = Value(Role.VIEWER.value) if self.read_only else F("members__role")
        return projects.annotate(role=role)  # type: ignore[no-redef]


def projects_of(user: Actor) -> QuerySet[Project]:
    """The user's projects, each with the user's `role` in it."""
    if not user.is_active:
        return Project.objects.none()
    return _Rights.of(user).projects()


def get_project(user: Actor, slug: str, role: Role = Role.VIEWER) -> Project:
    found = _with_slug(_Rights.of(user), slug) if user.is_active else []
    _check(user, found[0].role if found else None, role)
    if found[0].server_id:
        prefetch_related_objects(found, "server")
    return found[0]


@lookup
def _with_slug(rights: _Rights, slug: str) -> QuerySet[Project]:
    return rights.projects().filter(slug=slug).order_by()


def require(user: Actor, project: Project, role: Role) -> None:
    """Raise 404 for a non-member, and 403 for a member whose role is too low."""
    if getattr(user, "administering", False):
        return
    found = _with_key(_Rights.of(user), project.pk) if user.is_active else []
    _check(user, found[0].role if found else None, role)


@lookup
def _with_key(rights: _Rights, key: int) -> QuerySet[Project]:
    # The account may have been deactivated since it was read.
    is_active = Exists(Member.objects.filter(user=rights.user, user__is_active=True))
    return rights.projects().filter(is_active, pk=key).order_by()


def require_all_rights(user: Actor) -> None:
    """For what goes beyond one project."""
    if (token := token_of(user)) and token.has_fewer_rights:
        raise PermissionDenied(
            _("This needs a token that is not limited to a project or to reading.")
        )


def require_unlimited(user: Actor) -> None:
    """For handling tokens, so that a limited one can make none that is wider or outlives it."""
    if (token := token_of(user)) and (token.has_fewer_rights or token.expires_at):
        raise PermissionDenied(_("A limited token cannot list, create or revoke tokens."))


def refuse_read_only(user: Actor) -> None:
    if (token := token_of(user)) and token.read_only:
        raise PermissionDenied(_("This token is read only, so it can do only what a viewer can."))


def as_administrator(user: Actor) -> Actor:
    """The user for admin pages. Only there does a superuser pass every `require`."""
    require_all_rights(user)
    actor = copy.copy(user)
    vars(actor)["administering"] = user.is_active and getattr(user, "is_superuser", False)
    return actor


def require_administrator(user: Actor) -> None:
    if not getattr(user, "administering", False):
        raise PermissionDenied


def _check(user: Actor, held: str | None, needed: Role) -> None:
    if held is None:
        raise Http404(_("There is no such project, or you are not one of its members."))
    if not Role(held).includes(needed):
        refuse_read_only(user)
        raise PermissionDenied(
            _("This needs the role %(needed)s, and yours is %(held)s. Ask an owner of the project.")
            % {"needed": needed.label, "held": Role(held).label}
        )

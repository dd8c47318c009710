"""The project and the user that a command line names."""

from django.contrib.auth.models import User
from django.core.management.base import CommandError

from macroportal.projects import audit
from macroportal.projects.models import Project, Role


def project_named(slug: str) -> Project:
    project = Project.objects.filter(slug=slug).first()
    if project is None:
        raise CommandError(f"There is no project with the slug “{slug}”.")
    return project


def acting_user(project: Project, name: str | None) -> User:
    """The named editor or owner, or else the project's first owner."""
    roles = [Role.EDITOR, Role.OWNER] if name else [Role.OWNER]
    members = project.members.filter(role__in=roles, user__is_active=True).order_by("pk")
    member = (members.filter(user__username=name) if name else members).first()
    if member is None:
        raise CommandError("Give --user the name of an editor or an owner of the project.")
    return audit.by_command(member.user)

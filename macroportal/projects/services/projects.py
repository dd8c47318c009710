import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import psycopg
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import Count
from django.utils import timezone
from django.utils.text import slugify

from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require, require_administrator, require_all_rights
from macroportal.projects.documents import Documents
from macroportal.projects.models import Member, Project, Role, Server

MAX_NAME_LENGTH = 100
REPEATED_WITHIN = timedelta(minutes=1)

logger = logging.getLogger(__name__)


def create_project(
    user: Actor, name: str, *, owner: Actor | None = None, server: Server | None = None
) -> Project:
    """Only an administrator chooses the `owner` and the `server`."""
    require_all_rights(user)
    if owner or server:
        require_administrator(user)
    owner_id = (owner or user).pk
    assert owner_id is not None
    project = Project(name=_checked_name(name), server=server or _emptiest_server())
    # The database comes first, so that nobody ever sees a project without one.
    with _reaching_server():
        project.database.create()
    try:
        with transaction.atomic():
            _save_with_free_slug(project)
            Member.objects.create(project=project, user_id=owner_id, role=Role.OWNER)
            audit.record(user, project, audit.ADDITION)
    except BaseException:
        project.database.drop()
        raise
    project.role = Role.OWNER
    return project


@transaction.atomic
def create_project_once(
    user: Actor, name: str, *, owner: Actor | None = None, server: Server | None = None
) -> Project:
    """For a form, which a double click sends twice. The second time gives the same project."""
    person = User.objects.select_for_update(no_key=True).get(
        username=(owner or user).get_username()
    )
    own = Project.objects.filter(members__user=person, members__role=Role.OWNER)
    just_made = own.filter(
        name=_checked_name(name), created_at__gt=timezone.now() - REPEATED_WITHIN
    )
    return just_made.first() or create_project(user, name, owner=owner, server=server)


def rename_project(user: Actor, project: Project, name: str) -> None:
    """The slug does not change, since programs and bookmarks use it."""
    require(user, project, Role.OWNER)
    old, project.name = project.name, _checked_name(name)
    if project.name != old:
        project.save(update_fields=["name"])
        audit.record(user, project, audit.CHANGE, Message("Renamed from “%(old)s”.", old=old))


def delete_project(user: Actor, project: Project) -> None:
    require(user, project, Role.OWNER)
    with _reaching_server(), transaction.atomic():
        audit.record(user, project, audit.DELETION)
        audit.forget_values(project)
        Project.objects.filter(pk=project.pk).delete()
        # If the server is unreachable, the deletion is rolled back and can be tried again.
        project.database.drop()
    Documents(project).delete_all()


@contextmanager
def _reaching_server() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        logger.exception("Could not create or drop a project's database")
        raise Conflict(
            "The database server could not do this just now. Try again; if it goes on, ask an "
            "administrator to read the log."
        ) from error


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        message = Message("Give a name of 1 to %(limit)s characters.", limit=MAX_NAME_LENGTH)
        raise Invalid([(("name",), message)])
    return name


def _emptiest_server() -> Server | None:
    servers = Server.objects.filter(takes_projects=True).annotate(load=Count("projects"))
    return servers.order_by("load", "pk").first()


def _save_with_free_slug(project: Project) -> None:
    stem = project.slug = slugify(project.name)[:50].strip("-_") or "project"
    while True:
        try:
            with transaction.atomic():
                return project.save()
        except IntegrityError:
            if not Project.objects.filter(slug=project.slug).exists():
                raise
            project.slug = f"{stem}-{secrets.token_hex(2)}"

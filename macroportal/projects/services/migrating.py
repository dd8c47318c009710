"""Bringing the projects' databases to this release's version."""

import logging

import psycopg
from django.db.models import QuerySet

from macroportal.launcher.database import setup_turn
from macroportal.launcher.requirements import reason_of
from macroportal.messages import Problem
from macroportal.projects.models import Project
from macroportal.warehouse import migrations

logger = logging.getLogger(__name__)


def migrate_projects() -> None:
    """Connects only to those that are not known to be up to date."""
    _migrate(Project.objects.filter(database_version__lt=migrations.latest()))


def recheck_projects() -> None:
    """Also finds a database that was put back from an older dump of its server."""
    _migrate(Project.objects.all())


def _migrate(projects: QuerySet[Project]) -> None:
    silent_servers = set()
    for project in projects.select_related("server"):
        if project.server_id in silent_servers:
            continue
        try:
            # Connected first, so that nobody waits for the lock while a server does not answer.
            with project.database.connect() as connection:
                if migrations.version(connection) != migrations.latest():
                    with setup_turn():
                        project.database.migrate(connection)
        except (psycopg.Error, Problem) as error:
            logger.warning("Cannot migrate the project %s: %s", project.slug, reason_of(error))
            if isinstance(error, psycopg.errors.ConnectionTimeout):
                silent_servers.add(project.server_id)
        else:
            Project.objects.filter(pk=project.pk).update(database_version=migrations.latest())

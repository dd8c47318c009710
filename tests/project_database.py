"""One project database that serves test after test, since making one takes longer than most."""

from unittest import mock

import psycopg

from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.services import create_project
from macroportal.warehouse.database import ProjectDatabase
from tests.databases import ROLES_HELD, end_sessions, execute
from tests.server import wait_until


class SharedDatabase:
    """It knows no table by name: all is dropped, and the product sets the database up again."""

    def __init__(self):
        self._database = Project().database
        self.key = self._database.key

    def create_project(self, user, name):
        """A project whose database is as new. The project made before it loses its data."""
        database = self._database
        try:
            self._empty()
        except psycopg.OperationalError:
            # This is the first test, or the last one dropped the database or shut it.
            database.drop()
            database.create_empty()
        with mock.patch.object(ProjectDatabase, "create_empty"):
            database.create()
        with mock.patch.object(ProjectDatabase, "create"):
            project = create_project(user, name)
        project.key, project.password = database.key, database.password
        project.save()
        Documents(project).delete_all()
        return project

    def drop(self):
        self._database.drop()

    def _empty(self):
        with self._database.connect() as connection:
            wait_until(lambda: not end_sessions(connection, self._database.name), pause=0.002)
            for (role,) in connection.execute(ROLES_HELD).fetchall():
                execute(connection, "DROP OWNED BY {} CASCADE", role)

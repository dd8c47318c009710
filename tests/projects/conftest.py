import pytest
from django.contrib.auth.models import User
from psycopg import sql

from macroportal.projects import services
from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.workspace import Workspace
from tests.clients import signed_in, with_token


@pytest.fixture
def owner(db, shared_database):
    yield User.objects.create_user("owner", password="owner's password")
    for project in Project.objects.exclude(key=shared_database.key):
        project.database.drop()


@pytest.fixture
def project(owner, shared_database):
    return shared_database.create_project(owner, "Sales")


@pytest.fixture
def member(owner, project):
    def add(role):
        user = User.objects.create_user(f"another-{role}")
        services.set_member(owner, project, user.username, role)
        return user

    return add


@pytest.fixture
def api(owner):
    return with_token(owner)


@pytest.fixture
def pages(owner):
    return signed_in(owner)


@pytest.fixture
def run_sql(project):
    """Run SQL as a workflow would."""

    def run(statement):
        with sessions.writing(project.database) as session:
            Workspace.of_project(session).run(sql.SQL(statement))

    return run

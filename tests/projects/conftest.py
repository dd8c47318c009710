import pytest
from django.contrib.auth.models import User
from django.test import Client
from psycopg import sql
from rest_framework.test import APIClient

from macroportal.projects import services
from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.workspace import Workspace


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
def api_as():
    def connect(user):
        client = APIClient()
        client.credentials(HTTP_AUTHORIZATION=f"Bearer {services.create_token(user, 'test')[1]}")
        return client

    return connect


@pytest.fixture
def api(api_as, owner):
    return api_as(owner)


@pytest.fixture
def pages_as():
    def sign_in(user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return sign_in


@pytest.fixture
def pages(pages_as, owner):
    return pages_as(owner)


@pytest.fixture
def run_sql(project):
    """Run SQL as a workflow would."""

    def run(statement):
        with sessions.writing(project.database) as session:
            Workspace.of_project(session).run(sql.SQL(statement))

    return run

import secrets

import pytest
from django.contrib.auth.models import User

from macroportal.projects.services import create_project, delete_project
from macroportal.warehouse.connection import sessions
from tests.fixtures import SALES, Shop, total_macro


@pytest.fixture(scope="module")
def shared_project(django_db_setup, django_db_blocker):
    """Making a database takes longer than most of these tests."""
    with django_db_blocker.unblock():
        user = User.objects.create_user(f"analyst-{secrets.token_hex(4)}")
        project = create_project(user, "Steps")
    yield user, project
    with django_db_blocker.unblock():
        delete_project(user, project)
        user.delete()


@pytest.fixture
def empty_shop(db, shared_project):
    shop = Shop(*shared_project)
    yield shop
    shop.documents.delete_all()
    with sessions.writing(shop.project.database) as session:
        session.execute("delete from macroportal.dimensions")
    if tables := shop.tables():
        quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in tables)
        shop.sql(f"drop table {quoted} cascade")


@pytest.fixture
def shop(empty_shop):
    empty_shop.sql(SALES)
    empty_shop.put(total_macro())
    return empty_shop

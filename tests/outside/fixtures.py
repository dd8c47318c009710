"""`erp` is a connection of `shop` to an outside PostgreSQL, and `outside` one to each product."""

import pytest
from django.contrib.auth.models import User

from macroportal.connections.services import save_connection
from macroportal.outside.address import Address
from macroportal.projects.access import as_administrator
from tests.outside import servers


def register(url, *projects, name="erp"):
    root, _ = User.objects.get_or_create(username="registrar", is_superuser=True)
    return save_connection(as_administrator(root), name, Address.parse(url), projects)[0]


def importing(query, target="entries", **more):
    step = {"name": "import", "type": "import_query", "connection": "erp"}
    return step | {"query": query, "target": target, **more}


@pytest.fixture(scope="session")
def outside_postgres(postgres_url):
    with servers.postgres(postgres_url) as started:
        yield started


@pytest.fixture(scope="session")
def outside_mariadb():
    with servers.mariadb() as started:
        yield started


@pytest.fixture(params=["postgres", pytest.param("mariadb", marks=pytest.mark.slow)])
def product(request):
    return request.getfixturevalue(f"outside_{request.param}")


@pytest.fixture
def outside(product, shop):
    register(product.url, shop.project)
    return product


@pytest.fixture
def erp(outside_postgres, shop):
    register(outside_postgres.url, shop.project)
    return outside_postgres


@pytest.fixture
def remote_erp(outside_postgres, server, administrator, remote):
    body = {"url": outside_postgres.url, "projects": [remote.slug]}
    remote.ok(server.api(administrator.token).put("connections/erp/", json=body))
    return outside_postgres

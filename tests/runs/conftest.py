import pytest
from django.urls import reverse

from tests.clients import signed_in


@pytest.fixture
def pages(shop):
    return signed_in(shop.user)


@pytest.fixture
def url(shop):
    return lambda name, *args, **query: reverse(name, args=[shop.project.slug, *args], query=query)

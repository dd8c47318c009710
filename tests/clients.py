"""Clients of the pages and of the API, in the test's own process."""

from html import unescape

from django.test import Client
from django.utils.html import strip_tags
from rest_framework.test import APIClient

from macroportal.projects.services import create_token

HTMX = {"HX-Request": "true"}


def signed_in(user, language="en"):
    client = Client(headers={"Accept-Language": language})
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def api_client(user):
    """It acts as the user with no token, so nothing is added to the change log."""
    client = APIClient()
    client.force_authenticate(user)
    return client


def bearer(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def with_token(user):
    return bearer(create_token(user, "test")[1])


def words(response):
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(response.text.replace("><", "> <"))).split())

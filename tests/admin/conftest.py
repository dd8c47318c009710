import pytest
from django.contrib.auth.models import User

from tests.clients import signed_in


@pytest.fixture
def root(db):
    return User.objects.create_superuser("root")


@pytest.fixture
def office(root):
    """An administrator who is a member of no project."""
    return signed_in(root)


@pytest.fixture
def act(office):
    """Apply an action of a list to some instances, and return the page that follows."""

    def apply(action, *instances, **more):
        meta = instances[0]._meta
        data = {"action": action, "_selected_action": [i.pk for i in instances], **more}
        return office.post(f"/admin/{meta.app_label}/{meta.model_name}/", data, follow=True).text

    return apply

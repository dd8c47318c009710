"""Each journey is made in an English browser and in a French one."""

import pytest
from django.utils import translation


@pytest.fixture(params=["en-GB", "fr-FR"])
def locale(request):
    with translation.override(request.param[:2]):
        yield request.param


@pytest.fixture
def browser_options(locale):
    return {"viewport": {"width": 1280, "height": 800}, "locale": locale}

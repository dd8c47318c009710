"""Each journey is made in an English browser and in a French one."""

import pytest
from django.utils import translation


@pytest.fixture(params=["en-GB", "fr-FR"])
def locale(request):
    with translation.override(request.param[:2]):
        yield request.param


@pytest.fixture
def page(browser, locale):
    errors = []
    context = browser.new_context(viewport={"width": 1280, "height": 800}, locale=locale)
    context.on("console", lambda note: note.type == "error" and errors.append(note.text))
    context.on("weberror", lambda event: errors.append(str(event.error)))
    yield context.new_page()
    context.close()
    assert errors == []

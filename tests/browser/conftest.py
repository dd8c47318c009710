import pytest

from tests.browser.actions import sign_in
from tests.browser.editor import Editor


@pytest.fixture
def editor(server, analyst, remote, page):
    sign_in(page, server, analyst)
    return Editor(page, remote, f"{server.url}/{remote.base}workflows/main/editor/")

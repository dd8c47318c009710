import pytest

from tests.sharing.parts import SLUG, factor, scale, share, without_database


@pytest.fixture
def library(db):
    """It shares `scale`, which doubles a total, with everyone."""
    found = without_database("librarian", "Treasury secrets", SLUG)
    found.put(factor(2))
    found.put(scale())
    assert share(found, everyone=True).status_code == 200
    return found


@pytest.fixture
def caller(db):
    return without_database("buyer", "Takeover plan", "takeover-plan")

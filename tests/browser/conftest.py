import secrets

import pytest


@pytest.fixture(scope="session")
def administrator(server):
    return server.user(f"root-{secrets.token_hex(3)}", admin=True)

import pytest

from macroportal.launcher.proxy import client_address


@pytest.mark.parametrize(
    ("header", "address"),
    [("192.0.2.1, 192.0.2.7", "192.0.2.7"), ("not an address", "127.0.0.1"), ("", "127.0.0.1")],
)
def test_only_the_proxys_own_entry_names_the_client(rf, header, address):
    assert client_address(rf.get("/", headers={"X-Forwarded-For": header})) == address

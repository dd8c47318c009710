import runpy

import pytest

from macroportal import settings as product_settings
from macroportal.launcher.proxy import client_address
from tests.admin.parts import PASSWORD, Olga

HTTP, HTTPS = ({"PUBLIC_URL": f"{scheme}://close.example.com"} for scheme in ("http", "https"))


@pytest.fixture
def configure(monkeypatch, settings):
    def configure(variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MACROPORTAL_{name}", value)
        found = runpy.run_path(product_settings.__file__)
        settings.PROXIES = found["PROXIES"]
        return found

    return configure


@pytest.mark.parametrize(
    ("variables", "peer", "header", "address"),
    [
        (HTTPS, "10.0.0.5", "192.0.2.1, 192.0.2.7", "192.0.2.7"),
        (HTTPS, "10.0.0.5", "not an address", "10.0.0.5"),
        (HTTPS, "10.0.0.5", "", "10.0.0.5"),
        (HTTP, "::1", "192.0.2.7", "192.0.2.7"),
        (HTTP, "10.0.0.5", "192.0.2.7", "10.0.0.5"),
        (HTTP | {"PROXIES": "10.0.0.0/24"}, "10.0.0.5", "192.0.2.7", "192.0.2.7"),
        ({"ALLOWED_HOSTS": "close"}, "127.0.0.1", "192.0.2.7", "192.0.2.7"),
        ({"ALLOWED_HOSTS": "*"}, "127.0.0.1", "192.0.2.7", "127.0.0.1"),
        ({}, "127.0.0.1", "192.0.2.7", "127.0.0.1"),
    ],
)
def test_only_the_proxys_own_entry_names_the_client(
    rf, configure, variables, peer, header, address
):
    configure(variables)
    request = rf.get("/", headers={"X-Forwarded-For": header}, REMOTE_ADDR=peer)
    assert client_address(request) == address


def test_behind_a_plain_proxy_wrong_passwords_lock_out_only_who_typed_them(db, configure):
    configure(HTTP)
    olga = Olga()
    olga.lock_out(headers={"X-Forwarded-For": "192.0.2.1"})
    assert olga.sign_in(PASSWORD, headers={"X-Forwarded-For": "192.0.2.2"}) == 302


def test_hsts_does_not_ask_to_be_preloaded(configure, settings, client, db):
    for name, value in configure(HTTPS).items():
        if name.startswith("SECURE_HSTS"):
            setattr(settings, name, value)
    header = client.get("/sign-in/", secure=True)["Strict-Transport-Security"]
    assert header == "max-age=31536000; includeSubDomains"

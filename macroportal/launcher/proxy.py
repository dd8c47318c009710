"""What is read from the proxy in front of the web server."""

from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """The last entry is the one that the proxy added. The client can forge the earlier ones, and
    all of them where it comes through no proxy."""
    peer = str(request.META.get("REMOTE_ADDR", ""))
    with suppress(ValueError):
        if any(ip_address(peer) in network for network in settings.PROXIES):
            return str(
                ip_address(request.headers.get("X-Forwarded-For", "").split(",")[-1].strip())
            )
    return peer or None

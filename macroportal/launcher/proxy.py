"""What is read from the HTTPS proxy in front of the web server."""

from ipaddress import ip_address

from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """The last entry is the one that the proxy added. The client can forge the earlier ones."""
    try:
        return str(ip_address(request.headers.get("X-Forwarded-For", "").split(",")[-1].strip()))
    except ValueError:
        return str(request.META["REMOTE_ADDR"])

"""What is read from the HTTPS proxy in front of the web server."""

from ipaddress import ip_address

from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """The proxy appends the address that it saw. Earlier entries are the client's own word."""
    try:
        return str(ip_address(request.headers.get("X-Forwarded-For", "").split(",")[-1].strip()))
    except ValueError:
        return str(request.META["REMOTE_ADDR"])

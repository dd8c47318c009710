"""Gunicorn, on a port that the launcher holds, so that no request is refused while it restarts."""

import errno
import os
import socket
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings

from macroportal.launcher.children import Child
from macroportal.launcher.errors import LaunchError

# For each process, besides the requests that it works on. See `macroportal.web.places`.
WAITING_THREADS = 400
IDLE_CONNECTIONS = 500


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OverflowError as error:
        raise LaunchError(f"There is no port {port}. Give --port a number up to 65535.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise LaunchError(
                f"Port {port} is already in use. Stop what uses it, or choose another with --port."
            ) from error
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise LaunchError(
            f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port."
        ) from error


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def answers(listener: socket.socket) -> bool:
    probe = HTTPConnection(urlsplit(address(listener)).netloc, timeout=1)
    try:
        probe.request("HEAD", "/static/admin/css/base.css", headers={"Host": "localhost"})
        probe.getresponse()
    except (OSError, HTTPException):
        return False
    finally:
        probe.close()
    return True


def web_server(listener: socket.socket) -> Child:
    host = listener.getsockname()[0]
    variables = {}
    if not (settings.PUBLIC_URL or os.environ.get("MACROPORTAL_ALLOWED_HOSTS")):
        # On a public address, the host names that clients will use are unknown.
        variables["MACROPORTAL_ALLOWED_HOSTS"] = host if ip_address(host).is_loopback else "*"
    arguments = [
        "gunicorn",
        "macroportal.wsgi",
        f"--bind=fd://{listener.fileno()}",
        "--worker-class=macroportal.launcher.web_worker.Worker",
        f"--workers={settings.WEB_PROCESSES}",
        f"--threads={settings.WEB_THREADS + WAITING_THREADS}",
        f"--worker-connections={settings.WEB_THREADS + WAITING_THREADS + IDLE_CONNECTIONS}",
        "--preload",
        "--keep-alive=75",
        "--graceful-timeout=3",
        "--timeout=120",
        "--limit-request-line=8190",
        "--log-level=warning",
        "--no-control-socket",
    ]
    return Child("web server", arguments, variables=variables, descriptors=[listener.fileno()])

"""Reading the MACROPORTAL_* environment variables. An empty variable counts as unset."""

import json
import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from macroportal.launcher.errors import LaunchError


def text(name: str, default: str = "") -> str:
    return os.environ.get(name) or default


def choice(name: str, *choices: str) -> str:
    """The first choice is the default."""
    value = text(name, choices[0])
    if value not in choices:
        raise LaunchError(f"{name} is {value!r}. Set it to one of: {', '.join(choices)}.")
    return value


def number(name: str, default: int) -> int:
    if not (value := text(name)):
        return default
    if not value.isdecimal() or int(value) < 1:
        raise LaunchError(f"{name} is {value!r}. Set it to a whole number, 1 or more.")
    return int(value)


def json_object(name: str) -> dict[str, Any]:
    try:
        value = json.loads(text(name, "{}"))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise LaunchError(f'{name} must be a JSON object, such as {{"location": "/srv/files"}}.')
    return value


def origin(name: str) -> str:
    value = text(name).rstrip("/")
    parts = urlsplit(value)
    if value and (parts.scheme not in ("http", "https") or not parts.hostname or parts.path):
        raise LaunchError(
            f"{name} is {value!r}. Set it to an address with no path, such as "
            "https://close.example.com."
        )
    return value


def networks(name: str, default: str) -> list[IPv4Network | IPv6Network]:
    value = text(name, default)
    try:
        return [ip_network(part) for part in value.replace(",", " ").split()]
    except ValueError:
        raise LaunchError(
            f"{name} is {value!r}. Set it to addresses or networks, such as 10.0.0.5, 10.1.0.0/16."
        ) from None


def time_zone(name: str) -> str:
    value = text(name, "UTC")
    try:
        return ZoneInfo(value).key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise LaunchError(f"{name} is {value!r}. Set it to a zone such as Europe/Paris.") from error


def django_database(url: str) -> dict[str, Any]:
    """libpq parses the URL, so that Django and plain psycopg read it the same way."""
    try:
        options = conninfo_to_dict(url)
    except ProgrammingError:
        options = {}
    if not options.get("dbname"):
        raise LaunchError(
            "MACROPORTAL_DATABASE_URL is not the address of a PostgreSQL database. "
            "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        )
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        **{key.upper(): options.pop(key, "") for key in ("user", "password", "host", "port")},
        "OPTIONS": {"connect_timeout": 10, **options},
    }

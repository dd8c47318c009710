"""The versions of the workflow document's format, and the changes from each to the next."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from macroportal.messages import Invalid, Message

KEY = "format_version"

# The first turns version 1 into 2, and so on: adding one makes a new version. Each is given what a
# user wrote, not yet validated, and must leave what it does not recognise for validation to refuse.
MIGRATIONS: list[Callable[[dict[str, Any]], dict[str, Any]]] = []


def latest() -> int:
    return len(MIGRATIONS) + 1


def migrated(data: object) -> object:
    """A document in the latest format. One that names no version is in the first."""
    if not isinstance(data, dict):
        return data
    found = data.get(KEY, 1)
    if type(found) is not int:
        raise Invalid([((KEY,), Message("This must be a whole number."))])
    if found < 1:
        raise Invalid([((KEY,), Message("This must be at least %(limit)s.", limit=1))])
    if found > latest():
        message = Message(
            "This workflow is in format %(found)s, from a newer macroportal. This one reads "
            "formats up to %(latest)s: upgrade it first.",
            found=found,
            latest=latest(),
        )
        raise Invalid([((KEY,), message)])
    document: dict[str, Any] = data
    for migration in MIGRATIONS[found - 1 :]:
        document = migration(deepcopy(document))
    return document | {KEY: latest()}

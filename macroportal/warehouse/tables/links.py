"""Following the links between tables and views, in either direction."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Name = TypeVar("Name", bound=str)


def reached(names: Iterable[Name], links: Callable[[Name], Iterable[Name]]) -> set[Name]:
    """These, and all that their links lead to. Foreign keys may form a cycle."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += links(name)
    return found

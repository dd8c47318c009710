"""A path in which `*` stands for any part of one name."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Protocol, TypeVar

# No path holds a backslash.
PLAIN_STAR = "\\*"
_ANY = re.compile(r"(?<!\\)\*")
_DATA_ENDING = re.compile(r"\.(csv|tsv|txt|xls[xmb]?|ods)$", re.IGNORECASE)
# What operating systems and Excel leave beside people's files.
_HIDDEN = (".", "~$")


class Named(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def is_folder(self) -> bool: ...


E = TypeVar("E", bound=Named)


class Wildcard(str):
    """A name with a `*` is matched in any case. A `*` that is part of a name is PLAIN_STAR."""

    @property
    def is_plain(self) -> bool:
        return not _ANY.search(self)

    @property
    def path(self) -> str:
        """As people see it."""
        return self.replace(PLAIN_STAR, "*")

    @property
    def start(self) -> str:
        """What every path that it concerns starts with."""
        return Wildcard(_ANY.split(self)[0].rpartition("/")[0]).path

    def matches(self, path: str) -> bool:
        return bool(self._pattern.fullmatch(path))

    def concerns(self, path: str) -> bool:
        """Whether it matches, or would with the ending of another format."""
        ending = _DATA_ENDING.search(self)
        other = _DATA_ENDING.sub(ending[0], path) if ending else path
        return self.matches(path) or self.matches(other)

    def concerned(self, entries: Iterable[E]) -> list[E]:
        return [entry for entry in entries if not entry.is_folder and self.concerns(entry.path)]

    def neighbours(self, listing: Callable[[str], Iterable[E]]) -> list[E]:
        """All that is in the folders where it looks for documents."""
        found = None
        for depth, name in enumerate(names := self.split("/")):
            folders = [""] if found is None else [entry.path for entry in found if entry.is_folder]
            found = [entry for folder in folders for entry in listing(folder)]
            if depth + 1 < len(names):
                fits = re.compile(_expression(name)).fullmatch
                found = [entry for entry in found if fits(entry.path.rpartition("/")[2])]
        return found or []

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("/".join(map(_expression, self.split("/"))))


def _expression(name: str) -> str:
    first, *others = (re.escape(Wildcard(part).path) for part in _ANY.split(name))
    if not others:
        return first
    hidden = "" if name.startswith(_HIDDEN) else f"(?!{'|'.join(map(re.escape, _HIDDEN))})"
    # Taking each middle part where it first fits keeps many stars from being slow.
    middle = "".join(f"(?>[^/]*?{part})" for part in others[:-1])
    return f"(?i:{hidden}{first}{middle}[^/]*{others[-1]})"

"""What a transaction reads and writes, as far as our own code can say."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Item(str):
    """Something that has a version, as its kind and its name: `table:sales`."""

    __slots__ = ()

    @classmethod
    def table(cls, name: str) -> "Item":
        return cls(f"table:{name}")

    @classmethod
    def document(cls, path: str) -> "Item":
        return cls(f"document:{path}")

    @classmethod
    def folder(cls, wildcard: str) -> "Item":
        """Which documents a wildcard finds."""
        return cls(f"folder:{wildcard}")

    @classmethod
    def dimension(cls, name: str) -> "Item":
        return cls(f"dimension:{name}")

    @classmethod
    def function(cls, name: str) -> "Item":
        """Or a type."""
        return cls(f"function:{name}")

    @property
    def kind(self) -> str:
        return self.partition(":")[0]

    @property
    def name(self) -> str:
        return self.partition(":")[2]


class How(StrEnum):
    """The ways to write an item, which differ in whether they can be done twice."""

    REPLACED = "replaced"
    DROPPED = "dropped"
    # Put back as it was before a run's first try.
    RESTORED = "restored"
    APPENDED = "appended"
    # The rows that carry some tags were replaced.
    MERGED = "merged"
    UPSERTED = "upserted"
    CHANGED = "changed"

    @property
    def is_anew(self) -> bool:
        """Whether nothing is left of what the item held."""
        return self in (How.REPLACED, How.DROPPED, How.RESTORED)

    @property
    def is_merge(self) -> bool:
        return self in (How.MERGED, How.UPSERTED)


# The tag of a merge that replaces every row.
ALL_ROWS = "*"


class Intent(NamedTuple):
    how: How
    tags: tuple[str, ...] = ()
    # False where there was neither a table nor a result, so that nothing was written.
    has_effect: bool = True


@dataclass
class Accesses:
    reads: set[Item] = field(default_factory=set)
    writes: dict[Item, Intent] = field(default_factory=dict)
    # The snapshots that it took. They have their versions, and are no part of a step's work.
    snapshots: set[Item] = field(default_factory=set)

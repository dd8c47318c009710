"""A *job* is something that a run has to do: a step, a condition, a driver, a call or a shared
destination. *Work* is the record of a job that was done."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.ledger.versions import ABSENT, Write, content_of
from macroportal.warehouse.ledger.writes import write_of

# A step's key and a unit, as in the ledger.
Key: TypeAlias = tuple[str, str]
STEP, CONDITION, DRIVER, UNRECEIVED = "step", "condition", "driver", "unreceived"
CALL, DESTINATIONS, END = "call:", "destinations:", "end:"
# Only for a failure: that of a step whose parts had begun.
PARTS = "parts"
# In place of a content: any but ABSENT.
PRESENT = -1

# What a result rests on: an item, or else a step, a variable or a time zone, with its fingerprint.
Sources: TypeAlias = frozenset[Item | tuple[str, str]]
# By wildcard, the path of each document found, with its version where its time was used.
Listings: TypeAlias = Mapping[str, Mapping[str, str]]


def step_source(names: Sequence[str]) -> str:
    """What a step is called among the sources of a result."""
    return "step:" + json.dumps(names)


def zone_source(zone: str) -> str:
    return "zone:" + zone


class Level(NamedTuple):
    """A step, in one run of its workflow."""

    prefix: str
    name: str
    # The steps that end before it starts.
    after: frozenset[str]


@dataclass(frozen=True)
class Place:
    """Where a step stands in a run."""

    # As people see it: `monthly/3/load`.
    path: str
    # The same with each turn's row in place of its number, so that it outlasts a change of driver.
    key: str
    levels: tuple[Level, ...]
    # Of the drivers and conditions around it, and its own definition.
    sources: Sources
    # What those drivers and conditions read.
    read: frozenset[str] = frozenset()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.levels)

    def is_unordered_with(self, other: "Place") -> bool:
        for own, theirs in zip(self.levels, other.levels, strict=False):
            if own.prefix != theirs.prefix:
                break
            if own.name != theirs.name:
                return own.name not in theirs.after and theirs.name not in own.after
        return False


@dataclass(frozen=True)
class Job:
    place: Place
    unit: str
    # Fingerprints of what it is to do, and of each variable that it uses.
    definition: str
    values: Mapping[str, str] = field(default_factory=dict)
    # Its SQL, and whether a macro that it calls may give another result on the same inputs.
    texts: tuple[str, ...] = ()
    is_volatile: bool = False
    script: str = ""
    # The tables that it empties before it does anything else with them.
    emptied: frozenset[Item] = frozenset()
    # What it seems that it will use. Only planning rests on these: the record has the facts.
    reads: frozenset[Item] = frozenset()
    writes: Mapping[Item, Intent] = field(default_factory=dict)
    # Tables that it writes, whose names hold variables that are not yet known.
    patterns: tuple[str, ...] = ()

    @property
    def key(self) -> Key:
        return self.place.key, self.unit

    @property
    def anew(self) -> set[Item]:
        """What it seems that it will replace or drop."""
        return {item for item, intent in self.writes.items() if intent.how.is_anew}


@dataclass(frozen=True)
class Work:
    id: str
    job: str
    unit: str
    path: str
    run: str
    lineage: str
    definition: str
    values: Mapping[str, str]
    # The contents of its results follow from this, which is the same where they must be the same.
    seed: str
    # Each item's content.
    reads: Mapping[Item, int]
    may_have_read: Mapping[Item, int] = field(default_factory=dict)
    # Those of them that its SQL names. Its results are marked when one of these changes.
    likely_read: Sequence[str] = ()
    # For a call: a checksum of the rows that its table inputs gave it.
    slices: str | None = None
    writes: Mapping[Item, Write] = field(default_factory=dict)
    is_volatile: bool = False
    uses_sequence: bool = False
    # It decides the day and the month in which a moment falls.
    time_zone: str = ""
    # The fingerprint of the macroportal that did it.
    program: str = ""
    # What is needed to pass over it: its row count, the variables that it set, and so on.
    result: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.job, self.unit

    @property
    def listed(self) -> Listings:
        found: Listings = self.result.get("listed", {})
        return found

    def written(self, item: Item, intent: Intent, before: int = ABSENT) -> Write:
        content = content_of(hashlib.sha256(f"{self.seed} {item}".encode()).digest())
        has_content = intent.has_effect and intent.how is not How.DROPPED
        return Write(intent.how, content if has_content else ABSENT, before, intent.tags)

    def names_written(self, kind: str) -> list[str]:
        return sorted(
            i.name for i, write in self.writes.items() if i.kind == kind and write.content
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Work":
        for key in ("reads", "may_have_read"):
            data[key] = {Item(item): content for item, content in data[key].items()}
        data["writes"] = {Item(item): write_of(write) for item, write in data["writes"].items()}
        return cls(**data)


class Reason(NamedTuple):
    """Why a job is to be done."""

    message: Message
    # What has changed.
    item: Item | None = None
    # Whether it is a call, whose own rows of that table may still be the same.
    unless_same_rows: bool = False

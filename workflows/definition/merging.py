"""Putting together what two people changed in one workflow, each from the same revision.

A text, a value or a list is taken whole from whoever changed it. Steps, ports, tests, edges,
variables and bindings are merged one by one, and so are the fields of each.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

from macroportal.files.remembered import Remembered
from macroportal.messages import FieldPath, Invalid, Message
from workflows.definition.calling import Calling
from workflows.definition.document import Document, WorkflowType
from workflows.definition.macro_tests import PortData
from workflows.definition.renames import PARTS, Part, Renames, followed
from workflows.definition.step import Position, Step
from workflows.definition.validation import validate

# Stands for a step, port, variable or binding on a side that does not have it.
MISSING: Any = type("Missing", (), {"__repr__": lambda _: "MISSING"})()
Choice: TypeAlias = Literal["mine", "theirs"]
# The labels that lead to a value, such as the step's and then the field's.
Where: TypeAlias = tuple[Message, ...]

_ORDERS = {
    "ports": Message("Order of the ports"),
    "steps": Message("Order of the steps"),
    "tests": Message("Order of the tests"),
}


@dataclass(frozen=True)
class Version:
    """A document, with the renames of each save that led to it from the common revision."""

    document: Document
    renames: Sequence[Renames] = ()


@dataclass(frozen=True)
class Clash:
    """Something that both people changed, in different ways."""

    where: Where
    mine: Any
    theirs: Any

    @property
    def key(self) -> str:
        """It changes with their side, so a choice never overrules what its author has not seen."""
        return sha256(repr((self.where, self.theirs)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Connected:
    """A step that the other side deleted. Its edges may be all that has changed."""

    step: Step
    edges: list[str]


class Clashing(Exception):
    """Has every clash, with those for which a side is already chosen."""

    def __init__(self, clashes: list[Clash]) -> None:
        self.clashes = clashes


@dataclass(frozen=True)
class Merged:
    document: Document
    # From their document to this one.
    renames: Renames
    # What each of my steps is called in it.
    step_names: Mapping[str, str]
    # Where each of its steps and ports stands in my document.
    _places: Mapping[FieldPath, FieldPath]

    def in_mine(self, invalid: Invalid) -> Invalid:
        return _in_mine(invalid, self._places)


def merge(
    base: Document, mine: Version, theirs: Version, choices: Mapping[str, Choice] | None = None
) -> Merged:
    """Their document with my changes. `choices` settles clashes, by their keys.

    Raises `Clashing`, or `Invalid` with paths in my document where the changes together break a
    rule, such as two edges that make a cycle. Their steps keep their places on the canvas.
    """
    return _Merge(choices or {}).document(base, mine, theirs)


@dataclass(frozen=True)
class _Side:
    """One document's steps, ports or tests, by keys that are the same in all three documents."""

    # Steps are without their edges and positions.
    items: dict[str, Any]
    edges: dict[str, list[str]]
    positions: dict[str, Position | None]

    def edges_at(self, key: str) -> set[tuple[str, str]]:
        edges = ((before, later) for later, after in self.edges.items() for before in after)
        return {edge for edge in edges if key in edge}


@dataclass(frozen=True)
class _MergedPart:
    """The steps, ports or tests of the result, by key, and the sides that they came from."""

    items: dict[str, Any]
    base: _Side
    mine: _Side
    theirs: _Side

    def names_of(self, side: _Side) -> dict[str, str]:
        """What that side's items are called in the result."""
        kept = side.items.keys() & self.items.keys()
        return {str(side.items[key].name): str(self.items[key].name) for key in kept}

    @property
    def renamed(self) -> dict[str, str]:
        return {old: new for old, new in self.names_of(self.theirs).items() if old != new}

    @property
    def places(self) -> dict[int, int]:
        """Each item's place in my list. By name, since either of two with one may be blamed."""
        mine = {self.items[k].name: n for n, k in enumerate(self.mine.items) if k in self.items}
        return {n: mine[i.name] for n, i in enumerate(self.items.values()) if i.name in mine}

    def whole_steps(self) -> list[Step]:
        positions = self.mine.positions | self.theirs.positions
        return [
            step.model_copy(update={"after": self._after(key), "position": positions[key]})
            for key, step in self.items.items()
        ]

    def _after(self, key: str) -> list[str]:
        """An edge goes if someone removed it and kept both its steps."""
        my, their = self.mine.edges.get(key, []), self.theirs.edges.get(key, [])
        removed = {
            before
            for side in (self.mine, self.theirs)
            for before in self.base.edges.get(key, [])
            if key in side.items and before in side.items and before not in side.edges[key]
        }
        kept = ({*my, *their} - removed) & self.items.keys()
        return [self.items[before].name for before in _filled([], kept, their, my)]


class _Merge:
    def __init__(self, choices: Mapping[str, Choice]) -> None:
        self.choices = choices
        self.clashes: list[Clash] = []

    def document(self, base: Document, mine: Version, theirs: Version) -> Merged:
        fields = self.fields((), base, mine.document, theirs.document, skipped=PARTS)
        is_graph = fields["type"] is not WorkflowType.STANDARD
        parts = {
            part: self.part(part, *_sides(base, mine, theirs, part, is_graph)) for part in PARTS
        }
        if any(clash.key not in self.choices for clash in self.clashes):
            raise Clashing(self.clashes)
        steps = parts["steps"]
        fields |= {name: list(part.items.values()) for name, part in parts.items()}
        fields["steps"] = steps.whole_steps()
        places: dict[FieldPath, FieldPath] = {
            (name, index): (name, my_index)
            for name, part in parts.items()
            for index, my_index in part.places.items()
        }
        try:
            document = validate(Document, fields)
        except Invalid as invalid:
            raise _in_mine(invalid, places) from None
        renames = {name: part.renamed for name, part in parts.items() if part.renamed}
        return Merged(document, renames, steps.names_of(steps.mine), places)

    def part(self, part: Part, base: _Side, mine: _Side, theirs: _Side) -> _MergedPart:
        found = {}
        for key in dict.fromkeys([*theirs.items, *mine.items]):
            old, my, their = (side.items.get(key, MISSING) for side in (base, mine, theirs))
            where = (_label(part, (my if their is MISSING else their).name),)
            if old is not MISSING and (my is MISSING or their is MISSING):
                keeper = mine if their is MISSING else theirs
                is_used = keeper.items[key] != old or keeper.edges_at(key) - base.edges_at(key)
                shown = _with_edges(mine, key), _with_edges(theirs, key)
                is_kept = is_used and self.clash(where, *shown) is not MISSING
                found[key] = keeper.items[key] if is_kept else MISSING
            else:
                found[key] = self.value(where, old, my, their)
        kept = {key for key, item in found.items() if item is not MISSING}
        order = _filled(self.order(part, base, mine, theirs), kept, theirs.items, mine.items)
        return _MergedPart({key: found[key] for key in order}, base, mine, theirs)

    def order(self, part: Part, base: _Side, mine: _Side, theirs: _Side) -> list[str]:
        """Of those that all three have. Two of them swap if either person swapped them."""
        shared = base.items.keys() & mine.items.keys() & theirs.items.keys()
        old, my, their = ([k for k in s.items if k in shared] for s in (base, mine, theirs))
        if old in (my, their):
            return their if my == old else my
        ranks = [{key: rank for rank, key in enumerate(keys)} for keys in (old, my, their)]

        def follows(key: str, other: str) -> bool:
            before, *now = (rank[key] > rank[other] for rank in ranks)
            return all(now) if before else any(now)

        earlier = {key: sum(follows(key, other) for other in shared) for key in shared}
        if len(set(earlier.values())) == len(shared):
            return sorted(shared, key=earlier.__getitem__)
        shown = [[str(theirs.items[key].name) for key in keys] for keys in (my, their)]
        return my if self.clash((_ORDERS[part],), *shown) is shown[0] else their

    def value(self, where: Where, base: Any, mine: Any, theirs: Any) -> Any:
        if mine in (base, theirs):
            return theirs
        if theirs == base:
            return mine
        if type(base) is type(mine) is type(theirs):
            if isinstance(base, dict):
                return self.entries(where, base, mine, theirs)
            if _is_mergeable(base, mine, theirs):
                try:
                    return validate(type(base), self.fields(where, base, mine, theirs))
                except Invalid:
                    pass  # Each change is sound, but not the two together.
        return self.clash(where, mine, theirs)

    def fields(
        self, where: Where, *models: BaseModel, skipped: Collection[str] = ()
    ) -> dict[str, Any]:
        return {
            name: self.value(
                (*where, Message(info.title or name)), *(getattr(m, name) for m in models)
            )
            for name, info in type(models[0]).model_fields.items()
            if name not in skipped
        }

    def entries(self, where: Where, *sides: dict[str, Any]) -> dict[str, Any]:
        _base, mine, theirs = sides
        found = {
            key: self.value(
                (*where, Message("%(name)s", name=key)), *(s.get(key, MISSING) for s in sides)
            )
            for key in dict.fromkeys([*theirs, *mine])
        }
        return {key: value for key, value in found.items() if value is not MISSING}

    def clash(self, where: Where, mine: Any, theirs: Any) -> Any:
        self.clashes.append(clash := Clash(where, mine, theirs))
        return theirs if self.choices.get(clash.key) == "theirs" else mine


def _sides(
    base: Document, mine: Version, theirs: Version, part: Part, is_graph: bool
) -> list[_Side]:
    """A key is the name in the common revision, or for what is new, one that has a slash."""
    sides = []
    added: dict[str, Any] = {}
    for version in (Version(base), mine, theirs):
        document = version.document
        keys = {now: first for first, now in followed(base, part, version.renames).items()}
        items = {}
        for item in getattr(document, part):
            is_step = isinstance(item, Step)
            bare = item.model_copy(update={"after": [], "position": None}) if is_step else item
            if item.name not in keys:
                # What both have added is one thing only if it is the same.
                is_same = added.setdefault(item.name, bare) == bare
                keys[item.name] = f"/{item.name}" if is_same else f"//{item.name}"
            items[keys[item.name]] = bare
        edges, positions = {}, {}
        for step in document.steps if part == "steps" else ():
            # A list's order counts as edges once either person has made the workflow a graph.
            after = document.graph[step.name] if is_graph else step.after
            edges[keys[step.name]] = [keys[before] for before in after]
            positions[keys[step.name]] = step.position
        sides.append(_Side(items, edges, positions))
    return sides


def _is_mergeable(base: Any, mine: Any, theirs: Any) -> bool:
    """Whether their fields can be merged one by one."""
    if not isinstance(base, BaseModel) or isinstance(base, Remembered | PortData):
        return False
    if isinstance(base, Calling) and mine.callee != theirs.callee:
        # A pin or a binding was meant for the callee that its author saw.
        own = type(base).model_fields.keys() - Step.model_fields.keys()
        old, *sides = ([getattr(step, name) for name in own] for step in (base, mine, theirs))
        return old in sides
    return True


def _filled(order: list[str], wanted: set[str], *sides: Collection[str]) -> list[str]:
    """Add the other wanted keys, each after all that comes before it on its own side."""
    order = list(order)
    for side in sides:
        place = 0
        for key in side:
            if key in order:
                place = max(place, order.index(key) + 1)
            elif key in wanted:
                while place < len(order) and order[place] not in side:
                    place += 1
                order.insert(place, key)
                place += 1
    return order


def _with_edges(side: _Side, key: str) -> Any:
    item = side.items.get(key, MISSING)
    if not isinstance(item, Step):
        return item
    edges = sorted(side.edges_at(key))
    return Connected(item, [f"{side.items[a].name} → {side.items[b].name}" for a, b in edges])


def _label(part: Part, name: str) -> Message:
    if part == "steps":
        return Message("Step “%(name)s”", name=name)
    if part == "tests":
        return Message("Test “%(name)s”", name=name)
    return Message("Port “%(name)s”", name=name)


def _in_mine(invalid: Invalid, places: Mapping[FieldPath, FieldPath]) -> Invalid:
    def moved(path: FieldPath) -> Iterable[str | int]:
        if len(path) < 2 or path[0] not in PARTS:
            return path
        return (*places[path[:2]], *path[2:]) if path[:2] in places else ()

    return Invalid((tuple(moved(path)), message) for path, message in invalid.errors)

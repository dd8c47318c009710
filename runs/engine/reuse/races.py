"""Two branches of a run must not share an item, where the result would depend on which is first."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent, Item
from runs.engine.reuse.work import Place
from workflows.definition.order import race
from workflows.definition.wildcards import Wildcard

_READ = "read"


class Races:
    """Catches those that the steps' text did not show before the run."""

    def __init__(self) -> None:
        self._uses: dict[Item, dict[tuple[tuple[str, ...], str], Place]] = defaultdict(dict)
        self._folders: dict[tuple[Wildcard, tuple[str, ...]], Place] = {}

    def add_folders(self, place: Place, wildcards: Collection[str]) -> None:
        for wildcard in map(Wildcard, wildcards):
            self._folders[wildcard, place.names] = place
            known = (item for item in self._uses if item.kind == "document")
            self.add(place, [item for item in known if wildcard.matches(item.name)], {})

    def add(self, place: Place, reads: Collection[Item], writes: Mapping[Item, Intent]) -> None:
        names = place.names
        uses = [(item, _READ) for item in reads] + [(item, w.how) for item, w in writes.items()]
        for item in (item for item in writes if item.kind == "document"):
            for (wildcard, _), other in self._folders.items():
                if place.is_unordered_with(other) and wildcard.matches(item.name):
                    raise Problem.of(race(item.name, other.path))
        for item, how in uses:
            for (_, other_how), other in self._uses[item].items():
                can_share = how == other_how and how in (_READ, How.APPENDED)
                if not can_share and place.is_unordered_with(other):
                    raise Problem.of(race(item.name, other.path))
        for item, how in uses:
            self._uses[item][names, how] = place

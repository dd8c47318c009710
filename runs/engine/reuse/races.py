"""Two branches of a run must not share an item, where the result would depend on which is first."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent, Item
from runs.engine.reuse.work import Place
from workflows.definition.order import race

_READ = "read"


class Races:
    """Catches those that the steps' text did not show before the run."""

    def __init__(self) -> None:
        self._uses: dict[Item, dict[tuple[tuple[str, ...], str], Place]] = defaultdict(dict)

    def add(self, place: Place, reads: Collection[Item], writes: Mapping[Item, Intent]) -> None:
        names = place.names
        uses = [(item, _READ) for item in reads] + [(item, w.how) for item, w in writes.items()]
        for item, how in uses:
            for (_, other_how), other in self._uses[item].items():
                can_share = how == other_how and how in (_READ, How.APPENDED)
                if not can_share and place.is_unordered_with(other):
                    raise Problem.of(race(item.name, other.path))
        for item, how in uses:
            self._uses[item][names, how] = place

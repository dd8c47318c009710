"""The destinations that several calls feed, each published once all of them have succeeded."""

from macroportal.messages import Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.ledger.entries import Ledger
from macroportal.warehouse.ledger.waiting import WaitingArea
from macroportal.warehouse.tables.publishing import Delivery, Mode, publish
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.fan_out.plan import Plan, PlannedDestination

# The ledger's unit for a published destination starts so, and ends in its name.
PUBLISHED = "published:"


class SharedDestinations:
    def __init__(
        self,
        ledger: Ledger,
        path: str,
        area: WaitingArea,
        plan: Plan,
        feeds: dict[str, PlannedDestination],
    ) -> None:
        self._ledger = ledger
        self._path = path
        self._area = area
        self._plan = plan
        self._feeds = feeds
        self.names = frozenset(name for name, feed in feeds.items() if len(feed.calls) > 1)
        self.problems: list[Problem] = []
        self._refused: list[str] = []
        published = set(ledger.units(area.session, path, PUBLISHED))
        # Destinations that the same calls feed appear together, in one transaction.
        self._unpublished: dict[frozenset[int], list[str]] = {}
        for name, feed in feeds.items():
            if name in self.names and name not in published:
                self._unpublished.setdefault(frozenset(feed.calls), []).append(name)

    @property
    def may_appear_early(self) -> bool:
        return any(len(calls) < len(self._plan.driver.rows) for calls in self._unpublished)

    def held(self) -> list[str]:
        return [*(name for names in self._unpublished.values() for name in names), *self._refused]

    def waiting(self, finished: set[int]) -> list[str]:
        """Those for which results are waiting."""
        return [n for calls, names in self._unpublished.items() if calls & finished for n in names]

    def publish_ready(self, finished: set[int]) -> None:
        """One that cannot be published is noted in `problems`, and holds up no other."""
        for calls in [calls for calls in self._unpublished if calls <= finished]:
            names = self._unpublished.pop(calls)
            try:
                self._publish(names)
            except Disconnected:
                raise
            except Problem as problem:
                self.problems.append(problem)
                self._refused += names

    def _publish(self, names: list[str]) -> None:
        session, ledger = self._area.session, self._ledger

        def work() -> None:
            deliveries = [self._delivery(name) for name in names]
            publish(Workspace.of_project(session), deliveries)
            self._area.drop([row_set for delivery in deliveries for row_set in delivery.row_sets])
            marks = (ledger.entry(self._path, PUBLISHED + name, None) for name in names)
            session.execute(*marks, ledger.wrote(self._path, names))

        session.atomically(work)

    def _delivery(self, name: str) -> Delivery:
        feed = self._feeds[name]
        tagged = feed.calls if feed.mode is Mode.REPLACE_MATCHING else []
        tags = [self._plan.call(index).destinations()[name].tags for index in tagged]
        return Delivery(name, feed.mode, self._area.row_sets(name), tags)

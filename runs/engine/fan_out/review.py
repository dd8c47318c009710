"""The jobs of a fan-out, and which of them its earlier work leaves to do."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import ALL_ROWS, How, Intent, Item
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.publishing import Delivery
from macroportal.warehouse.tables.row_sets import RowSet
from runs.engine.fan_out.plan import Plan
from runs.engine.reuse.jobs import dimensions_in, may_mean_now
from runs.engine.reuse.tracker import Tracker
from runs.engine.reuse.work import CALL, DESTINATIONS, UNRECEIVED, Job, Reason, Work
from workflows.definition.scopes import Scope

EXPIRED = Reason(Message("Its result, which waited for the other calls, is no longer kept."))


class Review:
    def __init__(
        self, tracker: Tracker, common: Job, plan: Plan, caller: Scope, stop: StopSignal
    ) -> None:
        self.tracker, self.plan, self._caller = tracker, plan, caller
        self.destinations = destinations = plan.destinations(caller, stop)
        # The driver's columns hide variables of their names.
        columns = {column.name for column in plan.driver.columns}
        values = {name: value for name, value in common.values.items() if name not in columns}
        is_volatile = common.is_volatile or may_mean_now(plan.bound_cells)
        self._common = replace(common, values=values, patterns=(), is_volatile=is_volatile)
        self.shared = frozenset(name for name, d in destinations.items() if len(d.calls) != 1)
        # Destinations that the same calls share appear together, in one transaction.
        self.groups: dict[tuple[int, ...], list[str]] = {}
        names: list[list[str]] = [[] for _ in plan.driver.rows]
        for name, destination in destinations.items():
            if name in self.shared:
                self.groups.setdefault(tuple(destination.calls), []).append(name)
            for index in destination.calls:
                names[index].append(name)
        self.sources: list[list[str]] = []
        self.calls: list[Job] = []
        for index, first in enumerate(plan.alike):
            is_new, unit = first == index, CALL + plan.driver.keys[index]
            self.sources.append(self._sources(index) if is_new else self.sources[first])
            job = self._call_job(index, names[index]) if is_new else self.calls[first]
            self.calls.append(replace(job, unit=unit))

    def reasons(self) -> dict[int, Reason]:
        """By driver row, for the calls that are not surely up to date."""
        tracker = self.tracker
        found = {
            i: reason for i, job in enumerate(self.calls) if (reason := tracker.reason_to_do(job))
        }
        works = {i: old for i, job in enumerate(self.calls) if (old := tracker.earlier(job))}
        expired = {
            index
            for index, work in works.items()
            for tables in work.result["waiting"].values()
            if not tracker.past.kept_tables.issuperset(tables)
        }
        while needed := {
            index
            for calls in (self.groups if expired else ())
            if found.keys() & calls or tracker.reason_to_do(self.destinations_job(calls, works))
            for index in expired.intersection(calls)
        }:
            found |= dict.fromkeys(needed, EXPIRED)
            expired -= needed
        return dict(sorted(found.items()))

    def with_same_rows(self, reasons: Mapping[int, Reason], sums: Mapping[int, str]) -> set[int]:
        """The calls that are up to date after all."""
        works = self.tracker.past.work
        return {
            index
            for index, reason in reasons.items()
            if reason.unless_same_rows and works[self.calls[index].key].slices == sums.get(index)
        }

    def destinations_job(self, calls: tuple[int, ...], works: Mapping[int, Work]) -> Job:
        names = self.groups[calls]
        writes = {Item.table(name): self._intent(name) for name in names}
        seeds = [works[index].seed for index in calls]
        unit = DESTINATIONS + digest(repr(sorted(names)))
        return Job(self._common.place, unit, digest(repr([writes, seeds])), writes=writes)

    def unreceived_job(self) -> Job | None:
        """Counting the rows that no call receives, where the calls take slices."""
        filters = (binding.filter for binding in self.plan.step.inputs.values() if binding.filter)
        if not self.calls or not any(text.variables & self.plan.varying for text in filters):
            return None
        return replace(
            self._common,
            unit=UNRECEIVED,
            definition=digest(repr([self._common.definition, sorted(self.plan.driver.keys)])),
            reads=frozenset[Item]().union(*(job.reads for job in self.calls)),
        )

    def delivery(self, name: str, row_sets: Sequence[RowSet] = ()) -> Delivery:
        destination = self.destinations[name]
        return Delivery(name, destination.mode, row_sets, destination.tags)

    def _intent(self, name: str) -> Intent:
        has_calls = self.destinations[name].calls
        return self.delivery(name).intent if has_calls else Intent(How.MERGED, (ALL_ROWS,))

    def _sources(self, index: int) -> list[str]:
        call, found = self.plan.call(index), []
        for port in self.plan.step.inputs:
            # The same fault fails the call, which reports it.
            with suppress(Problem):
                found += [table] if (table := call.source(port)) else []
        return found

    def _call_job(self, index: int, names: list[str]) -> Job:
        common, call = self._common, self.plan.call(index)
        exports = dict.fromkeys(
            map(Item.document, self.plan.exports(call, self._caller)), Intent(How.REPLACED)
        )
        return replace(
            common,
            # A result that waited cannot stand in for one that goes straight to its destination.
            definition=f"{common.definition} {[name in self.shared for name in names]}",
            reads=common.reads.union(
                map(Item.table, self.sources[index]), dimensions_in(call.inputs)
            ),
            writes={Item.table(n): self._intent(n) for n in names if n not in self.shared}
            | exports,
        )

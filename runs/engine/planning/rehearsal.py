"""Going through a run's jobs without doing them, to find what must be put back first."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.tables.links import reached
from runs.engine.planning.outline import Outline
from runs.engine.reuse import wording
from runs.engine.reuse.tracker import Tracker
from runs.engine.reuse.work import Job, Reason, Work

# The chains, each up to a length, of what some work read and is no longer there.
Needs: TypeAlias = list[tuple[Item, list["_Link"], int]]


class Judged(NamedTuple):
    job: Job
    # None for work that is kept.
    reason: Reason | None
    # False where only the run itself can see whether the job is up to date.
    is_sure: bool = True


@dataclass
class _Link:
    """Work in the chain of writes that gives an item its content."""

    work: Work
    needs: Needs
    # Whether it is finished, and changed in place what the run did not make.
    is_for_good: bool


class Rehearsal:
    """It adds to the tracker's decisions. Whenever it does, they need another rehearsal."""

    def __init__(
        self,
        tracker: Tracker,
        can_restore: Callable[[Item], bool],
        before_unsorted: Container[tuple[str, ...]],
    ) -> None:
        self.tracker, self._past, self._decisions = tracker, tracker.past, tracker.decisions
        self._can_restore, self._before_unsorted = can_restore, before_unsorted
        self._chains: dict[Item, list[_Link]] = defaultdict(list)
        # What first made each item differ from the last try's.
        self._causes: dict[Item | None, Message] = {}
        self.obstacles: list[tuple[Item, Message]] = []
        self.outline = Outline()
        # What the jobs to be done will write, and all that any job reads.
        self.writes: dict[Item, list[Intent]] = defaultdict(list)
        self.patterns: set[str] = set()
        self.reads: set[Item] = set()

    def cause(self, reason: Reason) -> Message:
        return self._causes.get(reason.item, reason.message)

    def can_look(self, job: Job) -> bool:
        """Whether what a job reads is in the database now, as the job will find it."""
        reads = self.tracker.expected(job)[0]
        return all(self.tracker.state(item).clean == self._past.content(item) for item in reads)

    def meet(self, judged: Judged) -> Work:
        return self.meet_together({0: judged})[0]

    def meet_together(self, jobs: Mapping[int, Judged]) -> dict[int, Work]:
        """Go past jobs that all read before any of them writes."""
        works, needs = {}, {}
        for index, (job, reason, is_sure) in jobs.items():
            self._check_order(job)
            if reason:
                works[index] = self._begin(
                    job, reason, is_sure=is_sure and not reason.unless_same_rows
                )
            else:
                works[index] = self._past.work[job.key]
                self.outline.keep(job)
            needs[index] = self._needs(works[index])
        for index, (job, reason, _) in jobs.items():
            self._link(job, works[index], needs[index], is_kept=reason is None)
        return works

    def settle(self) -> None:
        """The run must end with each item as a clean run leaves it."""
        for item in self.tracker.unsettled():
            written = self._past.written.get(item)
            if not (written and written.is_disturbed):
                self._need(item, wording.ABANDONED, None)
            elif self.tracker.state(item).writer:
                self._need(item, wording.changed(item), None)
            else:
                # Putting it back would only lose what somebody else wrote.
                self._obstruct(item, wording.changed(item), None)

    def _check_order(self, job: Job) -> None:
        """Appends may come in any order, unless a later step takes rows unsorted. Only a plan looks
        at this, since the run itself may take its branches in another order."""
        old = self.tracker.earlier(job)
        if old and job.place.names in self._before_unsorted:
            for item, write in old.writes.items():
                state = self.tracker.state(item)
                if write.how is How.APPENDED and state.is_made and write.before != state.clean:
                    self._decisions.out_of_order[job.key] = item

    def _begin(self, job: Job, reason: Reason, *, is_sure: bool) -> Work:
        tracker, old, cause = self.tracker, self.tracker.earlier(job), self.cause(reason)
        reads, intents = tracker.expected(job)
        for item in sorted(tracker.misplaced(job.key, reads, intents)):
            self._need(item, cause, job)
        self._clear_the_way(intents)
        # It may turn out to be up to date, yet later jobs count on its results being there.
        if old and (not is_sure or reason.item in self._causes):
            for item, write in old.writes.items():
                if write.how.is_anew and tracker.state(item).actual != write.content:
                    self._decisions.redo.setdefault(job.key, wording.gone(item))
        is_new = old is None or old.is_volatile or job.is_volatile or not is_sure
        known = old.reads if old and old.definition == job.definition else reads
        contents = {item: tracker.state(item).clean for item in known}
        work = tracker.begin_work(job, contents, intents, is_volatile=is_new)
        if old and work.seed == old.seed:
            work = replace(work, writes=old.writes)
        else:
            self._causes |= dict.fromkeys(intents, cause)
        for item, intent in intents.items():
            self.writes[item].append(intent)
        self.patterns.update(job.patterns)
        self.reads |= reads - intents.keys()
        self.outline.do(
            job, cause if old else None, is_sure=is_sure or job.key in self._decisions.redo
        )
        return replace(work, result=old.result if old else {})

    def _need(self, item: Item, cause: Message, job: Job | None) -> None:
        """Decide how to have an item as a clean run would have it here."""
        state, is_overwritten = self.tracker.state(item), self._past.is_overwritten(item)
        decisions, links = self._decisions, self._links_to_redo(item)
        must_restore = is_overwritten and not state.is_made and item not in decisions.restore
        repeats = decisions.keep_finished and any(link.is_for_good for _, link in links)
        if not repeats and (not must_restore or self._can_restore(item)):
            if must_restore:
                self._restore(item)
            for needed, link in links:
                decisions.redo.setdefault(link.work.key, wording.gone(needed))
        # It counts only in the last rehearsal, when there is nothing more to decide.
        self._obstruct(item, cause, job)

    def _obstruct(self, item: Item, cause: Message, job: Job | None) -> None:
        state, written = self.tracker.state(item), self._past.written.get(item)
        rows = [*state.ahead.values(), *(written.own if written else ())]
        cause = wording.changed(item) if written and written.is_disturbed else cause
        writer = rows[0].step if rows else state.writer.path if state.writer else ""
        if job and any(row.key == job.key for row in rows):
            message = wording.cannot_repeat(job.place.path, item, cause)
        elif job:
            message = wording.cannot_go_back(job.place.path, writer, item, cause)
        else:
            message = wording.cannot_undo(writer, item, cause)
        self.obstacles.append((item, message))
        state.actual = state.clean

    def _links_to_redo(self, item: Item) -> list[tuple[Item, _Link]]:
        """Those of an item's chain, and those that must be done again before them."""
        waiting: Needs = [(item, self._chains[item], len(self._chains[item]))]
        found, gone_to = [], dict[int, int]()
        while waiting:
            item, chain, length = waiting.pop()
            for link in chain[gone_to.get(id(chain), 0) : length]:
                found.append((item, link))
                waiting += link.needs
            gone_to[id(chain)] = max(length, gone_to.get(id(chain), 0))
        return found

    def _clear_the_way(self, intents: Mapping[Item, Intent]) -> None:
        """What a later step put on a table would keep it from being dropped, or from changing."""
        for item in (item for item, intent in intents.items() if intent.how.is_anew):
            for other in self._in_the_way_of(item):
                if not self.tracker.state(other).is_made:
                    self._restore(other)

    def _restore(self, item: Item) -> None:
        self._decisions.restore |= reached([item], self._in_the_way_of)

    def _in_the_way_of(self, table: Item) -> list[Item]:
        return [o for o in self._past.dependents_of(table) if self._goes_back_with(o, table)]

    def _goes_back_with(self, dependent: Item, table: Item) -> bool:
        """Rows are not put back for this alone, where both were there before the first try."""
        past = self._past
        bases = (past.written[item].base for item in (dependent, table) if item in past.written)
        is_in_the_way = dependent.name in past.views or ABSENT in bases
        return is_in_the_way and past.is_overwritten(dependent) and self._can_restore(dependent)

    def _needs(self, work: Work) -> Needs:
        states = ((item, self.tracker.state(item)) for item in work.reads)
        return [
            (item, self._chains[item], len(self._chains[item]))
            for item, state in states
            if state.is_made and state.clean != self._past.content(item)
        ]

    def _link(self, job: Job, work: Work, needs: Needs, *, is_kept: bool) -> None:
        in_place = (
            i for i, write in work.writes.items() if write.how in (How.APPENDED, How.CHANGED)
        )
        link = _Link(
            work, needs, is_kept and any(not self.tracker.state(i).is_made for i in in_place)
        )
        self.reads.update(item for item in work.reads if item not in work.writes)
        self.tracker.passed(job, work, is_kept=is_kept)
        for item, write in work.writes.items():
            if write.how.is_anew:
                self._chains[item] = []
            self._chains[item].append(link)

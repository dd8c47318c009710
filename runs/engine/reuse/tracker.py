"""Follows a run through its jobs, and says which of them need doing.

It holds, for each item, the content that a clean run would have at this point. Finished work is
kept where it read just that. A job may be done only where what it uses is really there.
"""

import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from uuid import uuid4

from django.conf import settings

from macroportal.messages import Message, Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.connection.stopping import Interrupted
from macroportal.warehouse.ledger import unlocked
from macroportal.warehouse.ledger.entries import Ledger
from macroportal.warehouse.ledger.versions import ABSENT, Version
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.scripts import restarts_sequence
from macroportal.warehouse.tables.catalog import under_views
from runs.engine.reuse import wording
from runs.engine.reuse.folders import Folders
from runs.engine.reuse.past import Past
from runs.engine.reuse.program import PROGRAM
from runs.engine.reuse.races import Races
from runs.engine.reuse.states import ItemState
from runs.engine.reuse.work import (
    PRESENT,
    Job,
    Key,
    Place,
    Reason,
    Sources,
    Work,
    step_source,
    zone_source,
)


class Replan(Interrupted):
    """The run must be planned again, and go through its steps once more. Finished work is kept."""


@dataclass
class Decisions:
    """What planning has settled for one pass through the run."""

    keep_finished: bool = False
    # Work to do again whatever its record says, since its result is needed and is not there.
    redo: dict[Key, Message] = field(default_factory=dict)
    # Appends that now come at another place among their table's rows, where that may show.
    out_of_order: dict[Key, Item] = field(default_factory=dict)
    # Items to put back as they were before the first try.
    restore: set[Item] = field(default_factory=set)
    # Steps whose condition does not hold, so that they need nothing else.
    skipped: set[Key] = field(default_factory=set)
    # With `keep_finished`: items to use as they are.
    as_they_are: set[Item] = field(default_factory=set)
    # Items that a later run of the same workflow has written, each with the refusal to touch it.
    superseded: dict[Item, Message] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """Of those that one rehearsal hands to the next."""
        return len(self.redo) + len(self.out_of_order) + len(self.restore)


class Basis(NamedTuple):
    """What a job read, and all that it rests on."""

    read: frozenset[str] = frozenset()
    sources: Sources = frozenset()


class Tracker:
    def __init__(
        self,
        ledger: Ledger,
        past: Past,
        decisions: Decisions,
        learned: dict[Key, set[Item]],
        documents: Documents,
    ) -> None:
        self.ledger, self.past, self.decisions = ledger, past, decisions
        # What jobs turned out to need, in earlier passes of this run.
        self.learned = learned
        self.states: dict[Item, ItemState] = {}
        # With `keep_finished`: the out-of-date steps that were kept, and why they are so.
        self.kept_anyway: dict[str, Message] = {}
        # Those of them that were edited, as they are called among the sources.
        self.kept_though_edited: set[str] = set()
        self._variable_sources: dict[str, Sources] = {}
        # By item: what kept a step from writing it.
        self._left_by: dict[Item, Sources] = {}
        self._read_otherwise: dict[Item, int] = {}
        self._has_restarted_sequence = False
        self._races = Races()
        self._folders = Folders(documents, past, self.states, self.state)
        self._lock = threading.RLock()

    def state(self, item: Item, seen: int | None = None) -> ItemState:
        if item not in self.states:
            actual = seen if seen is not None and self.past.is_empty else self.past.content(item)
            state = ItemState(actual, actual)
            if written := self.past.written.get(item):
                state.clean = written.base
                if item in self.decisions.restore:
                    state.actual = written.base
                else:
                    state.ahead = {(row.key, row.write.content): row for row in written.own}
            self.states.setdefault(item, state)
        return self.states[item]

    def earlier(self, job: Job) -> Work | None:
        return self.past.work.get(job.key)

    def is_own(self, work: Work) -> bool:
        return work.lineage == self.ledger.lineage.hex

    def reason_to_do(self, job: Job) -> Reason | None:
        """None where its earlier work is to be kept."""
        old = self.earlier(job)
        if old is None:
            return Reason(wording.NOT_DONE)
        with self._lock:
            reason, forced = self._outdated(job, old), self.decisions.redo.get(job.key)
            missing = next((item for item in old.writes if self._lacks(item, old)), None)
        if forced or missing:
            other = forced or wording.repeated(missing, is_own=self.is_own(old))
            return reason._replace(unless_same_rows=False) if reason else Reason(other, missing)
        if reason and self.decisions.keep_finished and self.is_own(old):
            self.kept_anyway.setdefault(job.place.path, reason.message)
            if old.definition != job.definition:
                self.kept_though_edited.add(step_source(job.place.names))
            return None
        return reason

    def _outdated(self, job: Job, old: Work) -> Reason | None:
        if old.is_volatile and not self.is_own(old):
            return Reason(wording.VOLATILE)
        # A step that fails still uses up numbers, so a clean run's are only had by starting again.
        restarts = restarts_sequence(job.script)
        self._has_restarted_sequence |= restarts and old.uses_sequence
        if old.uses_sequence and self._has_restarted_sequence and old.run != self.ledger.run.hex:
            return Reason(wording.VOLATILE)
        if old.definition != job.definition:
            return Reason(wording.EDITED)
        if old.program != PROGRAM:
            return Reason(wording.UPGRADED)
        if old.time_zone != settings.TIME_ZONE:
            return Reason(wording.OTHER_ZONE)
        if not self.is_own(old) and (table := self._reached_by_cascade(job, old)):
            return Reason(wording.changed(table), table)
        for name in sorted({*old.values, *job.values}):
            if old.values.get(name) != job.values.get(name):
                return Reason(wording.variable_changed(name))
        for item, write in old.writes.items():
            state = self.state(item)
            if write.how.is_merge and write.before != state.clean and not state.already_has(write):
                return Reason(wording.changed(item), item)
        if table := self.decisions.out_of_order.get(job.key):
            return Reason(wording.changed(table), table)
        if document := self._folders.changed(old):
            return Reason(wording.changed(document), document)
        changed = [
            item
            for item, content in (*old.reads.items(), *old.may_have_read.items())
            if not _fits(content, self.state(item).clean)
        ]
        if not changed:
            return None
        # A call reaches tables only through its inputs.
        item = min(changed, key=lambda item: item.kind == "table")
        by_rows = old.slices is not None and item.kind == "table"
        return Reason(wording.changed(item), item, by_rows)

    def _reached_by_cascade(self, job: Job, old: Work) -> Item | None:
        """A script's CASCADE would also reach what has been put on its results since."""
        if "cascade" not in job.script.lower():
            return None
        on_them = (other for item in old.writes for other in self.past.dependents_of(item))
        return next((other for other in on_them if other not in old.writes), None)

    def _lacks(self, item: Item, old: Work) -> bool:
        """Whether a write in place is surely not in the item."""
        write, state = old.writes[item], self.state(item)
        if write.how.is_anew or write.content == ABSENT or state.already_has(write):
            return False
        if self.is_own(old):
            return state.is_in_place and not state.ahead
        return state.is_in_place or not state.is_made

    def expected(self, job: Job) -> tuple[set[Item], dict[Item, Intent]]:
        """What a job would read and write, by its last record and its text."""
        reads, writes, old = set(job.reads), dict(job.writes), self.earlier(job)
        for item in self.begins_anew(job):
            reads.discard(item)
            writes[item] = Intent(How.REPLACED)
        if job.script or unlocked.traits(job.texts, self.past.functions).functions:
            reads |= self._named_in_blocks(job)
        if old and old.definition == job.definition and old.values == job.values:
            done = {
                i: Intent(w.how, w.tags, w.content != ABSENT or w.how.is_anew)
                for i, w in old.writes.items()
            }
            if job.script and done:
                reads, writes = set(), {}
            reads, writes = reads | old.reads.keys(), writes | done
        reads |= self._folders.expected(job) - writes.keys()
        # A view that the run makes several times reads other tables here than it does now.
        views = {
            name: view
            for name, view in self.past.views.items()
            if self.state(Item.table(name)).clean == self.past.content(Item.table(name))
        }
        tables = under_views((item.name for item in reads if item.kind == "table"), views)
        return reads | set(map(Item.table, tables)) | self.learned.get(job.key, set()), writes

    def begins_anew(self, job: Job) -> set[Item]:
        """The tables that a job empties, unless the run may have given them their columns."""
        return {i for i in job.emptied if i not in self.states or not self.states[i].writer}

    def _named_in_blocks(self, job: Job) -> set[Item]:
        """The text of a function or a DO block may name what the job's own SQL does not."""
        found = unlocked.traits(job.texts, self.past.functions)
        if not (found.functions or "do" in found.words):
            return set()
        named = (item for item in self.past.written if item.name.lower() in found.words)
        return {*found.functions, *named} - job.writes.keys()

    def misplaced(
        self, key: Key, reads: Collection[Item], writes: Mapping[Item, Intent]
    ) -> set[Item]:
        with self._lock:
            found = {item for item in reads if not self.state(item).is_in_place}
            found |= {
                item for item, intent in writes.items() if not self.state(item).takes(intent, key)
            }
        return found - self.decisions.as_they_are

    def require(self, job: Job, *, reads: bool = True, writes: bool = True) -> None:
        """Before doing a job: what it is expected to use must be there."""
        if not self.past.is_empty and job.key not in self.decisions.skipped:
            read, written = self.expected(job)
            self._require(job, read if reads else (), written if writes else {})

    def _require(self, job: Job, reads: Collection[Item], writes: Mapping[Item, Intent]) -> None:
        for item in writes.keys() & self.decisions.superseded.keys():
            raise Problem.of(self.decisions.superseded[item])
        if missing := self.misplaced(job.key, reads, writes):
            self.learned.setdefault(job.key, set()).update(missing)
            raise Replan

    def check(
        self,
        job: Job,
        seen: Mapping[Item, Version],
        reads: Collection[Item],
        writes: Mapping[Item, Intent],
        shared: Collection[Item] = (),
    ) -> None:
        """Before a job commits: it must have used what the run left, and lose nobody's write.

        It only changes the `shared` items in place, as other runs may do meanwhile.
        """
        with self._lock:
            self._races.add(job.place, reads, writes)
            for item in sorted({*reads, *writes}):
                state, version = self.state(item, seen[item].content), seen[item]
                if version.content == state.actual:
                    continue
                if item in reads and state.is_used and (state.is_made or item not in shared):
                    raise Problem.of(wording.written_meanwhile(item))
                if (
                    item in writes
                    and self.guards(item, writes[item])
                    and version.lineage != self.ledger.lineage
                ):
                    raise Problem.of(wording.written_meanwhile(item))
                if item in reads or not state.is_used:
                    state.follow(version.content)
            self._require(job, reads, writes)

    def check_folders(self, job: Job, wildcards: Collection[str]) -> None:
        """Before a job commits: it must have found there what a clean run would find."""
        if wildcards:
            with self._lock:
                self._races.add_folders(job.place, wildcards)
                self._require(job, self._folders.documents(wildcards), {})

    def guards(self, item: Item, intent: Intent) -> bool:
        """Whether this write, after somebody else's, would lose theirs or mix it with the run's."""
        state = self.states.get(item)
        return state is not None and (state.is_read if intent.how.is_anew else state.is_made)

    def begin_work(
        self,
        job: Job,
        reads: Mapping[Item, int],
        writes: Mapping[Item, Intent],
        *,
        may_have_read: Mapping[Item, int] = {},
        slices: str | None = None,
        is_volatile: bool = False,
    ) -> Work:
        """The record for a job. Done again on the same inputs, it gives the same contents."""
        old = self.earlier(job)
        with self._lock:
            reason = old and self._outdated(job, old)
            befores = {
                i: self.state(i).clean for i, intent in writes.items() if intent.how.is_merge
            }
            merges_again = any(not self.state(item).is_in_place for item in befores)
            appended_to = {
                i: self.state(i).clean for i, intent in writes.items() if intent.how is How.APPENDED
            }
        # An emptied table keeps its columns and triggers, which may have changed.
        may_differ = is_volatile or merges_again or self.begins_anew(job)
        is_same = old is not None and not (old.is_volatile or may_differ)
        if old and reason:
            is_same &= reason.unless_same_rows and old.slices == slices
        elif old:
            is_same &= all(old.reads.get(item) == content for item, content in reads.items())
            # As when its table has lost a trigger.
            is_same &= all(item in reads for item in old.reads if item.kind == "function")
            is_same &= all(
                i in old.writes and old.writes[i].before == c for i, c in befores.items()
            )
        work = Work(
            id=uuid4().hex,
            job=job.place.key,
            unit=job.unit,
            path=job.place.path,
            run=self.ledger.run.hex,
            lineage=self.ledger.lineage.hex,
            definition=job.definition,
            values=job.values,
            seed=old.seed if old and is_same else uuid4().hex,
            reads=reads,
            may_have_read=may_have_read,
            slices=slices,
            is_volatile=is_volatile,
            time_zone=settings.TIME_ZONE,
            program=PROGRAM,
        )
        written = {}
        for item, intent in writes.items():
            if intent.how is How.UPSERTED:
                # Which keys it replaces is not known, only that the same inputs give the same.
                given = sorted(job.values.items()), sorted(reads.items())
                inputs = repr([job.definition, work.time_zone, work.program, *given])
                intent = intent._replace(tags=(work.id if is_volatile else digest(inputs),))
            written[item] = work.written(item, intent, (befores | appended_to).get(item, ABSENT))
        return replace(work, writes=written)

    def replaced_id(self, job: Job) -> str | None:
        """Of the lineage's own record that a new one takes the place of."""
        old = self.earlier(job)
        return old.id if old and self.is_own(old) else None

    def has_read(self, job: Job, reads: Mapping[Item, int]) -> None:
        """For what a fan-out has read outside a transaction of its own step."""
        self.check(
            job, {item: Version(content=content) for item, content in reads.items()}, reads, {}
        )
        for item in reads:
            self.states[item].is_used = self.states[item].is_read = True

    def passed(
        self, job: Job, work: Work, *, is_kept: bool, after: Collection[Basis] = ()
    ) -> Basis:
        """Go past a job that was done, or whose work is kept. It may use the results of others."""
        with self._lock:
            states = {item: self.state(item, content) for item, content in work.reads.items()}
            read = job.place.read.union(states, *(basis.read for basis in after))
            likely = {item: self.state(item) for item in map(Item, work.likely_read)}
            sources = job.place.sources.union(
                states,
                likely,
                [(zone_source(work.time_zone), "")],
                self._folders.passed(work.listed),
                *map(self.sources_of, states | likely),
                *(basis.sources for basis in after),
                self.sources_of_variables(job.values),
            )
            for item, state in states.items():
                # They differ where it changed while the job read it, or old work is kept anyway.
                if work.reads[item] == state.clean:
                    state.is_used = state.is_read = True
                else:
                    self._read_otherwise[item] = work.reads[item]
            for item, write in work.writes.items():
                state = self.state(item)
                state.write(job.key, write, is_kept=is_kept)
                state.is_used, state.writer = True, job.place
                state.read_for = read if write.how.is_anew else state.read_for | read
                state.sources = sources if write.how.is_anew else state.sources | sources
                if write.how.is_anew:
                    self._left_by.pop(item, None)
            self._variable_sources |= dict.fromkeys(work.result.get("variables", ()), sources)
        return Basis(read, sources)

    def left_alone(self, items: Iterable[Item], variables: Iterable[str], sources: Sources) -> None:
        """A step had nothing to do with these, and would have with other sources."""
        with self._lock:
            for item in items:
                self._left_by[item] = sources.union(self._left_by.get(item, ()))
            for name in variables:
                self._variable_sources[name] = sources | self.sources_of_variables([name])

    def sources_of(self, item: Item) -> Sources:
        return self.states[item].sources.union(self._left_by.get(item, ()))

    def sources_of_variables(self, names: Iterable[str]) -> Sources:
        return frozenset().union(*(self._variable_sources.get(name, ()) for name in names))

    def rest_on(self, loop: Place, variables: Collection[str], basis: Basis) -> None:
        """What a loop has written and set also rests on the test that ended it."""
        with self._lock:
            for state in self.states.values():
                if state.writer and state.writer.key.startswith(f"{loop.key}/"):
                    state.sources |= basis.sources
            for name in self._variable_sources.keys() & variables:
                self._variable_sources[name] |= basis.sources

    def content_used(self, item: Item) -> int:
        """The content that an item must have for the run's results to be up to date."""
        if item.kind == "folder":
            return self._folders.content_used(item)
        state = self.states[item]
        return state.clean if state.writer else self._read_otherwise.get(item, state.clean)

    def unsettled(self) -> list[Item]:
        """At the run's end: the items that are not as a clean run leaves them."""
        items = {*self.states, *self.past.written} - self.decisions.as_they_are
        return sorted(item for item in items if not self.state(item).is_in_place)


def _fits(recorded: int, content: int) -> bool:
    return content != ABSENT if recorded == PRESENT else content == recorded

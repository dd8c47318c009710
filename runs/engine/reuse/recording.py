"""Checking and recording a job, in the transaction that does it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from psycopg import sql

from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.connection.failures import Collision
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import unlocked, versions
from macroportal.warehouse.ledger.entries import Ledger
from macroportal.warehouse.ledger.functions import Function, functions, have_own_functions
from macroportal.warehouse.ledger.locked import Locked, locked
from macroportal.warehouse.ledger.versions import ABSENT, Version, Write, Writer
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, PROJECT_SCHEMA
from macroportal.warehouse.sql.scripts import makes_anew, may_write_functions
from macroportal.warehouse.tables import locks
from runs.engine.reuse.tracker import Tracker
from runs.engine.reuse.work import PRESENT, Job, Work


class UsedDocuments(Protocol):
    # The content of each that was read.
    reads: dict[Item, int]

    def writes(self, session: Session) -> dict[Item, Write]: ...


def commit_with(
    session: Session, ledger: Ledger, work: Work, replacing: str | None, attempt: str | None = None
) -> None:
    """Record work, and the new versions of what it wrote, with the commit."""
    versions.record(session, work.writes, Writer(ledger.lineage, ledger.run, work.path, work.key))
    enter(session, ledger, work, replacing, attempt)


def enter(
    session: Session, ledger: Ledger, work: Work, replacing: str | None, attempt: str | None = None
) -> None:
    waiting = [table for tables in work.result.get("waiting", {}).values() for table in tables]
    session.defer(
        ledger.entry(
            work.key, work.to_json(), replacing=replacing, attempt=attempt, waiting=waiting
        )
    )


def renewed(work: Work, ledger: Ledger, reads: Mapping[Item, int], is_volatile: bool) -> Work:
    """The record of a call whose own rows are the same in these new contents of its tables. A view
    among them may have come to use the clock."""
    others = {i: c for i, c in work.reads.items() if i.kind != "table"}
    return replace(
        work,
        lineage=ledger.lineage.hex,
        reads={**others, **reads},
        may_have_read={},
        is_volatile=work.is_volatile or is_volatile,
    )


@dataclass
class Recording:
    """For one job. Call `begin` at the start of each try of its transaction, and `end` last."""

    tracker: Tracker
    session: Session
    job: Job
    _since: str = ""
    _functions: dict[Item, Function] = field(default_factory=dict)
    # The tables that another run changed under an earlier try of the transaction.
    _contended: set[str] = field(default_factory=set)

    def begin(self) -> None:
        job, session = self.job, self.session
        # Waiting for other writers first spares doing the job twice.
        rewritten = {
            item.name
            for item, intent in job.writes.items()
            if item.kind == "table"
            and (item in job.reads or not intent.how.is_anew)
            and not job.script
        }
        if names := {n for n in rewritten | self._contended if len(n.encode()) <= MAX_NAME_BYTES}:
            for name in self._contended.intersection(locks.reserve(session, names)):
                table = sql.Identifier(PROJECT_SCHEMA, name)
                session.defer(sql.SQL("lock table {} in share row exclusive mode").format(table))
        self._since = versions.moment(session)
        self._functions = functions(session) if self._may_write_functions else {}

    def end(
        self,
        result: Mapping[str, Any],
        documents: UsedDocuments | None = None,
        slices: str | None = None,
    ) -> Work:
        work = replace(self.observed(documents, slices), result=result)
        commit_with(self.session, self.tracker.ledger, work, self.tracker.replaced_id(self.job))
        return work

    def observed(self, documents: UsedDocuments | None = None, slices: str | None = None) -> Work:
        """What the transaction has done, once that is known to be sound."""
        job, session = self.job, self.session
        used = locked(session)
        texts = [*job.texts, *used.views, *used.rules]
        known = functions(session) if texts or used.reads or used.rows_only else {}
        traits = unlocked.traits(texts, known, {*used.reads, *used.writes})
        read, hashed = self._hashed_uses(known, traits, documents)
        emptied = self._emptied(used, traits)
        used.reads -= emptied
        used.writes |= dict.fromkeys(emptied, Intent(How.REPLACED))
        shared = self._sort_out(used, traits)
        seen = self._versions(used, traits)
        used.reads |= self._found_missing(used, seen)
        moved = {item for item in used.reads | emptied if seen[item].is_later}
        self._refuse_lost_writes(moved & used.writes.keys())
        read |= {item: seen[item].content for item in used.reads}
        seen |= {item: Version(content=write.before) for item, write in hashed.items()}
        seen |= {item: Version(content=read[item]) for item in read.keys() - used.reads}
        intents = used.writes | {item: Intent(write.how) for item, write in hashed.items()}
        self.tracker.check(job, seen, read, intents, shared)
        has_no_trace = bool(job.script) and (not (intents or read) or traits.may_drop_unseen)
        work = self.tracker.begin_work(
            job,
            # It may have seen either side of a write that was committed meanwhile.
            read | {item: versions.new_content() for item in moved},
            used.writes,
            may_have_read=self._may_have_read(traits, {*read, *intents}),
            # The same rows give the same result, unless a trigger or the like has a say in it.
            slices=None if slices and have_own_functions(used.writes, known) else slices,
            is_volatile=job.is_volatile or traits.is_volatile or used.is_volatile or has_no_trace,
        )
        named = [i for i, content in work.may_have_read.items() if content and traits.names(i)]
        return replace(
            work,
            writes={**work.writes, **hashed},
            uses_sequence=used.uses_sequence,
            likely_read=named if traits.reads_unseen else [],
        )

    def _versions(self, used: Locked, traits: unlocked.Traits) -> dict[Item, Version]:
        """Of all that it used. A table that served only as a type is added to its reads."""
        items = {*used.reads, *used.writes}
        types = set(map(Item.table, traits.types)) - items
        seen = versions.current(self.session, items | types, since=self._since, holding=used.writes)
        used.reads |= {item for item in types if seen[item].content != ABSENT}
        return {item: seen[item] for item in items | used.reads}

    def _hashed_uses(
        self,
        known: Mapping[Item, Function],
        traits: unlocked.Traits,
        documents: UsedDocuments | None,
    ) -> tuple[dict[Item, int], dict[Item, Write]]:
        """The functions and documents that it read, and those that it wrote. They take no lock."""
        writes = self._functions_written(known)
        writes |= documents.writes(self.session) if documents else {}
        reads = {item: known[item].content for item in traits.functions - writes.keys()}
        return reads | (documents.reads if documents else {}), writes

    def _found_missing(self, used: Locked, seen: Mapping[Item, Version]) -> set[Item]:
        """The tables that a script has created, and would not have if they had been there."""
        job = self.job
        return {
            item
            for item, intent in used.writes.items()
            if job.script and intent.how is How.REPLACED and seen[item].content == ABSENT
            if not makes_anew(job.script, item.name) and item not in job.anew | job.emptied
        }

    def _refuse_lost_writes(self, items: Collection[Item]) -> None:
        """It has written these, from a content that another run has changed since."""
        if items:
            self._contended.update(item.name for item in items if item.kind == "table")
            raise Collision("Another run kept changing the same tables. Run this one again.")

    def _emptied(self, used: Locked, traits: unlocked.Traits) -> set[Item]:
        """The tables of which no row is left, or was read through a view or a function."""
        may_have_read = used.views or traits.functions or "execute" in traits.words
        return {
            item
            for item in self.tracker.begins_anew(self.job) & used.writes.keys()
            if used.writes[item].how is How.CHANGED and not (may_have_read and item in used.reads)
        }

    def _sort_out(self, used: Locked, traits: unlocked.Traits) -> set[Item]:
        """Settle which writes in place depend on what their table held. Returns the tables that
        the job reads only in order to change them."""
        job, shared = self.job, set()
        for item, intent in used.writes.items():
            is_source = item in used.reads and bool(
                job.script or item in job.reads or used.views or traits.functions
            )
            # The step's own view leaves out the words in quotes.
            is_plain = job.writes.get(item) == Intent(How.APPENDED) and not traits.functions
            only_adds = job.script and (is_plain or traits.only_inserts) and item in used.rows_only
            if only_adds and not is_source:
                intent = used.writes[item] = Intent(How.APPENDED)
            if intent.how is How.CHANGED:
                used.reads.add(item)
                shared.update([] if is_source else [item])
            elif not intent.how.is_anew and not is_source:
                # Our own look at its types and keys.
                used.reads.discard(item)
        return shared

    @property
    def _may_write_functions(self) -> bool:
        return bool(self.job.script) and any(map(may_write_functions, self.job.texts))

    def _functions_written(self, now: Mapping[Item, Function]) -> dict[Item, Write]:
        if not self._may_write_functions:
            return {}
        before = self._functions
        return {
            item: Write(
                How.REPLACED if item in now else How.DROPPED,
                now[item].content if item in now else ABSENT,
                before[item].content if item in before else ABSENT,
            )
            for item in {*before, *now}
            if item not in before or item not in now or before[item].written != now[item].written
        }

    def _may_have_read(self, traits: unlocked.Traits, used: Collection[Item]) -> dict[Item, int]:
        """A script's IF EXISTS takes no lock where it has nothing to do, and a block that fails
        gives up its locks."""
        asked = {item for item in self.job.writes if self.job.script and item not in used}
        if not (asked or traits.reads_unseen):
            return {}
        now = {
            i: v.content
            for i, v in versions.current(
                self.session, None if traits.reads_unseen else asked
            ).items()
        }
        unseen = [*now, *map(Item.table, traits.words)] if traits.reads_unseen else []
        clean = {
            item: self.tracker.state(item, now.get(item, ABSENT)).clean
            for item in (*asked, *unseen)
            if item.kind not in versions.HASHED_KINDS and item not in used
        }
        return {i: c if c == ABSENT or traits.reads_unseen else PRESENT for i, c in clean.items()}

"""What earlier tries, and earlier runs, have done and left."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import groupby
from uuid import UUID

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions, writes
from macroportal.warehouse.ledger.entries import Ledger, kept_tables
from macroportal.warehouse.ledger.functions import Function, functions
from macroportal.warehouse.ledger.versions import ABSENT, CONTENTS
from macroportal.warehouse.ledger.writes import LoggedWrite
from macroportal.warehouse.tables import catalog
from runs.engine.reuse.work import Key, Work


@dataclass
class Written:
    """An item that earlier tries have written."""

    # Its content and version as a clean run would find it.
    base: int
    version: int
    # The tries' writes that make up its content now, oldest first.
    own: list[LoggedWrite] = field(default_factory=list)
    # How the first write since the base was made.
    first: How | None = None
    # Whether somebody else has written on top of those.
    is_disturbed: bool = False

    def add_own(self, row: LoggedWrite) -> None:
        how = row.write.how
        if how is How.RESTORED:
            return self._begin_again(row.content, row.version)
        if how.is_anew:
            self.own.clear()
        self.own.append(row)
        self.first = self.first or how

    def add_other(self, how: How, added: int, content: int, version: int) -> None:
        hows = {row.write.how for row in self.own}
        only_merged = all(own.is_merge for own in hows)
        # What replaces a table may have been made from it, and then still holds the tries' work.
        if (
            not hows
            or how is How.DROPPED
            or (how.is_anew and (only_merged or hows == {How.DROPPED}))
        ):
            self._begin_again(content, version)
        elif only_merged or hows == {how} == {How.APPENDED}:
            # No kept table holds that.
            self.base, self.version = (self.base + added) % CONTENTS, 0
        else:
            self.is_disturbed = True

    def _begin_again(self, content: int, version: int) -> None:
        self.base, self.version, self.own, self.first = content, version, [], None
        self.is_disturbed = False


@dataclass
class Past:
    """With no arguments, that of a plain run's first pass: there is nothing to reuse."""

    work: dict[Key, Work] = field(default_factory=dict)
    written: dict[Item, Written] = field(default_factory=dict)
    contents: dict[Item, int] = field(default_factory=dict)
    document_content: Callable[[str], int] | None = None
    views: dict[str, catalog.View] = field(default_factory=dict)
    dependents: dict[str, list[str]] = field(default_factory=dict)
    functions: dict[Item, Function] = field(default_factory=dict)
    kept_tables: set[str] = field(default_factory=set)
    # What later runs have written, in their order.
    later: list[LoggedWrite] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return self.document_content is None

    def content(self, item: Item) -> int:
        """As it was when this was loaded."""
        if item.kind == "document" and item not in self.contents and self.document_content:
            self.contents[item] = self.document_content(item.name)
        return self.contents.get(item, ABSENT)

    def dependents_of(self, item: Item) -> list[Item]:
        names = self.dependents.get(item.name, ()) if item.kind == "table" else ()
        return list(map(Item.table, names))

    def is_overwritten(self, item: Item) -> bool:
        """Whether earlier tries have left it otherwise than a clean run would find it."""
        return item in self.written and self.written[item].base != self.content(item)

    @classmethod
    def load(
        cls,
        session: Session,
        ledger: Ledger,
        document_content: Callable[[str], int],
        later_runs: Collection[UUID],
        *,
        of_other_runs: bool,
    ) -> "Past":
        with session.transaction():
            versions.catch_up(session)
        with session.transaction():
            session.execute("set transaction isolation level repeatable read")
            records = ledger.records(session, of_other_runs=of_other_runs)
            found, known = versions.current(session), functions(session)
            past = cls(
                work={work.key: work for work in map(Work.from_json, records)},
                contents={
                    i: v.content for i, v in found.items() if i.kind not in versions.HASHED_KINDS
                }
                | {item: function.content for item, function in known.items()},
                document_content=document_content,
                views=catalog.views(session),
                dependents=catalog.dependents(session),
                functions=known,
                kept_tables=set(kept_tables(session)),
                later=writes.of_runs(session, later_runs),
            )
            log = sorted(writes.since_lineage(session, ledger.lineage), key=lambda row: row.item)
        for item, rows in groupby(log, lambda row: row.item):
            past.written[item] = _written(list(rows), ledger.lineage, past.content(item))
        return past


def _written(rows: list[LoggedWrite], lineage: UUID, now: int) -> Written:
    content = rows[0].before_content
    found = Written(content, rows[0].before_version)

    def reach(wanted: int) -> None:
        """An upload of a document is in no log."""
        if wanted != content:
            found.add_other(How.REPLACED if wanted else How.DROPPED, wanted, wanted, 0)

    for row in rows:
        reach(row.before_content)
        if row.lineage == lineage:
            found.add_own(row)
        else:
            found.add_other(row.write.how, row.write.content, row.content, row.version)
        content = row.content
    reach(now)
    return found

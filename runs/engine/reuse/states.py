"""One item, as a run goes through its jobs."""

from dataclasses import dataclass, field

from macroportal.warehouse.connection.accesses import ALL_ROWS, How, Intent
from macroportal.warehouse.ledger.versions import ABSENT, CONTENTS, Write
from macroportal.warehouse.ledger.writes import LoggedWrite
from runs.engine.reuse.work import Key, Place, Sources


@dataclass
class ItemState:
    # The content that a clean run would have at this point, and the one that is really there.
    clean: int
    actual: int
    # Writes of earlier tries that are in the actual content, and not yet in the clean one.
    ahead: dict[tuple[Key, int], LoggedWrite] = field(default_factory=dict)
    # Whether the run's jobs so far have used it, read it, made it anew and written it.
    is_used: bool = False
    is_read: bool = False
    is_made: bool = False
    writer: Place | None = None
    # Its content before the first of its writers, unless one of them made it anew.
    changed_from: int | None = None
    # What its writers read, and all that it rests on.
    read_for: frozenset[str] = frozenset()
    sources: Sources = frozenset()

    @property
    def is_in_place(self) -> bool:
        return self.clean == self.actual

    def takes(self, intent: Intent, key: Key) -> bool:
        """Whether a job may write it so, as it is. Appends can come in any order. So can merges,
        since those that should have come later are then out of date, and are done again."""
        how = intent.how
        if how.is_anew or self.is_in_place:
            return how is not How.DROPPED or self.actual != ABSENT or self.is_in_place
        rows = self.ahead.values()
        alike = all(
            row.write.how.is_merge
            if how.is_merge
            else row.write.how is How.APPENDED and row.key != key
            for row in rows
        )
        total = (self.clean + sum(row.write.content for row in rows)) % CONTENTS
        return how is not How.CHANGED and alike and total == self.actual

    def already_has(self, write: Write) -> bool:
        """Whether it is as this merge left it, so that doing that again would change nothing."""
        return write.how is How.MERGED and self.clean == write.on(write.before)

    def follow(self, content: int) -> None:
        """Take somebody else's write for part of what the run started from."""
        self.clean, self.actual = (self.clean + content - self.actual) % CONTENTS, content

    def write(self, key: Key, write: Write, *, is_kept: bool) -> None:
        logged = self.ahead.pop((key, write.content), None) if is_kept else None
        if not is_kept:
            self.actual = write.on(self.actual)
        if self.writer is None:
            self.changed_from = self.clean
        if write.how.is_anew:
            self.is_made, self.is_read, self.changed_from = True, False, None
            self.ahead = self.ahead if is_kept else {}
        if not (is_kept and self.already_has(write)):
            self.clean = write.on(self.clean)
        if write.how.is_merge and (logged or not is_kept):
            self._absorb(write, logged.version if logged else None)

    def _absorb(self, merge: Write, version: int | None) -> None:
        """Earlier merges, all of whose rows this one has replaced, no longer make a difference."""
        tags = set(merge.tags)
        for name, row in list(self.ahead.items()):
            is_covered = ALL_ROWS in tags or tags.issuperset(row.write.tags)
            if row.write.how.is_merge and is_covered and (version is None or row.version < version):
                self.clean = row.write.on(self.clean)
                del self.ahead[name]

"""The folders that work has looked into.

A folder has no version of its own. What a clean run would find in it follows from the documents,
which the run may itself have added, or moved away.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property

from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger.versions import ABSENT, content_of
from macroportal.warehouse.sql.names import digest
from runs.engine.reuse.past import Past
from runs.engine.reuse.states import ItemState
from runs.engine.reuse.work import Job, Listings, Work
from workflows.definition.wildcards import Wildcard


class Folders:
    def __init__(
        self,
        documents: Documents,
        past: Past,
        states: Mapping[Item, ItemState],
        state: Callable[[Item], ItemState],
    ) -> None:
        self._past, self._states, self._state = past, states, state
        # With no earlier work to keep, the documents that the run has met are all that counts.
        self._listing = cache(lambda text: {} if past.is_empty else listing_at(documents, text))
        # By wildcard, the paths that the run's work has found.
        self._found: dict[str, set[str]] = {}

    def documents(self, wildcards: Iterable[str]) -> set[Item]:
        """Those that are there, or that a clean run may have there."""
        found = set()
        for wildcard in map(Wildcard, wildcards):
            start = Item.document(wildcard.start)
            known = (i for i in (*self._states, *self._past.written) if i.startswith(start))
            found |= {item for item in known if wildcard.concerns(item.name)}
            found |= set(map(Item.document, self._listing(wildcard)))
        return found

    def expected(self, job: Job) -> set[Item]:
        """What a job will look at: what it did before, or else what all its step's calls did."""
        old = self._past.work.get(job.key)
        return self.documents(old.listed if old else self._common.get(job.place.key, ()))

    @cached_property
    def _common(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for work in self._past.work.values():
            if work.listed:
                found.setdefault(work.job, set(work.listed)).intersection_update(work.listed)
        return found

    def changed(self, old: Work) -> Item | None:
        """A document that has come or gone since this work, or has another time than it noted."""
        for wildcard, then in old.listed.items():
            now = self._listing(wildcard)
            for item in sorted({*self.documents([wildcard]), *map(Item.document, then)}):
                state, time = self._state(item), then.get(item.name)
                if item in old.writes and item not in old.reads:
                    continue
                is_runs_own = state.writer or item in self._past.written
                if (state.clean == ABSENT) != (time is None) or (
                    time and time != now.get(item.name) and not is_runs_own
                ):
                    return item
        return None

    def passed(self, listed: Listings) -> list[Item]:
        for wildcard, paths in listed.items():
            self._found.setdefault(wildcard, set(paths))
        return list(map(Item.folder, listed))

    def content_used(self, folder: Item) -> int:
        """What was found in it, with the run's own changes."""
        paths = set(self._found[folder.name])
        for item in self.documents([folder.name]):
            if (state := self._states.get(item)) and state.writer:
                (paths.discard if state.clean == ABSENT else paths.add)(item.name)
        return folder_content(paths)


def listing_at(documents: Documents, wildcard: str) -> dict[str, str]:
    """By path, the versions of the documents that a wildcard concerns."""
    wanted = Wildcard(wildcard)
    found = wanted.concerned(wanted.neighbours(documents.listing))
    return {entry.path: entry.version or "" for entry in documents.detailed(found)}


def folder_content(paths: Iterable[str]) -> int:
    return content_of(digest("\n".join(sorted(paths))).encode())

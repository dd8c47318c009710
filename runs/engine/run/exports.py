"""The documents as a step sees them. What it writes or deletes is held back until its commit."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from typing import IO, Any, NamedTuple, cast
from uuid import UUID

from django.utils import timezone

from macroportal.projects.documents import Documents, Entry
from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.versions import ABSENT, Write
from macroportal.warehouse.sql.names import digest
from runs.engine.run.environment import Environment
from workflows.definition.wildcards import Wildcard


class Held(NamedTuple):
    token: str
    # ABSENT for a deletion, whose held file is empty.
    content: int


class Exports:
    def __init__(self, environment: Environment, outer: "Exports | None" = None) -> None:
        self._environment = environment
        self._documents = environment.documents
        self._outer = outer
        # By the path that each will take.
        self.held: dict[str, Held] = {}
        self.reads: dict[Item, int] = outer.reads if outer else {}
        self.listed: dict[str, dict[str, str]] = outer.listed if outer else {}

    def open(self, path: str) -> IO[bytes]:
        path = self._documents.checked_path(path)
        if held := self._held(path):
            return self._documents.open_held(held.token)
        self.reads[Item.document(path)] = ABSENT
        file = self._documents.open(path)
        self.reads[Item.document(path)] = _content(file)
        return file

    def exists(self, path: str) -> bool:
        path = self._documents.checked_path(path)
        if held := self._held(path):
            return held.content != ABSENT
        content = self.reads[Item.document(path)] = content_at(self._documents, path)
        return content != ABSENT

    def neighbours(self, wildcard: Wildcard, *, dated: bool) -> list[Entry]:
        self._documents.checked_path(wildcard.path)
        entries = {entry.path: entry for entry in wildcard.neighbours(self._documents.listing)}
        stored = wildcard.concerned(entries.values())
        listed = self.listed.setdefault(wildcard, {})
        for entry in self._documents.detailed(stored) if dated else stored:
            entries[entry.path] = entry
            listed[entry.path] = entry.version or listed.get(entry.path, "")
            if dated:
                # Its size may change within the run, and the marks go by its content.
                self.exists(entry.path)
        for path, held in self._all_held().items():
            if wildcard.concerns(path):
                with self._documents.open_held(held.token) as file:
                    entries[path] = Entry(path, False, file.seek(0, os.SEEK_END), timezone.now())
        return [entries[path] for path in sorted(entries)]

    def export(self, path: str, file: IO[bytes]) -> None:
        self._documents.check_writable(path)
        self._hold(path, file, _content(file))

    def copy(self, source: str, target: str) -> None:
        with self.open(source) as file:
            self.export(target, file)

    def rename(self, source: str, target: str) -> None:
        self.copy(source, target)
        if self._documents.checked_path(source) != self._documents.checked_path(target):
            self.delete(source)

    def delete(self, path: str) -> None:
        self._hold(path, BytesIO(), ABSENT)

    def writes(self, session: Session) -> dict[Item, Write]:
        """Also sets aside the documents that are about to go, unless the run wrote them itself."""
        lineage, found = self._environment.run.lineage, {}
        items = [Item.document(path) for path in self.held]
        for item, version in (versions.current(session, items) if items else {}).items():
            before, content = content_at(self._documents, item.name), self.held[item.name].content
            token = aside_token(lineage, item.name, before)
            is_own = (version.lineage, version.content) == (lineage, before)
            if before != ABSENT and not is_own and not self._documents.is_held(token):
                with self._documents.open(item.name) as file:
                    self._documents.hold(lineage.hex, file, token.partition("/")[2])
            found[item] = Write(How.REPLACED if content else How.DROPPED, content, before)
        return found

    @contextmanager
    def inner(self, session: Session) -> Iterator["Exports"]:
        """For one step or call. Its files join these if it succeeds, and go if it does not."""
        inner = Exports(self._environment, self)
        try:
            yield inner
        except BaseException:
            # With the connection lost, the commit may have gone through, and a retry needs them.
            if not session.connection.closed:
                inner.discard()
            raise
        self._take(inner.held)

    def discard(self) -> None:
        while self.held:
            self._documents.discard(self.held.popitem()[1].token)

    def _hold(self, path: str, file: IO[bytes], content: int) -> None:
        token = self._documents.hold(self._environment.run.lineage.hex, file)
        self._take({self._documents.checked_path(path): Held(token, content)})

    def _take(self, held: Mapping[str, Held]) -> None:
        for path in self.held.keys() & held.keys():
            self._documents.discard(self.held[path].token)
        self.held.update(held)

    def _all_held(self) -> dict[str, Held]:
        return (self._outer._all_held() if self._outer else {}) | self.held

    def _held(self, path: str) -> Held | None:
        if path in self.held:
            return self.held[path]
        if self._outer:
            return self._outer._held(path)
        token = self._environment.run.uploads.get(path)
        return Held(token, versions.new_content()) if token else None


def release(documents: Documents, held: Mapping[str, Sequence[Any]]) -> None:
    """After the commit. Doing it again does nothing, or finishes what a crash left."""
    # A renamed document appears before the old one goes.
    for path, (token, content) in sorted(held.items(), key=lambda pair: pair[1][1] == ABSENT):
        if content != ABSENT:
            documents.release(token, path)
        elif documents.is_held(token):
            if documents.exists(path):
                documents.delete(path)
            documents.discard(token)


def content_at(documents: Documents, path: str) -> int:
    if not documents.exists(path):
        return ABSENT
    with documents.open(path) as file:
        return _content(file)


def aside_token(lineage: UUID, path: str, content: int) -> str:
    return f"{lineage.hex}/{digest(f'{content} {path}')}"


def _content(file: IO[bytes]) -> int:
    file.seek(0)
    hashed = hashlib.file_digest(cast(BufferedIOBase, file), "sha256").digest()
    file.seek(0)
    return versions.content_of(hashed)

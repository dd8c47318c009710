"""The documents as a step sees them: what it exports is held back until the work has succeeded."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from macroportal.warehouse.connection.sessions import Session
from runs.engine.run.environment import Environment


class Exports:
    def __init__(self, environment: Environment, outer: "Exports | None" = None) -> None:
        self._environment = environment
        self._documents = environment.documents
        self._outer = outer
        # The token of the held file, by the path that it will take.
        self.held: dict[str, str] = {}

    def open(self, path: str) -> IO[bytes]:
        token = self._token(self._documents.checked_path(path))
        return self._documents.open_held(token) if token else self._documents.open(path)

    def exists(self, path: str) -> bool:
        return bool(self._token(self._documents.checked_path(path))) or self._documents.exists(path)

    def export(self, path: str, file: IO[bytes]) -> None:
        self._documents.check_writable(path)
        token = self._documents.hold(self._environment.run.lineage.hex, file)
        self._take({self._documents.checked_path(path): token})

    def copy(self, source: str, target: str) -> None:
        with self.open(source) as file:
            self.export(target, file)

    def rename(self, source: str, target: str) -> None:
        self._documents.rename(source, target)

    def delete(self, path: str) -> None:
        self._documents.delete(path)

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
            self._documents.discard(self.held.popitem()[1])

    def _take(self, held: Mapping[str, str]) -> None:
        for path in self.held.keys() & held.keys():
            self._documents.discard(self.held[path])
        self.held.update(held)

    def _token(self, path: str) -> str | None:
        if path in self.held:
            return self.held[path]
        return self._outer._token(path) if self._outer else self._environment.run.uploads.get(path)


def release(environment: Environment, held: Mapping[str, str]) -> None:
    """Make files appear, after the commit. A retry does it again, for those that a crash left."""
    for path, token in held.items():
        if environment.is_test:
            environment.documents.discard(token)
        else:
            environment.documents.release(token, path)

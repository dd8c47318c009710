"""Reading today's drivers, conditions and slices for a plan, each once, and changing nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from macroportal.messages import Problem
from macroportal.warehouse.connection.sessions import Session
from runs.engine.reuse.work import Job, Key

T = TypeVar("T")


class Looks:
    def __init__(self, session: Session, *, at_slices: bool) -> None:
        self.session = session
        # Summing a large source takes time, and is worth it only where it decides something.
        self.at_slices = at_slices
        self._found: dict[tuple[Key, str], Any] = {}

    def once(self, job: Job, about: str, look: Callable[[], T]) -> T | None:
        """None where it fails, as the job then will."""
        name = job.key, f"{about} {job.values}"
        if name not in self._found:
            self._found[name] = None
            with suppress(Problem):
                self._found[name] = look()
        found: T | None = self._found[name]
        return found

    def read(self, job: Job, about: str, look: Callable[[], T]) -> T | None:
        def rolled_back() -> T:
            with self.session.transaction(commit=False):
                return look()

        return self.once(job, about, rolled_back)

"""Stop and time limits. A signal that is set also stops all the work nested inside its own."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from uuid import UUID

from macroportal.messages import Message

WATCH_SECONDS = 0.1


class Interrupted(Exception):
    """The work was ended from outside. This is not its failure, so no step may go on past it."""


class StopSignal:
    def __init__(
        self,
        parent: "StopSignal | None" = None,
        seconds: float | None = None,
        *,
        step: UUID | None = None,
    ) -> None:
        self.parent = parent
        # The records of the step that it stops, and of the steps that run that one.
        self.steps: frozenset[UUID] = parent.steps if parent else frozenset()
        if step:
            self.steps |= {step}
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._is_set = False
        # Why it was set, where that is neither Stop nor the time limit.
        self.reason: Message | None = None

    def set(self, reason: Message | None = None) -> None:
        self.reason = self.reason or reason
        self._is_set = True

    @property
    def timed_out(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    @property
    def is_set(self) -> bool:
        return self._is_set or self.timed_out or (self.parent is not None and self.parent.is_set)

    def check(self) -> None:
        if self.is_set:
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, 0.05))


class _LateStarter:
    """Starts the threads that are still wanted a moment later. Most work has ended by then, and
    starting a thread takes longer than a small query."""

    def __init__(self) -> None:
        self._wanted: set[threading.Thread] = set()
        self._lock = threading.Lock()
        threading.Thread(target=self._start_them, daemon=True).start()

    def add(self, thread: threading.Thread) -> None:
        with self._lock:
            self._wanted.add(thread)

    def end(self, thread: threading.Thread) -> None:
        """Wait for it, if it was started."""
        with self._lock:
            self._wanted.discard(thread)
        if thread.ident:
            thread.join()

    def _start_them(self) -> None:
        while True:
            with self._lock:
                before = self._wanted.copy()
            time.sleep(WATCH_SECONDS)
            with self._lock, suppress(RuntimeError):
                # Where the system has no thread to spare, it is tried again.
                for thread in self._wanted & before:
                    thread.start()
                    self._wanted.remove(thread)


@cache
def _starter_of(process: int) -> _LateStarter:
    return _LateStarter()


@contextmanager
def watched(cancel_if_stopped: Callable[[], None]) -> Iterator[None]:
    """For work that no worker supervises. A thread passes its signals on to the running SQL."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.is_set():
            cancel_if_stopped()
            ended.wait(WATCH_SECONDS)

    watcher, starter = threading.Thread(target=watch, daemon=True), _starter_of(os.getpid())
    starter.add(watcher)
    try:
        yield
    finally:
        ended.set()
        starter.end(watcher)

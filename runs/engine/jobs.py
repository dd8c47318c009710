"""Doing one small job of a step that is done in parts, unless its earlier work is up to date."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables.kept_copies import keep_copies
from runs.engine.reuse.recording import Recording
from runs.engine.reuse.tracker import Basis, Tracker
from runs.engine.reuse.work import Job, Work


class Passed(NamedTuple):
    work: Work
    basis: Basis
    is_kept: bool


def keep_or_do(
    tracker: Tracker,
    session: Session,
    job: Job,
    do: Callable[[], Mapping[str, Any]],
    after: Collection[Basis] = (),
) -> Passed:
    """`do` runs in a transaction, and returns what is needed to pass over it another time."""
    work = None if tracker.reason_to_do(job) else tracker.earlier(job)
    is_kept = work is not None
    if work is None:
        tracker.require(job)
        keep_copies(session, job.anew)
        recording = Recording(tracker, session, job)

        def recorded() -> Work:
            recording.begin()
            return recording.end(do())

        work = session.atomically(recorded)
    return Passed(work, tracker.passed(job, work, is_kept=is_kept, after=after), is_kept)

"""What all the steps and calls of one run share, in one worker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.sessions import Session, connected
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.ledger.entries import Ledger
from runs.engine.run.record_writer import RecordWriter
from runs.models import Run


class Environment:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.library = run.library
        self.database = run.project.database
        self.documents = Documents(run.project)
        self.scope = run.scope
        self.ledger = Ledger(run.lineage, run.id)
        self.related_runs = _related_runs(run)
        self.record_writer = RecordWriter(run.id)
        self.stop = StopSignal()
        self._sessions: set[Session] = set()
        self._lock = threading.Lock()

    @property
    def is_test(self) -> bool:
        return self.run.kind == Run.Kind.TEST

    @contextmanager
    def session(self, stop: StopSignal) -> Iterator[Session]:
        """A session whose SQL is cancelled once the signal is set."""
        with connected(self.database, stop) as session:
            session.execute(self.ledger.presence())
            with self._lock:
                self._sessions.add(session)
            try:
                yield session
            finally:
                with self._lock:
                    self._sessions.remove(session)

    def cancel_stopped_sql(self) -> None:
        with self._lock:
            sessions = list(self._sessions)
        for session in sessions:
            session.cancel_if_stopped()


def _related_runs(run: Run) -> dict[UUID, UUID]:
    """The lineage of each run of the same workflows, from this one's first try on."""
    found = {run.id: run.lineage}
    if run.lineage != run.id:
        first = Run.objects.filter(lineage=run.lineage).earliest("created_at")
        since = run.project.runs.filter(ended_at__gte=first.created_at)
        found.update(since.filter(occupies__overlap=run.occupies).values_list("id", "lineage"))
    return found

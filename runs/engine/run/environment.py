"""What all the steps and calls of one run share, in one worker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from macroportal.connections.grants import Grants
from macroportal.messages import Message
from macroportal.projects.documents import Documents
from macroportal.projects.snapshots import keeping
from macroportal.warehouse.connection.sessions import Session, connected
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.ledger.entries import Ledger
from macroportal.warehouse.snapshots.automatic import KeepingWorkspace
from macroportal.warehouse.snapshots.records import Cause
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.reuse.keeping import Keeping
from runs.engine.reuse.past import Past
from runs.engine.reuse.tracker import Decisions, Tracker
from runs.engine.reuse.work import Key, Place, Work
from runs.engine.run.later_runs import later_runs
from runs.engine.run.record_writer import RecordWriter
from runs.engine.run.unused_exports import UnusedExports
from runs.models import Run
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document
from workflows.definition.fingerprints import Fingerprints
from workflows.definition.order import StepOrder
from workflows.definition.unfolding import UnfoldedStep, unfolded


def ledger_of(run: Run) -> Ledger:
    workflow = run.workflow_id if run.kind == Run.Kind.WORKFLOW else None
    return Ledger(run.lineage, run.id, workflow)


class Environment:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.library = run.library
        self.database = run.project.database
        self.documents = Documents(run.project)
        self.grants = Grants(run.project)
        self.scope = run.scope
        self.fingerprints = Fingerprints(run.library)
        self.ledger = ledger_of(run)
        self.keeping = Keeping(run.document)
        self.later_runs = later_runs(run)
        # Each pass through the run's steps has its own of these two.
        self.tracker = Tracker(self.ledger, Past(), Decisions(), {}, self.documents)
        self.unused_exports = UnusedExports(run.library)
        # From earlier passes: the jobs that failed for good, and the tries that steps have used.
        self.failed: dict[Key, Message] = {}
        self.tries: dict[str, int] = {}
        self.tries_used = 0
        self.record_writer = RecordWriter(run.id)
        # The finished calls of the fan-outs that other workers were invited to.
        self.shared_calls: list[Work] = []
        self.stop = StopSignal()
        self._username = run.user.get_username() if run.kind == Run.Kind.UPLOAD and run.user else ""
        self._orders: dict[int, StepOrder] = {}
        self._sessions: set[Session] = set()
        self._lock = threading.Lock()

    @property
    def is_test(self) -> bool:
        return self.run.is_test

    def workspace(self, session: Session, warnings: list[Message]) -> Workspace:
        """An upload keeps the table that it replaces, or adds a warning that it did not."""
        if self.run.kind != Run.Kind.UPLOAD:
            return Workspace.of_project(session)
        return KeepingWorkspace(session, keeping(Cause.UPLOAD, self._username), warnings)

    def order_of(self, document: Document) -> StepOrder:
        if id(document) not in self._orders:
            self._orders[id(document)] = StepOrder(document, self.library)
        return self._orders[id(document)]

    @cached_property
    def steps(self) -> list[UnfoldedStep]:
        return unfolded(self.run.document, self.library)

    def minds_order(self, step: MacroCall, place: Place) -> bool:
        """Whether the order of a call's input rows can show in a figure: its own, or that of a
        later step, since its results may pass the order on."""
        return self.fingerprints.of_macro(step).minds_order or place.names in self.before_unsorted

    @cached_property
    def before_unsorted(self) -> set[tuple[str, ...]]:
        """The steps that come before one which takes rows unsorted."""
        for count, one in reversed([*enumerate(self.steps)]):
            step = one.step
            taker = self.fingerprints.of_macro(step) if isinstance(step, MacroCall) else step
            if taker.takes_rows_unsorted:
                return {earlier.names for earlier in self.steps[:count]}
        return set()

    @contextmanager
    def session(self, stop: StopSignal) -> Iterator[Session]:
        """A session whose SQL is cancelled once the signal is set."""
        with connected(self.database, stop) as session:
            session.execute(self.ledger.presence())
            session.lineage = self.run.lineage
            with self._lock:
                self._sessions.add(session)
            try:
                yield session
            finally:
                with self._lock:
                    self._sessions.remove(session)

    @property
    def sessions(self) -> list[Session]:
        with self._lock:
            return list(self._sessions)

    def cancel_stopped_sql(self) -> None:
        for session in self.sessions:
            session.cancel_if_stopped()

"""What a run's steps delete, on its way to the change log."""

import threading
from uuid import UUID

from macroportal.messages import Message
from macroportal.projects import audit
from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.ledger.versions import ABSENT
from runs.engine.reuse import wording
from runs.engine.reuse.tracker import Tracker
from runs.engine.reuse.work import Work
from runs.models import Run


class Deletions:
    """One entry for each item, though a loop may drop its working table at every turn."""

    def __init__(self, run: UUID) -> None:
        self._run = run
        self._steps: dict[Item, str] = {}
        self._logged = 0
        self._lock = threading.Lock()

    def note(self, work: Work, tracker: Tracker) -> None:
        """For work that is committed, and that the tracker has yet to pass."""
        with self._lock:
            for item, write in work.writes.items():
                if write.how is How.DROPPED and tracker.state(item).actual != ABSENT:
                    self._steps.setdefault(item, work.path)

    def flush(self) -> None:
        with self._lock:
            new = list(self._steps.items())[self._logged :]
        for item, step in new:
            # Its user or its project may have been deleted since it started.
            run = Run.objects.only("name", "user", "project").filter(id=self._run).first()
            if run and run.user:
                said = Message(
                    "Step “%(step)s” of the run %(run)s deleted %(item)s.",
                    step=step,
                    run=str(run),
                    item=wording.named(item),
                )
                audit.record(run.user, run.project, audit.CHANGE, said)
            self._logged += 1

"""Keeping what a step is about to throw away, in case a retry leaves that step out."""

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import origins, unlocked
from macroportal.warehouse.sql import scripts
from macroportal.warehouse.tables.kept_copies import keep_copies, unmovable
from runs.engine.reuse.jobs import filled
from runs.engine.reuse.tracker import Tracker
from runs.engine.reuse.work import Job
from workflows.definition.document import Document
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


class Keeping:
    """For one run of this document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._unmovable: set[Item] | None = None

    def before(
        self, session: Session, tracker: Tracker, job: Job, step: Step, scope: Scope
    ) -> None:
        words, workflow = unlocked.traits([job.script], {}).words, tracker.ledger.workflow
        discarded = {*job.emptied, *filled(Item.table, scripts.discarded(job.script), scope)}
        if words & {"execute", "call"} and workflow:
            # Its text does not name its tables, but its last run has.
            last = origins.of_workflows(session, [workflow]).items()
            discarded.update(i for i, origin in last if origin.step.rpartition("/")[2] == step.name)
        moved = set(filled(Item.table, scripts.dropped_first(job.script), scope))
        replaced, discarded = job.anew | moved, discarded - moved
        if not job.script:
            replaced = {item for item in replaced if not _is_own(tracker, item)}
        if _is_optional(job, step) or words & {"do", "call"}:
            keep_copies(session, replaced, discarded)
        elif workflow:
            # A later revision may leave it out.
            replaced = {
                i for i in replaced if i.kind == "dimension" or self._is_unmovable(session, i)
            }
            keep_copies(session, replaced, discarded)

    def _is_unmovable(self, session: Session, item: Item) -> bool:
        """One query answers for all the run's steps."""
        if self._unmovable is None:
            names = {name for step in self._document.steps for name in step.writes}
            self._unmovable = unmovable(session, names)
        return item in self._unmovable


def _is_own(tracker: Tracker, item: Item) -> bool:
    """Whether a plain run has written it already, as a loop's last turn has its working tables."""
    state = tracker.states.get(item)
    return tracker.past.is_empty and state is not None and state.writer is not None


def _is_optional(job: Job, step: Step) -> bool:
    """Whether a retry of the same revision may leave it out, or write other tables with it."""
    has_variable_names = any("{" in name for name in step.writes) or (
        job.values and not step.writes
    )
    is_nested = len(job.place.levels) > 1
    return bool(step.condition or step.continue_on_error or is_nested or has_variable_names)

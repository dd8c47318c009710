"""Keeping what a step is about to throw away, where a retry might leave that step out."""

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import origins, unlocked
from macroportal.warehouse.ledger.entries import Ledger
from macroportal.warehouse.sql import clearing
from macroportal.warehouse.tables.kept_copies import keep_copies
from runs.engine.reuse.jobs import filled
from runs.engine.reuse.work import Job
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


def keep_for_step(session: Session, ledger: Ledger, job: Job, step: Step, scope: Scope) -> None:
    """A step that always writes the same tables is done in every try, and needs no copies."""
    words = unlocked.traits([job.script], {}).words
    is_optional = step.condition or step.continue_on_error or len(job.place.levels) > 1
    has_variable_names = any("{" in name for name in step.writes) or (
        job.values and not step.writes
    )
    if not (is_optional or has_variable_names or words & {"do", "call"}):
        return
    discarded = {*job.emptied, *filled(Item.table, clearing.discarded(job.script), scope)}
    if words & {"execute", "call"} and ledger.workflow:
        # Its text does not name its tables, but its last run has.
        last = origins.of_workflows(session, [ledger.workflow]).items()
        discarded.update(i for i, origin in last if origin.step.rpartition("/")[2] == step.name)
    moved = set(filled(Item.table, clearing.dropped_first(job.script), scope))
    keep_copies(session, job.anew | moved, discarded - moved)

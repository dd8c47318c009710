"""A retry never undoes or doubles a later run's results."""

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import ALL_ROWS, How, Intent, Item
from macroportal.warehouse.ledger.writes import LoggedWrite
from macroportal.warehouse.sql.placeholders import could_be
from runs.engine.planning.rehearsal import Rehearsal
from runs.engine.reuse import wording
from runs.engine.run.later_runs import LaterRun

SAME_RUN_SUCCEEDED = Message(
    "A later run of this workflow, with the same values, has succeeded. This retry would undo or "
    "double its results."
)


def superseded(later: list[LaterRun], writes: list[LoggedWrite]) -> dict[Item, Message]:
    """What runs of the same workflows have written, which the retry must leave alone."""
    rivals = {run.id for run in later if run.is_rival}
    return {row.item: wording.superseded(row.item) for row in writes if row.run in rivals}


def refusal(later: list[LaterRun], rehearsal: Rehearsal) -> Message | None:
    theirs, restored = rehearsal.tracker.past.later, rehearsal.tracker.decisions.restore
    writes = {item: [Intent(How.RESTORED)] for item in restored} | rehearsal.writes
    for item, reason in superseded(later, theirs).items():
        if item in writes or any(could_be(pattern, item.name) for pattern in rehearsal.patterns):
            return reason
    # A table that it only works through may be made again, whichever other workflow wrote it.
    for item, row in {row.item: row for row in theirs if row.item not in rehearsal.reads}.items():
        if any(_undoes(intent, row) for intent in writes.get(item, ())):
            return wording.superseded(item)
    return SAME_RUN_SUCCEEDED if any(run.repeats for run in later) else None


def _undoes(intent: Intent, later: LoggedWrite) -> bool:
    """Dropping or altering a destination is taken for clearing the way."""
    how = later.write.how
    if how in (How.DROPPED, How.CHANGED, How.RESTORED):
        return False
    if intent.how is how is How.MERGED:
        return ALL_ROWS in intent.tags or not set(intent.tags).isdisjoint(later.write.tags)
    return intent.how.is_anew or (intent.how.is_merge and how is not How.APPENDED)

"""The plan of one pass through a run: what it keeps, what it does, or why it must not start."""

from dataclasses import dataclass
from functools import partial

from macroportal.messages import Message
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.versions import ABSENT
from runs.engine.planning import superseding
from runs.engine.planning.looks import Looks
from runs.engine.planning.outline import PlannedStep
from runs.engine.planning.rehearsal import Rehearsal
from runs.engine.planning.restoring import can_restore
from runs.engine.planning.walk import Walk
from runs.engine.reuse.past import Past
from runs.engine.reuse.tracker import Decisions, Tracker
from runs.engine.run.environment import Environment
from runs.engine.run.exports import content_at
from runs.engine.workflow.frame import Frame

MOST_OBSTACLES = 3


@dataclass(frozen=True)
class Forecast:
    past: Past
    decisions: Decisions
    steps: list[PlannedStep]
    # Why it would mix figures. Keeping what finished gets past these.
    obstacles: list[Message]
    # Why it would spoil a later run's results. Nothing gets past this.
    superseded: Message | None

    @property
    def refusal(self) -> Message | None:
        if self.superseded or not self.obstacles:
            return self.superseded
        return Message(
            "%(reasons)s Undo that work and start a new run, or retry with “Keep what finished”.",
            reasons=self.obstacles[:MOST_OBSTACLES],
        )


def forecast(environment: Environment, session: Session, *, at_slices: bool = False) -> Forecast:
    """With `at_slices`, it compares the calls' rows even where that cannot lift a refusal."""
    later = environment.later_runs
    past = Past.load(
        session,
        environment.ledger,
        partial(content_at, environment.documents),
        [run.id for run in later],
        of_other_runs=environment.run.changed_only,
    )
    looks = Looks(session, at_slices=at_slices)
    rehearsal = _rehearse(environment, past, looks)
    if not at_slices and (rehearsal.obstacles or superseding.refusal(later, rehearsal)):
        looks.at_slices = True
        rehearsal = _rehearse(environment, past, looks)
    decisions = rehearsal.tracker.decisions
    decisions.superseded = superseding.superseded(later, past.later)
    obstacles = list(dict(reversed(rehearsal.obstacles)).values())[::-1]
    return Forecast(
        past,
        decisions,
        list(rehearsal.outline.values()),
        obstacles,
        superseding.refusal(later, rehearsal),
    )


def _rehearse(environment: Environment, past: Past, looks: Looks) -> Rehearsal:
    """Again and again, until one rehearsal has nothing to add to the decisions."""
    run = environment.run
    decisions = Decisions(keep_finished=run.keep_finished)
    for item, written in past.written.items():
        if run.keep_finished and written.is_disturbed and past.content(item) != ABSENT:
            decisions.as_they_are.add(item)
    while True:
        decided = decisions.count
        decisions.skipped.clear()
        tracker = Tracker(
            environment.ledger, past, decisions, environment.tracker.learned, environment.documents
        )
        rehearsal = Rehearsal(
            tracker, partial(can_restore, environment, past), environment.before_unsorted
        )
        frame = Frame(environment, run.document, environment.scope)
        if Walk(environment, rehearsal, looks).steps(frame, None, run.only):
            rehearsal.settle()
        if decisions.count > decided:
            continue
        if not (run.keep_finished and rehearsal.obstacles):
            return rehearsal
        decisions.as_they_are.update(item for item, _ in rehearsal.obstacles)

"""The plan as people read it: for each step, what is kept, what is done, and why."""

from dataclasses import dataclass, field

from macroportal.messages import Message
from runs.engine.reuse.work import CALL, DESTINATIONS, STEP, Job

MOST_REASONS = 3


@dataclass
class PlannedStep:
    """One step of a workflow, counted over its calls or over the turns that it is in."""

    path: str
    counts_calls: bool = False
    kept: int = 0
    # To be done for the first time, again, and again unless what it uses turns out the same.
    new: int = 0
    again: int = 0
    perhaps: int = 0
    reasons: list[Message] = field(default_factory=list)

    @property
    def counts_turns(self) -> bool:
        return not self.counts_calls and self.kept + self.new + self.again + self.perhaps > 1


class Outline(dict[tuple[str, ...], PlannedStep]):
    def keep(self, job: Job) -> None:
        if planned := self._counting(job):
            planned.kept += 1

    def do(self, job: Job, cause: Message | None, *, is_sure: bool) -> None:
        """A job that has not been done before has no cause."""
        if planned := self._counting(job):
            planned.new += cause is None
            planned.again += cause is not None and is_sure
            planned.perhaps += cause is not None and not is_sure
        elif job.unit.startswith(DESTINATIONS) and job.place.names in self:
            planned = None if self[job.place.names].reasons else self[job.place.names]
        if planned and cause and len(planned.reasons) < MOST_REASONS:
            planned.reasons += [] if str(cause) in map(str, planned.reasons) else [cause]

    def _counting(self, job: Job) -> PlannedStep | None:
        is_call, names = job.unit.startswith(CALL), job.place.names
        if is_call or job.unit == STEP:
            return self.setdefault(names, PlannedStep(" / ".join(names), is_call))
        return None

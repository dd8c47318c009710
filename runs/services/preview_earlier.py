"""The earlier steps that a preview tries first, so that it reads what a run would read."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from macroportal.messages import Message
from macroportal.warehouse.sql.placeholders import could_be
from runs.models import State, StepRun
from workflows.definition.calling import SubWorkflow
from workflows.definition.exports import exported_paths, handled_paths
from workflows.definition.fields import DimensionName
from workflows.definition.library import Library, called_by
from workflows.definition.paths import could_read
from workflows.definition.step import Effect, Step
from workflows.models import Workflow
from workflows.steps.list_documents import ListDocuments


@dataclass(frozen=True)
class Earlier:
    tried: list[Step]
    # Those whose results are read as their last run left them.
    untried: list[Step]

    @classmethod
    def feeding(
        cls, step: Step, earlier: Sequence[Step], library: Library, kept: Collection[str] = ()
    ) -> "Earlier":
        """No step is tried that writes one of the tables `kept`."""
        tried = [step]
        untried: list[Step] = []
        for other in reversed(earlier):
            parts = [other]
            if isinstance(other, SubWorkflow):
                parts += (s for d in called_by(other, library).values() for s in d.document.steps)
            feeds = any(_feeds(part, later) for later in reversed(tried) for part in parts)
            if other.disabled or not feeds:
                continue
            can_undo = other.effect in (None, Effect.DIMENSIONS)
            (tried if can_undo and not (kept and _touches(other, kept)) else untried).append(other)
        return cls(tried[:0:-1], untried[::-1])

    def touch(self, tables: Collection[str]) -> bool:
        return any(_touches(step, tables) for step in self.tried)

    def last_seconds(self, workflow: Workflow) -> float:
        """What they took in the latest run that succeeded."""
        run = workflow.runs.filter(state=State.SUCCEEDED).first()
        records = StepRun.objects.filter(run=run, path__in=[step.name for step in self.tried])
        times = records.values_list("started_at", "ended_at")
        return sum((end - start).total_seconds() for start, end in times if start and end)

    def notes(self) -> Iterator[Message]:
        if self.tried:
            yield Message(
                "Earlier steps that were tried first: %(steps)s.", steps=_listed(self.tried)
            )

    def warnings(self) -> Iterator[Message]:
        if self.untried:
            yield Message(
                "Earlier steps that were not tried: %(steps)s. The preview reads what they last "
                "wrote. If they or their sources have changed since, a run will differ.",
                steps=_listed(self.untried),
            )


def _feeds(step: Step, later: Step) -> bool:
    dimensions = {text for _, text in step.texts if isinstance(text, DimensionName)}
    return (
        any(could_be(a, b) or could_be(b, a) for a in step.writes for b in later.reads)
        or any(_may_find(later, path) for _, path in exported_paths(step))
        or any(name in step.variables_set for _, name in later.variables_used())
        or (
            step.effect is Effect.DIMENSIONS
            and any(text.partition(":")[0] in dimensions for _, text in later.texts)
        )
    )


def _may_find(step: Step, path: str) -> bool:
    reads = any(could_read(text, path) or could_be(path, text) for text in handled_paths(step))
    return reads or isinstance(step, ListDocuments)


def _touches(step: Step, tables: Collection[str]) -> bool:
    """Whether others would have to wait for it."""
    writes = any(could_be(name, table) for name in step.writes for table in tables)
    return writes or step.effect is Effect.DIMENSIONS


def _listed(steps: Sequence[Step]) -> str:
    return ", ".join(step.name for step in steps)

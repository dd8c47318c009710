"""A step's record for display, whether it comes from a run or from inside a call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils.translation import gettext

from runs.models import Call, Run, State, StepRun
from workflows.definition.calling import FanOut, MacroCall, SubWorkflow
from workflows.definition.step import Step


class Detail(dict[str, Any]):
    """A record leaves out most keys, and a template is slow to find that a key is missing."""

    def __missing__(self, key: str) -> None:
        return None


@dataclass(frozen=True)
class ShownStep:
    key: str
    name: str
    type: str
    state: State
    rows: int | None
    duration: timedelta | float | None
    error: Mapping[str, Any] | None
    # See `runs.engine.run.records.StepRecord.detail`.
    detail: Detail
    # The macro calls that it made: one, or one for each try.
    calls: list[Call]
    id: UUID | None = None
    path: str = ""
    turn: int | None = None

    @property
    def label(self) -> str:
        declared = Step.types.get(self.type)
        return gettext(declared.label) if declared else self.type

    @property
    def turns(self) -> int | None:
        return self.detail.get("calls_total")

    @property
    def has_steps(self) -> bool:
        runs_workflow = issubclass(Step.types.get(self.type, Step), SubWorkflow)
        return runs_workflow and self.state not in (State.QUEUED, State.SKIPPED)

    @property
    def is_noteworthy(self) -> bool:
        return self.state == State.FAILED or "warnings" in self.detail


def single_calls(run: Run, records: Iterable[StepRun]) -> list[Call]:
    """Those of the steps that call a macro once."""
    kinds = {record.path: Step.types.get(record.type, Step) for record in records}
    paths = [p for p, k in kinds.items() if issubclass(k, MacroCall) and not issubclass(k, FanOut)]
    return list(run.calls.filter(path__in=paths, parent=None))


def of_run(step: StepRun, calls: list[Call]) -> ShownStep:
    return ShownStep(
        step.id.hex,
        step.name,
        step.type,
        State(step.state),
        step.rows,
        step.duration,
        step.error,
        Detail(step.detail),
        [call for call in calls if call.path == step.path],
        step.id,
        step.path,
        getattr(step, "turn", None),
    )


def of_call(call: Call) -> list[ShownStep]:
    nested = list(call.run.calls.filter(path=call.path, index=call.index, parent=call.id))
    return [
        ShownStep(
            f"{call.id.hex}-{place}",
            step["name"],
            step["type"],
            State(step["state"]),
            step["rows"],
            step["seconds"],
            step["error"],
            Detail(step),
            [inner for inner in nested if inner.step == step["name"]],
        )
        for place, step in enumerate(call.detail.get("steps", []))
    ]

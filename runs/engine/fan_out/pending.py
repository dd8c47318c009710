"""The calls that one try of a fan-out has to make."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple
from uuid import uuid4

from runs.engine.fan_out.driver import Driver
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.staging.stage import Stage
from runs.engine.fan_out.worker import CallQueue
from runs.engine.reuse.work import CALL, Work
from runs.engine.run.records import packed, unpacked
from workflows.definition.calling import FanOut
from workflows.definition.library import Library, reference

# The kinds of note that a fan-out's workers leave in the ledger.
FAILED, EXPORTED, INVITATION = "failed", "exported", "invitation"


class PendingCall(NamedTuple):
    row: int
    # Its record, as far as that is known beforehand. New calls that are alike share one until
    # they are taken.
    work: Work
    # The id of the record that this replaces.
    replacing: str | None


@dataclass(frozen=True)
class PendingCalls:
    """One try of a fan-out, as every thread needs to know it."""

    place_key: str
    plan: Plan
    revision: int
    stage: Stage
    pending: list[PendingCall]
    # The destinations that more than one call writes to.
    shared: frozenset[str]
    # The destinations that nobody else may have written, each with the content that it must have.
    guarded: dict[str, int]

    @property
    def call_queue(self) -> CallQueue:
        return CallQueue(self.stage.schema)

    @property
    def may_be_batched(self) -> bool:
        """Whether each table input is the same view for all calls, but for its filter."""
        tables = {port: b.table for port, b in self.plan.step.inputs.items() if b.table}
        staged = (self.stage.inputs.get(port, {}).values() for port in tables)
        return (
            all(copies and all(copy.viewed for copy in copies) for copies in staged)
            and not any(table.variables & self.plan.varying for table in tables.values())
            and not self.stage.may_read_more
        )

    def take(self, number: int) -> PendingCall:
        """With a record of its own."""
        call, own = self.pending[number], uuid4().hex
        unit = CALL + self.plan.driver.keys[call.row]
        if unit == call.work.unit:
            return call
        return call._replace(work=replace(call.work, id=own, seed=own, unit=unit))

    def to_json(self) -> dict[str, Any]:
        return {
            "step": self.plan.step.model_dump(mode="json", exclude_none=True),
            "scope": packed(self.plan.scope),
            "minds_order": self.plan.minds_order,
            "driver": self.plan.driver.to_json(),
            "stage": asdict(self.stage),
            "pending": [(row, work.id, replacing) for row, work, replacing in self.pending],
            "works": {work.id: work.to_json() for _, work, _ in self.pending},
            "shared": list(self.shared),
            "guarded": self.guarded,
        }

    @classmethod
    def from_json(cls, key: str, data: dict[str, Any], library: Library) -> "PendingCalls":
        step = FanOut.of_type(data["step"])
        assert isinstance(step, FanOut)
        macro = library(reference(step))
        assert macro
        works = {name: Work.from_json(work) for name, work in data["works"].items()}
        scope, driver = unpacked(data["scope"]), Driver.from_json(data["driver"])
        return cls(
            key,
            Plan(step, macro.document, scope, driver, data["minds_order"]),
            macro.revision,
            Stage.from_json(data["stage"]),
            [PendingCall(row, works[work], old) for row, work, old in data["pending"]],
            frozenset(data["shared"]),
            data["guarded"],
        )

    def note_name(self, kind: str, name: object = "") -> str:
        return f"{kind}:{self.stage.schema}:{name}"

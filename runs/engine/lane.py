"""Making the calls of a fan-out, one after another, on one connection."""

import secrets
from dataclasses import dataclass
from typing import Any

from macroportal.messages import Problem
from macroportal.warehouse.failures import Disconnected
from macroportal.warehouse.publishing import publish
from macroportal.warehouse.sessions import Session
from macroportal.warehouse.waiting import WaitingArea
from runs.engine.call import Call, recorded
from runs.engine.crew import Turnstile
from runs.engine.environment import Environment
from runs.engine.exports import Exports, release
from runs.engine.fusion import Fuser
from runs.engine.outputs import Outputs
from runs.engine.plan import Plan, exported_twice
from runs.engine.records import CallRecord, pairs
from runs.engine.stage import Stage, StagedSources
from workflows.definition.calling import OnError

# The ledger's unit for a call that has succeeded starts so, and ends in its driver row's index.
CALL = "call:"


@dataclass(frozen=True)
class Assignment:
    """One try of a fan-out, as every lane needs to know it."""

    path: str
    plan: Plan
    revision: int
    stage: Stage
    # The indexes of the driver rows that are still to be called.
    pending: list[int]
    # The destinations that more than one call feeds.
    shared: frozenset[str]

    @property
    def turnstile(self) -> Turnstile:
        return Turnstile(self.stage.schema)

    @property
    def failed(self) -> str:
        """How the ledger's units for this try's failures start."""
        return f"failed:{self.stage.schema}:"


class Lane:
    def __init__(self, environment: Environment, assignment: Assignment, session: Session) -> None:
        self._environment = environment
        self._assignment = assignment
        self._session = session
        self._name = secrets.token_hex(6)
        self._sources = StagedSources(session, assignment.stage)
        self._fuser = Fuser(assignment.plan.macro)
        self._waiting = WaitingArea(session, environment.ledger.waiting_schema(assignment.path))

    def make_call(self, number: int) -> None:
        environment, assignment = self._environment, self._assignment
        index, step = assignment.pending[number], assignment.plan.step
        bound = assignment.plan.call(index)
        record = CallRecord(
            path=assignment.path,
            step=step.name,
            macro=step.macro,
            revision=assignment.revision,
            index=index,
            driver=bound.driver,
            inputs=bound.inputs,
        )
        try:
            with (
                recorded(environment, record),
                Exports(environment).inner(self._session) as exports,
            ):
                self._session.atomically(
                    lambda: self._make(Call(environment, bound, record, exports, self._fuser))
                )
        except Disconnected:
            raise
        except Problem as problem:
            if step.on_error is OnError.STOP:
                assignment.turnstile.close(self._session)
            unit = f"{assignment.failed}{index}"
            self._session.execute(
                environment.ledger.entry(assignment.path, unit, problem.message.to_json())
            )
        else:
            release(environment, exports.held)

    def _make(self, call: Call) -> None:
        self._sources.begin()
        call.make(self._sources, lambda outputs: self._deliver(call, outputs))

    def _deliver(self, call: Call, outputs: Outputs) -> None:
        """Publish what this call alone feeds, and leave the rest to wait for the other calls."""
        ledger, path, record = self._environment.ledger, self._assignment.path, call.record
        own = [d for d in outputs.deliveries if d.destination not in self._assignment.shared]
        for delivery in outputs.deliveries:
            if delivery.destination in self._assignment.shared:
                for piece in delivery.pieces:
                    self._waiting.park(delivery.destination, self._name, record.index, piece)
        for document in sorted(call.exports.held):
            if not ledger.claim(self._session, path, f"export:{document}"):
                raise exported_twice(document)
        publish(self._sources.caller, own)
        self._sources.end()
        self._session.defer(
            ledger.entry(path, f"{CALL}{record.index}", self._mark(call, outputs)),
            *([ledger.wrote(path, [delivery.destination for delivery in own])] if own else []),
        )

    def _mark(self, call: Call, outputs: Outputs) -> dict[str, Any]:
        """Enough to write the call's record again, if the worker dies before it has."""
        record = call.record
        return {
            "files": call.exports.held,
            "warned": bool(record.warnings),
            "call": {
                "id": record.id.hex,
                "run_id": self._environment.run.id.hex,
                "step": record.step,
                "macro": record.macro,
                "revision": record.revision,
                "driver": pairs(record.driver),
                "inputs": pairs(record.inputs),
                "rows": outputs.rows,
            },
        }

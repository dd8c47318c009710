"""Making the calls of a fan-out, one after another, on one connection."""

import secrets
from dataclasses import dataclass
from typing import Any

from macroportal.messages import Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.entries import CALL
from macroportal.warehouse.ledger.waiting import WaitingArea
from macroportal.warehouse.tables.publishing import publish
from runs.engine.call.chains import ChainRunner
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner, recorded
from runs.engine.fan_out.plan import Plan, exported_twice
from runs.engine.fan_out.staging.stage import Stage, StagedSources
from runs.engine.fan_out.worker import CallQueue
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports, release
from runs.engine.run.records import CallRecord, pairs
from workflows.definition.calling import OnError


@dataclass(frozen=True)
class PendingCalls:
    """One try of a fan-out, as every thread needs to know it."""

    path: str
    plan: Plan
    revision: int
    stage: Stage
    # The indexes of the driver rows that are still to be called.
    pending: list[int]
    # The destinations that more than one call feeds.
    shared: frozenset[str]

    @property
    def call_queue(self) -> CallQueue:
        return CallQueue(self.stage.schema)

    @property
    def failed(self) -> str:
        """How the ledger's units for this try's failures start."""
        return f"failed:{self.stage.schema}:"


class CallThread:
    def __init__(self, environment: Environment, work: PendingCalls, session: Session) -> None:
        self._environment = environment
        self._work = work
        self._session = session
        self._name = secrets.token_hex(6)
        self._sources = StagedSources(session, work.stage)
        self._chains = ChainRunner(work.plan.macro)
        self._waiting = WaitingArea(session, environment.ledger.waiting_schema(work.path))

    def make_call(self, number: int) -> None:
        environment, work = self._environment, self._work
        index, step = work.pending[number], work.plan.step
        bound = work.plan.call(index)
        record = CallRecord(
            path=work.path,
            step=step.name,
            macro=step.macro,
            revision=work.revision,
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
                    lambda: self._make(
                        CallRunner(environment, bound, record, exports, self._chains)
                    )
                )
        except Disconnected:
            raise
        except Problem as problem:
            if step.on_error is OnError.STOP:
                work.call_queue.close(self._session)
            unit = f"{work.failed}{index}"
            self._session.execute(
                environment.ledger.entry(work.path, unit, problem.message.to_json())
            )
        else:
            release(environment, exports.held)

    def _make(self, call: CallRunner) -> None:
        call.make(self._sources, lambda outputs: self._deliver(call, outputs))

    def _deliver(self, call: CallRunner, outputs: Outputs) -> None:
        """Publish what this call alone feeds, and leave the rest to wait for the other calls."""
        ledger, path, record = self._environment.ledger, self._work.path, call.record
        own = [d for d in outputs.deliveries if d.destination not in self._work.shared]
        for delivery in outputs.deliveries:
            if delivery.destination in self._work.shared:
                for row_set in delivery.row_sets:
                    self._waiting.keep(delivery.destination, self._name, record.index, row_set)
        for document in sorted(call.exports.held):
            if not ledger.claim(self._session, path, f"export:{document}"):
                raise exported_twice(document)
        publish(self._sources.caller, own)
        self._session.defer(
            ledger.entry(path, f"{CALL}{record.index}", self._mark(call, outputs)),
            *([ledger.wrote(path, [delivery.destination for delivery in own])] if own else []),
        )

    def _mark(self, call: CallRunner, outputs: Outputs) -> dict[str, Any]:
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

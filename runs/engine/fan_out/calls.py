"""Making the calls of a fan-out, one after another, on one connection."""

import secrets
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions, waiting
from macroportal.warehouse.ledger.locked import give_versions, locked
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.publishing import publish
from runs.engine.call.chains import ChainRunner
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner, recorded
from runs.engine.fan_out.driver import Driver
from runs.engine.fan_out.plan import Plan, exported_twice
from runs.engine.fan_out.staging.stage import Stage, StagedSources
from runs.engine.fan_out.worker import CallQueue, FanOutWorker
from runs.engine.reuse import wording
from runs.engine.reuse.recording import commit_with
from runs.engine.reuse.work import Work
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports, release
from runs.engine.run.records import CallRecord, packed, pairs, unpacked
from workflows.definition.calling import FanOut, OnError
from workflows.definition.library import Library, reference

# The kinds of note that a fan-out's workers leave in the ledger.
FAILED, EXPORTED, INVITATION = "failed", "exported", "invitation"


class PendingCall(NamedTuple):
    row: int
    # Its record, as far as that is known beforehand, and the id of the one that this replaces.
    work: Work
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

    def to_json(self) -> dict[str, Any]:
        return {
            "step": self.plan.step.model_dump(mode="json", exclude_none=True),
            "scope": packed(self.plan.scope),
            "driver": self.plan.driver.to_json(),
            "stage": asdict(self.stage),
            "pending": [(row, work.to_json(), replacing) for row, work, replacing in self.pending],
            "shared": list(self.shared),
            "guarded": self.guarded,
        }

    @classmethod
    def from_json(cls, key: str, data: dict[str, Any], library: Library) -> "PendingCalls":
        step = FanOut.of_type(data["step"])
        assert isinstance(step, FanOut)
        macro = library(reference(step))
        assert macro
        return cls(
            key,
            Plan(step, macro.document, unpacked(data["scope"]), Driver.from_json(data["driver"])),
            macro.revision,
            Stage.from_json(data["stage"]),
            [PendingCall(row, Work.from_json(work), old) for row, work, old in data["pending"]],
            frozenset(data["shared"]),
            data["guarded"],
        )

    def worker(self, environment: Environment, session: Session) -> FanOutWorker:
        return FanOutWorker(
            environment,
            session,
            self.call_queue,
            len(self.pending),
            self.plan.step.concurrency,
            lambda own_session: CallThread(environment, self, own_session).make_call,
        )

    def note_name(self, kind: str, name: object = "") -> str:
        return f"{kind}:{self.stage.schema}:{name}"


class CallThread:
    def __init__(self, environment: Environment, calls: PendingCalls, session: Session) -> None:
        self._environment = environment
        self._calls = calls
        self._session = session
        self._name = secrets.token_hex(6)
        self._sources = StagedSources(session, calls.stage)
        self._chains = ChainRunner(calls.plan.macro)

    def make_call(self, number: int) -> None:
        environment, calls, session = self._environment, self._calls, self._session
        pending, step = calls.pending[number], calls.plan.step
        bound = calls.plan.call(pending.row)
        record = CallRecord(
            id=UUID(pending.work.id),
            path=pending.work.path,
            step=step.name,
            macro=step.macro,
            revision=calls.revision,
            index=pending.row,
            driver=bound.driver,
            inputs=bound.inputs,
        )

        def make() -> None:
            exports.discard()
            call = CallRunner(environment, bound, record, exports, self._chains)
            call.make(self._sources, partial(self._deliver, pending, call))

        try:
            with recorded(environment, record), Exports(environment).inner(session) as exports:
                session.atomically(make)
        except Disconnected:
            raise
        except Problem as problem:
            if step.on_error is OnError.STOP:
                calls.call_queue.close(session)
            name = calls.note_name(FAILED, pending.row)
            environment.ledger.note(session, calls.place_key, name, problem.message.to_json())
        else:
            release(environment.documents, exports.held)

    def _deliver(self, pending: PendingCall, call: CallRunner, outputs: Outputs) -> None:
        """Publish the call's own destinations, and leave the rest to wait for the other calls."""
        calls, ledger, session = self._calls, self._environment.ledger, self._session
        kept = {
            delivery.destination: [
                waiting.keep(
                    session,
                    ledger.lineage,
                    delivery.destination + self._name,
                    pending.work.id,
                    rows,
                )
                for rows in delivery.row_sets
            ]
            for delivery in outputs.deliveries
            if delivery.destination in calls.shared
        }
        for path in sorted(call.exports.held):
            if not ledger.note(
                session, calls.place_key, calls.note_name(EXPORTED, digest(path)), None
            ):
                raise exported_twice(path)
        own = [delivery for delivery in outputs.deliveries if delivery.destination not in kept]
        publish(self._sources.caller, own, warnings := list[Message]())
        work = pending.work
        befores = {item: write.before for item, write in work.writes.items()}
        writes = {
            i: work.written(i, intent, befores.get(i, ABSENT))
            for i, intent in session.accesses.writes.items()
        }
        work = replace(
            work,
            reads={**work.reads, **self._checked_reads(call), **call.exports.reads},
            writes=writes | call.exports.writes(session),
            result=_result(call, outputs, kept) | {"warnings": [w.to_json() for w in warnings]},
        )
        commit_with(session, ledger, work, pending.replacing, calls.stage.schema)

    def _checked_reads(self, call: CallRunner) -> dict[Item, int]:
        """Its dimensions, and what it read outside the stage, which must not have changed since."""
        calls, session = self._calls, self._session
        stage, bound = calls.stage, call.bound
        tables = ((port, bound.source(port)) for port in bound.step.inputs)
        unstaged = [table for port, table in tables if table and not stage.staged(port, table)]
        live = {Item(item) for table in unstaged for item in stage.reads[table]}
        written = session.accesses.writes.keys()
        if stage.calls_functions:
            used = locked(session)
            live |= used.reads - session.accesses.reads - used.writes.keys()
            # What a trigger on its destination writes is no result of the call.
            give_versions(session, {i: used.writes[i] for i in used.writes.keys() - written})
        guarded = {item for item in written if item in calls.guarded}
        seen = versions.current(session, live | guarded, holding=guarded) if live or guarded else {}
        wanted = {item: stage.contents[item] for item in live if item in stage.contents}
        lineage = self._environment.ledger.lineage
        wanted |= {item: calls.guarded[item] for item in guarded if seen[item].lineage != lineage}
        for item, content in wanted.items():
            if seen[item].content != content:
                raise Problem.of(wording.written_meanwhile(item))
        dimensions = {item: stage.contents.get(item, ABSENT) for item in session.accesses.reads}
        return dimensions | {item: seen[item].content for item in live}


def _result(call: CallRunner, outputs: Outputs, kept: dict[str, list[str]]) -> dict[str, Any]:
    record = call.record
    return {
        "files": call.exports.held,
        "listed": call.exports.listed,
        "warning": next((warning.to_json() for warning in record.warnings), None),
        "waiting": kept,
        # Enough to write the call's record again, if the worker dies before it has.
        "call": {
            "index": record.index,
            "step": record.step,
            "macro": record.macro,
            "revision": record.revision,
            "driver": pairs(record.driver),
            "inputs": pairs(record.inputs),
            "rows": outputs.rows,
        },
    }

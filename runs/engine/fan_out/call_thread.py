"""Making the calls of a fan-out on one connection: in batches where they are small, else alone."""

import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from uuid import UUID

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.tables.with_queries import CannotCompile
from runs.engine.call.batches import BatchRunner
from runs.engine.call.binding import BoundCall
from runs.engine.call.chains import ChainRunner
from runs.engine.call.compiling import Compilers
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner, recorded
from runs.engine.fan_out.batch_size import GIVE_UP_SECONDS, BatchSize
from runs.engine.fan_out.delivering import Deliverer, MadeCall
from runs.engine.fan_out.pending import FAILED, PendingCall, PendingCalls
from runs.engine.fan_out.staging.stage import StagedSources
from runs.engine.fan_out.worker import FanOutWorker
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports, release
from runs.engine.run.records import CallRecord
from runs.models import State
from workflows.definition.calling import OnError

NOT_STARTED = Message("Never started")


def worker_for(environment: Environment, session: Session, calls: PendingCalls) -> FanOutWorker:
    return FanOutWorker(
        environment,
        session,
        calls.call_queue,
        len(calls.pending),
        calls.plan.step.concurrency,
        lambda own_session: CallThread(environment, calls, own_session).make_calls,
    )


class CallThread:
    def __init__(self, environment: Environment, calls: PendingCalls, session: Session) -> None:
        self._environment = environment
        self._calls, self._queue, self._step = calls, calls.call_queue, calls.plan.step
        self._session = session
        self._sources = StagedSources(session, calls.stage)
        self._deliverer = Deliverer(environment, calls, self._sources)
        compilers = Compilers()
        self._chains = ChainRunner(compilers)
        self._batches = (
            BatchRunner.of(calls.plan.macro, compilers) if calls.may_be_batched else None
        )
        self._size = BatchSize(self._step.concurrency, len(self._step.outputs))
        self._left = len(calls.pending)

    def make_calls(self) -> bool:
        """Take the next few from the queue, and make them. False once it has none."""
        total = len(self._calls.pending)
        count = self._size.next(self._left) if self._batches else 1
        numbers = [number for number in self._queue.take(self._session, count) if number < total]
        if not numbers:
            return False
        self._left = total - numbers[-1] - 1
        taken = [self._calls.take(number) for number in numbers]
        if len(taken) == 1:
            self._make_alone(taken[0])
            return True
        for pending in self._make_together(taken):
            if self._step.on_error is OnError.STOP and self._queue.state(self._session)[1]:
                self._note_failure(pending, NOT_STARTED)
            else:
                self._make_alone(pending)
        return True

    def _make_alone(self, pending: PendingCall) -> None:
        environment, session = self._environment, self._session
        bound = self._calls.plan.call(pending.row)
        record = self._record(pending, bound)

        def make() -> None:
            exports.discard()
            call = CallRunner(environment, bound, record, exports, self._chains)
            call.make(
                self._sources,
                lambda outputs: self._deliverer.deliver([MadeCall(pending, call, outputs)]),
            )

        began = time.monotonic()
        try:
            with recorded(environment, record), Exports(environment).inner(session) as exports:
                session.atomically(make)
        except Disconnected:
            raise
        except Problem as problem:
            self._size.start_again()
            if self._step.on_error is OnError.STOP:
                self._queue.close(session)
            self._note_failure(pending, problem.message)
        else:
            release(environment.documents, exports.held)
            self._size.after_call(time.monotonic() - began, record)

    def _make_together(self, taken: Sequence[PendingCall]) -> Sequence[PendingCall]:
        """In one transaction. Returns the calls left to make alone: all, after any error."""
        environment, session, batches = self._environment, self._session, self._batches
        assert batches
        calls = [
            CallRunner(environment, bound, self._record(one, bound), Exports(environment))
            for one in taken
            for bound in [self._calls.plan.call(one.row)]
        ]
        began, limit = time.monotonic(), StopSignal(session.stop, GIVE_UP_SECONDS)
        made: list[MadeCall] = []

        def deliver(outputs: Mapping[int, Outputs]) -> None:
            places = list(outputs)
            if self._step.on_error is OnError.STOP:
                # A call that is left to be made alone may yet fail, and none may come after it.
                places = list(takewhile(outputs.__contains__, range(len(taken))))
            made.extend(MadeCall(taken[place], calls[place], outputs[place]) for place in places)
            if made:
                self._deliverer.deliver(made)

        try:
            with session.transaction():
                batches.make(calls, self._sources, limit, deliver)
        except Disconnected:
            raise
        except (Problem, Interrupted) as error:
            session.stop.check()
            self._size.start_again()
            if limit.timed_out or isinstance(error, CannotCompile):
                self._batches = None
            return taken
        for _, call, outputs in made:
            call.note(outputs)
            call.record.state, call.record.batch = State.SUCCEEDED, len(made)
            environment.record_writer.note(call.record)
        self._size.after_batch(time.monotonic() - began, [call.record for call in calls])
        done = {one.pending.row for one in made}
        return [pending for pending in taken if pending.row not in done]

    def _record(self, pending: PendingCall, bound: BoundCall) -> CallRecord:
        return CallRecord(
            id=UUID(pending.work.id),
            path=pending.work.path,
            step=self._step.name,
            macro=self._step.macro,
            revision=self._calls.revision,
            index=pending.row,
            driver=bound.driver,
            inputs=bound.inputs,
        )

    def _note_failure(self, pending: PendingCall, why: Message) -> None:
        name = self._calls.note_name(FAILED, pending.row)
        self._environment.ledger.note(self._session, self._calls.place_key, name, why.to_json())

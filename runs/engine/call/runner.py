"""One call of a macro, inside its caller's transaction."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NoReturn

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Collision, Disconnected
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.dimensions.members import members_query
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.publishing import publish
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall, bind, callee_of
from runs.engine.call.chains import ChainRunner
from runs.engine.call.inputs import Sources
from runs.engine.call.outputs import Outputs, collect
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.records import CallRecord, StepRecord, as_grid
from runs.engine.run.unused_exports import UnusedExports
from runs.engine.step import Perform, message_of, run_step
from runs.models import State
from workflows.definition.calling import MacroCall
from workflows.definition.context import SAMPLE_ROWS, StepContext
from workflows.definition.document import Document
from workflows.definition.macro_tests import MAX_ROWS
from workflows.definition.passing import unkept_outputs
from workflows.definition.ports import PortKind
from workflows.definition.prechecks import step_failed
from workflows.definition.rules import forbidden_in_macro
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


class _NoCalls:
    def call(self, context: StepContext) -> NoReturn:
        raise NotImplementedError


@dataclass
class CallRunner:
    environment: Environment
    bound: BoundCall
    record: CallRecord
    exports: Exports
    chains: ChainRunner | None = None
    # The inputs, and what the steps set. The caller's variables are not in sight.
    values: dict[str, Value] = field(default_factory=dict)

    def make(self, sources: Sources, deliver: Callable[[Outputs], None]) -> Outputs:
        """Needs an open transaction, whose rollback is all the clean-up that a failure takes."""
        with Scratch(sources.caller, self.record.id).created() as scratch:
            self.take_inputs(scratch, sources)
            with scratch.sealed():
                self._run_steps(scratch)
            outputs = collect(scratch, self.bound, self.values, is_tested=self.is_tested)
            deliver(outputs)
        self.note(outputs)
        return outputs

    def take_inputs(self, scratch: Scratch, sources: Sources) -> None:
        self._set_values(scratch)
        self._bring_in_tables(scratch, sources)

    def context(self, scratch: Scratch) -> StepContext:
        """For steps to describe themselves in."""
        return StepContext(scratch, self._scope, self.exports, _NoCalls())

    def note(self, outputs: Outputs) -> None:
        self.record.rows, self.record.outputs = outputs.rows, outputs.values
        self.record.tables = [delivery.destination for delivery in outputs.deliveries]
        self.record.documents = list(self.exports.held)

    @property
    def is_tested(self) -> bool:
        """Whether it is the call that a test run makes."""
        return self.environment.is_test and self.record.parent is None

    def _set_values(self, scratch: Scratch) -> None:
        self.record.inputs = self.bound.inputs
        if self.bound.problem:
            raise self.bound.problem
        self.values = dict(self.bound.inputs)
        for port in self.bound.macro.inputs:
            if port.kind is PortKind.DIMENSION:
                with port.blamed(scratch.session):
                    members_query(scratch.session, self.values[port.name], scratch.members)

    def _bring_in_tables(self, scratch: Scratch, sources: Sources) -> None:
        self.record.sources = []
        for port in self.bound.macro.inputs:
            if port.kind is PortKind.TABLE:
                with port.blamed(scratch.session):
                    if port.name in self.bound.step.inputs:
                        self.record.sources.append(self.bound.selection(port.name))
                    sources.bring_in(scratch, port, self.bound)

    def _run_steps(self, scratch: Scratch) -> None:
        macro = self.bound.macro
        for step in macro.steps:
            if step.effect:
                raise Problem.of(forbidden_in_macro(step))
        records = self.record.steps = [StepRecord(step=step) for step in macro.ordered_steps]
        try:
            if self.chains:
                run_alone = partial(self._run_step, scratch)
                self.chains.run(macro, records, scratch, self.context, run_alone)
            else:
                for record in records:
                    self._run_step(scratch, record)
        finally:
            for record in records:
                if record.state is State.QUEUED:
                    record.state = State.SKIPPED
            if self.environment.is_test:
                self._keep_samples(scratch)

    def _run_step(self, scratch: Scratch, record: StepRecord) -> None:
        step, session, environment = record.step, scratch.session, self.environment
        # A savepoint costs time, and is needed only where the call outlives the step's failure.
        may_fail_alone = step.continue_on_error or step.retries or environment.is_test

        def attempt(stop: StopSignal, perform: Perform) -> State:
            with (
                session.transaction() if may_fail_alone else nullcontext(),
                self.exports.inner(session) as exports,
                CallEngine(
                    environment, self.bound.macro, step, self.record.path, self.record, self.chains
                ) as engine,
                session.stopped_by(stop),
            ):
                context = StepContext(
                    scratch, self._scope, exports, engine, grants=environment.grants
                )
                state = perform(context)
                self._unused_exports.note(step, step.name, (), exports.held)
            self.values |= context.assigned
            return state

        self._unused_exports.leave_to(step, self._scope)
        # After a collision the whole call runs again, and a lost connection has ended it.
        run_step(record, session.stop, attempt, fatal=(Collision, Disconnected))
        if record.error:
            failure = step_failed(step.name, record.error, self.bound.macro.name)
            if not step.continue_on_error:
                raise Problem.of(failure)
            warning = Message("The call went on after a failure. %(reason)s", reason=failure)
            record.report.warnings.append(warning)

    @cached_property
    def _unused_exports(self) -> UnusedExports:
        return UnusedExports(self.environment.library)

    @property
    def _scope(self) -> Scope:
        return self.bound.scope_inside(self.environment.scope, self.values)

    def _keep_samples(self, scratch: Scratch) -> None:
        self.record.samples = []
        session = scratch.session
        with suppress(Problem, Interrupted), session.transaction():
            for table in catalog.list_tables(session, scratch.schema):
                if table.name.startswith("spare_"):
                    continue
                query = sql.SQL("table {}").format(scratch.table(table.name))
                first = scratch.rows(sql.SQL("{} limit {}").format(query, SAMPLE_ROWS))
                columns, count = scratch.columns(table.name), scratch.count(query)
                types = {column.name: column.base_type for column in columns}
                empty = {"columns": list(types), "rows": []}
                sample = {"name": table.name, "row_count": count, "types": types}
                if count <= MAX_ROWS:
                    sample["checksum"] = Checksum(columns).of(scratch, scratch.table(table.name))
                self.record.samples.append(sample | (as_grid(first) or empty))


@contextmanager
def recorded(environment: Environment, record: CallRecord) -> Iterator[None]:
    """Put this around the call's whole transaction, so that “succeeded” means committed."""
    record.start()
    environment.record_writer.note(record)
    try:
        yield
    except Interrupted:
        record.end(State.STOPPED)
        raise
    except Problem as problem:
        record.end(State.FAILED, problem.message)
        raise
    except Exception as exception:
        message = message_of(exception)
        record.end(State.FAILED, message)
        raise Problem.of(message) from exception
    else:
        record.end(State.SUCCEEDED)
    finally:
        environment.record_writer.note(record)


@dataclass
class CallEngine(ExitStack):
    """For one try of a step that may call a macro. Its exit ends the call's record."""

    environment: Environment
    holder: Document
    step: Step
    path: str
    parent: CallRecord | None = None
    chains: ChainRunner | None = None
    record: CallRecord | None = None

    def __post_init__(self) -> None:
        super().__init__()

    def sources(self, caller: Workspace) -> Sources:
        return Sources(caller)

    def call(self, context: StepContext) -> int | None:
        step = self.step
        assert isinstance(step, MacroCall)
        macro = callee_of(step, self.holder, self.environment.library)
        # After a collision, this is the same call again.
        if self.record is None:
            self.record = CallRecord(
                path=self.path,
                step=step.name,
                macro=step.macro,
                revision=macro.revision,
                parent=self.parent.id if self.parent else None,
                index=self.parent.index if self.parent else 0,
            )
            self.enter_context(recorded(self.environment, self.record))

        def deliver(outputs: Outputs) -> None:
            publish(context.space, outputs.deliveries, context.report.warnings)

        assert isinstance(context.files, Exports)
        bound = bind(step, macro.document, context.variables, {})
        call = CallRunner(self.environment, bound, self.record, context.files, self.chains)
        outputs = call.make(self.sources(context.space), deliver)
        for port, binding in step.outputs.items():
            if binding.variable:
                context.assigned[binding.variable] = outputs.values[port]
        context.report.warnings += self.record.warnings
        context.report.warnings += () if call.is_tested else unkept_outputs(step, macro.document)
        return outputs.rows

"""Runs an ordinary workflow: each step in a transaction of its own, on the project's tables."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from uuid import UUID, uuid5

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.ledger.entries import STEP
from macroportal.warehouse.sql.placeholders import Variables, evaluate
from macroportal.warehouse.sql.values import Value
from runs.engine.call.binding import callee_of
from runs.engine.call.runner import CallEngine
from runs.engine.fan_out.driver import read_once
from runs.engine.fan_out.runner import FanOutRunner
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports, release
from runs.engine.run.records import StepRecord, described, unpacked
from runs.engine.step import Work, run_step
from runs.engine.workflow.attempt import Attempt
from runs.engine.workflow.graph import WorkflowLocks, run_graph
from runs.engine.workflow.resuming import Resumption, resume
from runs.models import State
from workflows.definition.calling import FanOut, Loop, OnError, SubWorkflow
from workflows.definition.context import StepContext
from workflows.definition.document import Document
from workflows.definition.graph import ancestors
from workflows.definition.prechecks import step_failed, unordered
from workflows.definition.scopes import Scope


def step_id(run: UUID, path: str) -> UUID:
    return uuid5(run, path)


@dataclass
class WorkflowRunner:
    environment: Environment
    document: Document
    stop: StopSignal
    scope: Scope
    prefix: str = ""
    depth: int = 0
    turn_row: Variables = field(default_factory=dict)
    # Whether an earlier try may have done some of it.
    resumed: bool = False
    records: dict[str, StepRecord] = field(init=False)
    _resumption: Resumption = field(init=False, default_factory=Resumption)
    # The variables that each step has set.
    _assigned: dict[str, Variables] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.records = {
            step.name: StepRecord(
                id=step_id(self.environment.run.id, self.prefix + step.name),
                step=step,
                path=self.prefix + step.name,
                depth=self.depth,
                position=position,
                turn_row=self.turn_row,
            )
            for position, step in enumerate(self.document.steps)
        }

    def run(self, only: Collection[str] | None = None) -> None:
        """Raises the problem of the first step that failed, once all that can run has run."""
        failures: list[Message] = []
        races = {finding.step: finding.message for finding in unordered(self.document)}
        turns = WorkflowLocks(self.environment.library)

        def run_node(name: str) -> bool:
            record = self.records[name]
            if only is not None and name not in only:
                return True
            with turns.taken_by(record.step):
                self._run_step(record, races.get(name))
            if record.error is None or record.step.continue_on_error:
                return True
            inside = self.document.name if self.depth else None
            failures.append(step_failed(name, record.error, inside))
            return False

        try:
            if self.resumed:
                with self.environment.session(self.stop) as session:
                    self._resumption = resume(
                        self.environment, session, self.document, self.prefix, only
                    )
            run_graph(self.document.graph, run_node)
        finally:
            for record in self.records.values():
                if record.state is State.QUEUED:
                    record.state = State.SKIPPED
                    self.environment.record_writer.note(record)
        if failures:
            raise Problem.of(failures[0])

    def assigned(self, before: str | None = None) -> dict[str, Value]:
        """What its steps have set. A step sees none of it but from those that it waits for."""
        names = [step.name for step in self.document.ordered_steps if step.name in self._assigned]
        earlier = self._ancestors[before] if before and names else names
        return {k: v for name in names if name in earlier for k, v in self._assigned[name].items()}

    @cached_property
    def _ancestors(self) -> dict[str, set[str]]:
        return ancestors(self.document.graph)

    def warnings(self) -> Iterator[Message]:
        """Those of its steps, and the failures that it went past."""
        for name, record in self.records.items():
            passed_over = [record.error] if record.error and record.step.continue_on_error else []
            for reason in (*passed_over, *record.report.warnings):
                yield step_failed(name, reason, self.document.name)

    def _run_step(self, record: StepRecord, race: Message | None) -> None:
        self.stop.check()
        scope = self.scope.after(self.assigned(record.step.name))
        record.variables = {n: scope[n] for _, n in record.step.variables_used() if n in scope}
        try:
            run_step(record, self.stop, partial(self._attempt, record, scope))
            if record.step.name in self._resumption.again:
                note = Message("It was done again, since what an earlier try left is out of date.")
                record.report.notes.append(note)
            if race and record.state is State.SUCCEEDED:
                record.report.warnings.append(race)
        finally:
            self.environment.record_writer.note(record)

    def _attempt(self, record: StepRecord, scope: Scope, stop: StopSignal, work: Work) -> State:
        environment = self.environment
        environment.record_writer.note(record)
        if reason := self._resumption.barred.get(record.step.name):
            raise Problem.of(reason)
        with environment.session(stop) as session:
            marks = environment.ledger.read(session, record.path, STEP)
            if done := marks.get("done"):
                record.report.notes.append(Message("An earlier try had finished it."))
                record.report.warnings += map(Message.from_json, done["warnings"])
            else:
                with (
                    Exports(environment).inner(session) as exports,
                    ProjectEngine(self, record, stop) as engine,
                ):
                    attempt = Attempt(environment, session, record, scope, exports, engine)
                    done = attempt.run(work, begun=bool(marks))
        release(environment, done["files"])
        if done["variables"]:
            self._assigned[record.step.name] = unpacked(done["variables"])
        record.rows, record.tables, record.documents = (
            done["rows"],
            done["tables"],
            done["documents"],
        )
        return State(done["state"])


class ProjectEngine(CallEngine):
    """The engine for a step outside any macro, which may also fan out and run workflows."""

    def __init__(self, workflow: WorkflowRunner, record: StepRecord, stop: StopSignal) -> None:
        super().__init__(workflow.environment, workflow.document, record.step, record.path)
        self._workflow = workflow
        self._step_record = record
        self._stop = stop

    def call(self, context: StepContext) -> int | None:
        match step := self.step:
            case FanOut():
                macro = callee_of(step, self.holder, self.environment.library)
                return FanOutRunner(self.environment, self._step_record, step, macro, context).run()
            case Loop():
                return self._loop(step, context)
            case SubWorkflow():
                self._run_child(step, context, {}, f"{self.path}/")
                return None
        return super().call(context)

    def _loop(self, step: Loop, context: StepContext) -> int:
        driver = read_once(self.environment, self.path, step.driver, context)[1]
        record, total = self._step_record, len(driver.rows)
        record.calls_total = total
        self.environment.record_writer.note(record)
        failures = []
        for index in range(total):
            row = driver.variables(index)
            try:
                self._run_child(step, context, row, f"{self.path}/{index + 1}/")
            except Problem as problem:
                failures.append(described(row, problem.message))
                if step.on_error is OnError.STOP:
                    break
        if failures:
            raise Problem(
                "%(failed)s of %(total)s turns failed. %(first)s",
                failed=len(failures),
                total=total,
                first=failures[0],
            )
        if not total:
            context.report.notes.append(Message("The driver has no row, so nothing was run."))
        return total

    def _run_child(
        self, step: SubWorkflow, context: StepContext, row: dict[str, Value], prefix: str
    ) -> None:
        parent = self._workflow
        document = callee_of(step, self.holder, self.environment.library).document
        outer = {**context.variables, **row}
        own = row | {name: evaluate(value, outer) for name, value in step.variables.items()}
        child = WorkflowRunner(
            self.environment,
            document,
            self._stop,
            context.scope.of_child(document.variables, own, context.assigned),
            prefix=prefix,
            depth=parent.depth + 1,
            turn_row=row,
            resumed=parent.resumed or self._step_record.tries > 1,
        )
        try:
            child.run()
        finally:
            record, inner = self._step_record, child.records.values()
            record.tables = sorted({*record.tables, *(t for r in inner for t in r.tables)})
            # The first is enough to send the reader to the steps under this one.
            if not context.report.warnings and (warning := next(child.warnings(), None)):
                context.report.warnings.append(described(row, warning) if row else warning)
        context.assigned.update({k: v for k, v in child.assigned().items() if k not in own})

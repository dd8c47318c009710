"""One try of a step that commits in parts: a fan-out, a sub-workflow or a loop."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import callee_of
from runs.engine.fan_out.driver import Driver, read_driver
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.review import Review
from runs.engine.fan_out.runner import FanOutRunner
from runs.engine.jobs import keep_or_do
from runs.engine.reuse import jobs
from runs.engine.reuse.tracker import Basis
from runs.engine.reuse.work import Job, Place
from runs.engine.run.exports import Exports
from runs.engine.run.records import NAMES_KEPT, StepRecord
from runs.engine.step import CONDITION_NOT_MET, Perform, condition_holds
from runs.engine.workflow.frame import Frame, Turn
from runs.engine.workflow.turns import check_turns
from runs.models import State
from workflows.definition.calling import FanOut, Loop, OnError, SubWorkflow
from workflows.definition.context import Report, StepContext
from workflows.definition.document import Document
from workflows.definition.driver_names import check_driver_names
from workflows.definition.fields import texts
from workflows.definition.library import Definition
from workflows.definition.passing import Inside
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


class Runner(Protocol):
    records: dict[str, StepRecord]

    def run(self) -> None: ...

    def warnings(self) -> Iterator[Message]: ...


@dataclass
class StepInParts:
    frame: Frame
    record: StepRecord
    place: Place
    scope: Scope
    stop: StopSignal
    new_runner: Callable[[Frame, StopSignal], Runner]
    # Whether it has come to its calls, or to the steps of the workflow that it runs.
    has_begun: bool = False

    def attempt(self, perform: Perform) -> State:
        environment = self.frame.environment
        environment.record_writer.note(self.record)
        with environment.session(self.stop) as session:
            context = StepContext(
                Workspace.of_project(session), self.scope, Exports(environment), self
            )
            state = perform(context, self._holds)
        if state is State.SKIPPED or self.record.rows == 0:
            self._leave_alone()
        if context.assigned:
            self.frame.set_by[self.record.step.name] = context.assigned
        return state

    def call(self, context: StepContext) -> int | None:
        step = self.record.step
        assert isinstance(step, FanOut | SubWorkflow)
        callee = callee_of(step, self.frame.document, self.frame.environment.library)
        if isinstance(step, SubWorkflow):
            for _, message in Inside(step, self.frame.environment.library).ignored_variables():
                raise Problem.of(message)
        if not isinstance(step, FanOut | Loop):
            self.record.reused = self._run_child(step, callee.document, context)
            return None
        if (table := step.driver) is None:
            assert isinstance(step, Loop)
            return self._loop_until(step, callee.document, context)
        check_driver_names(step, callee.document, context)
        job = jobs.driver_job(self.place, table, self.scope)
        rows = self._part(
            context, job, lambda: read_driver(context.space, table, self.scope).to_json()
        )
        if isinstance(step, Loop):
            return self._loop_over(step, callee.document, Driver.from_json(rows), context)
        return self._fan_out(step, callee, Driver.from_json(rows), context)

    def _leave_alone(self) -> None:
        """What it would have written and set rests on its condition and its driver."""
        environment, names = self.frame.environment, self.place.names
        for step in (one.step for one in environment.steps if one.names[: len(names)] == names):
            targets = jobs.targets(self.place, step, self.scope)
            environment.tracker.left_alone(targets, step.variables_set, self.place.sources)

    def _holds(self, step: Step, context: StepContext) -> bool:
        if step.condition is None:
            return True
        job = jobs.condition_job(self.place, step, self.scope)
        quiet = replace(context, report=Report())
        holds = self._test(context, job, lambda: condition_holds(step, quiet))
        if not holds:
            context.report.notes.append(CONDITION_NOT_MET)
        return holds

    def _test(self, context: StepContext, job: Job, holds: Callable[[], bool]) -> bool:
        return bool(self._part(context, job, lambda: {"holds": holds()})["holds"])

    def _part(
        self, context: StepContext, job: Job, do: Callable[[], Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        """A condition, a driver or a loop's test, on which all that the step then does rests."""
        passed = keep_or_do(self.frame.environment.tracker, context.space.session, job, do)
        self.place = replace(self.place, sources=passed.basis.sources, read=passed.basis.read)
        return passed.work.result

    def _fan_out(
        self, step: FanOut, macro: Definition, driver: Driver, context: StepContext
    ) -> int | None:
        environment = self.frame.environment
        minds_order = environment.minds_order(step, self.place)
        plan = Plan(step, macro.document, dict(self.scope), driver, minds_order)
        common = jobs.calls_job(environment.fingerprints, self.place, step, self.scope)
        review = Review(environment.tracker, common, plan, environment.scope, self.stop)
        runner = FanOutRunner(environment, self.record, review, macro.revision, context)
        try:
            return runner.run()
        finally:
            self.has_begun = runner.has_begun

    def _loop_over(
        self, step: Loop, document: Document, driver: Driver, context: StepContext
    ) -> int:
        record, total, failures = self.record, len(driver.rows), []
        warnings = list(
            check_turns(step, self.frame.document, driver, self.frame.environment.library)
        )
        record.calls_total = total
        for index, key in enumerate(driver.keys):
            turn = Turn(index + 1, key, driver.variables(index))
            try:
                record.calls_before += self._run_child(step, document, context, turn)
            except Problem as problem:
                failures.append(turn.described(problem.message))
                if step.on_error is OnError.STOP:
                    break
        context.report.warnings += warnings
        if failures:
            raise Problem(
                "%(failed)s of %(total)s turns failed. %(first)s",
                failed=len(failures),
                total=total,
                first=failures[0],
            )
        if not total:
            context.report.notes.append(Message("The driver has no row, so nothing was run."))
        record.reused = 0 < total == record.calls_before
        return total

    def _loop_until(self, step: Loop, document: Document, context: StepContext) -> int:
        environment, record = self.frame.environment, self.record
        context.report.warnings += check_turns(step, self.frame.document, None, environment.library)
        for number in range(1, step.turn_limit + 1):
            turn = Turn.numbered(number)
            try:
                record.calls_before += self._run_child(step, document, context, turn)
                has_ended = self._has_ended(step, number, context)
            except Problem as problem:
                raise Problem.of(turn.described(problem.message)) from None
            if has_ended:
                basis = Basis(self.place.read, self.place.sources)
                environment.tracker.rest_on(self.place, context.assigned, basis)
                record.calls_total, record.reused = number, number == record.calls_before
                return number
        raise Problem(
            "The loop had not ended after %(limit)s turns, so its results are unfinished. Check "
            "that each turn brings its end nearer, or raise “Most turns”.",
            limit=step.turn_limit,
        )

    def _has_ended(self, step: Loop, number: int, context: StepContext) -> bool:
        job = jobs.end_job(self.place, step, number, context.variables)
        return self._test(context, job, lambda: step.has_ended(context))

    def _run_child(
        self, step: SubWorkflow, document: Document, context: StepContext, turn: Turn | None = None
    ) -> bool:
        """Says whether all its steps were passed over."""
        given = (name for _, text in texts(step.variables) for name in text.variables)
        sources = self.frame.environment.tracker.sources_of_variables(given)
        place = replace(self.place, sources=self.place.sources | sources)
        frame = self.frame.child(step, document, place, context.assigned, turn)
        child, self.has_begun = self.new_runner(frame, self.stop), True
        if turn:
            self.record.last_turn = turn.number
            self.frame.environment.record_writer.note(self.record)
        try:
            child.run()
        finally:
            record, inner = self.record, child.records.values()
            record.tables = sorted({*record.tables, *(t for r in inner for t in r.tables)})
            paths = {*record.documents, *(path for r in inner for path in r.documents)}
            record.documents = sorted(paths)[:NAMES_KEPT]
            # The first is enough to send the reader to the steps under this one.
            if not context.report.warnings and (warning := next(child.warnings(), None)):
                context.report.warnings.append(turn.described(warning) if turn else warning)
        context.assigned.update(frame.handed_back())
        return any(r.reused for r in inner) and all(
            r.reused or r.state is State.SKIPPED for r in inner
        )

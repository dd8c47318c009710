"""Runs an ordinary workflow's steps, on the project's tables."""

from collections.abc import Collection, Iterator
from uuid import UUID, uuid5

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from runs.engine.reuse.tracker import Replan
from runs.engine.reuse.work import PARTS, STEP
from runs.engine.run.records import StepRecord, unpacked
from runs.engine.step import CONDITION_NOT_MET, Perform, run_step
from runs.engine.workflow.frame import Frame
from runs.engine.workflow.graph import run_graph
from runs.engine.workflow.in_parts import StepInParts
from runs.engine.workflow.whole_step import WholeStep
from runs.models import State
from workflows.definition.prechecks import step_failed, unseen_variables


def step_id(run: UUID, path: str) -> UUID:
    return uuid5(run, path)


class WorkflowRunner:
    def __init__(self, frame: Frame, stop: StopSignal) -> None:
        self.frame, self.environment, self.stop = frame, frame.environment, stop
        self.records: dict[str, StepRecord] = {
            step.name: StepRecord(
                id=step_id(self.environment.run.id, frame.path(step)),
                step=step,
                path=frame.path(step),
                depth=len(frame.outer.levels) if frame.outer else 0,
                position=position,
                turn_row=frame.turn.row if frame.turn else {},
            )
            for position, step in enumerate(frame.document.steps)
        }

    def run(self, only: Collection[str] | None = None) -> None:
        """Raises the problem of the first step that failed, once all that can run has run."""
        document, failures, held_up = self.frame.document, list[Message](), set[str]()
        unseen = {finding.step: finding.message for finding in unseen_variables(document)}
        unused = self.environment.unused_exports

        def run_node(name: str) -> None:
            record = self.records[name]
            if held_up.intersection(document.graph[name]):
                held_up.add(name)
            elif only is None or name in only:
                self.stop.check()
                _Tries(self.frame, record).run(self.stop, unseen.get(name))
                if record.state is not State.SUCCEEDED:
                    unused.leave_to(record.step, self.frame.scope_of(record.step))
                if record.error:
                    unused.failed(record.path)
                if record.error and not record.step.continue_on_error:
                    held_up.add(name)
                    inside = document.name if self.frame.outer else None
                    failures.append(step_failed(name, record.error, inside))

        try:
            run_graph(self.frame.order.waits, run_node)
        except Replan:
            # The next pass has its own records for the steps that were not reached.
            self.records = {n: r for n, r in self.records.items() if r.state is not State.QUEUED}
            raise
        finally:
            for record in self.records.values():
                if record.state is State.QUEUED:
                    record.state = State.SKIPPED
                    self.environment.record_writer.note(record)
        if failures:
            for record in self.records.values():
                unused.failed(record.path)
            raise Problem.of(failures[0])

    def warnings(self) -> Iterator[Message]:
        """Those of its steps, and the failures that it went past."""
        for name, record in self.records.items():
            passed_over = [record.error] if record.error and record.step.continue_on_error else []
            for reason in (*passed_over, *record.report.warnings):
                yield step_failed(name, reason, self.frame.document.name)


class _Tries:
    """The tries of one step, in one pass through the run."""

    def __init__(self, frame: Frame, record: StepRecord) -> None:
        self._frame, self._environment, self._record = frame, frame.environment, record
        self._scope = frame.scope_of(record.step)
        self._place = frame.place(record.step, self._scope)
        self._has_parts = self._must_replan = self._is_recorded = False

    def run(self, stop: StopSignal, warning: Message | None) -> None:
        environment, record, key = self._environment, self._record, self._place.key
        if error := environment.failed.get((key, STEP)):
            record.end(State.FAILED, error)
            return
        used = (name for _, name in record.step.variables_used() if name in self._scope)
        record.variables = {name: self._scope[name] for name in used}
        record.tries = environment.tries.get(key, 0)
        try:
            run_step(record, stop, self._attempt)
            if warning and record.state is State.SUCCEEDED:
                record.report.warnings.append(warning)
            environment.failed.pop((key, PARTS), None)
            if record.error:
                environment.failed[key, PARTS if self._has_parts else STEP] = record.error
        finally:
            if not self._is_recorded:
                environment.record_writer.note(record)

    def _attempt(self, stop: StopSignal, perform: Perform) -> State:
        environment, record, key = self._environment, self._record, self._place.key
        if self._must_replan:
            # What the last try finished is known only from the ledger.
            for failed in list(environment.failed):
                if f"{failed[0]}/".startswith(f"{key}/"):
                    del environment.failed[failed]
            inner = [other for other in list(environment.tries) if other.startswith(f"{key}/")]
            environment.tries |= dict.fromkeys(inner, 0) | {key: record.tries - 1}
            environment.tries_used += 1
            raise Replan
        attempt = self._whole if record.step.atomic else self._in_parts
        try:
            return attempt(stop, perform)
        except (Problem, Interrupted) as ending:
            self._must_replan = not record.step.atomic or isinstance(ending, Disconnected)
            raise

    def _whole(self, stop: StopSignal, perform: Perform) -> State:
        record = self._record
        whole = WholeStep(self._frame, record.step, self._place, self._scope)
        work = whole.attempt(record, stop, perform)
        record.reused = work.run != self._environment.run.id.hex
        # An earlier pass did it, and wrote a fuller record.
        is_from_this_run = (
            work is self._environment.tracker.earlier(whole.job) and not record.reused
        )
        self._is_recorded = is_from_this_run and work.path == record.path and record.tries == 1
        if work.result["variables"]:
            self._frame.set_by[record.step.name] = unpacked(work.result["variables"])
        record.rows = work.result["rows"]
        record.tables, record.documents = map(work.names_written, ("table", "document"))
        if record.reused and work.result["state"] == State.SKIPPED:
            record.report.notes.append(CONDITION_NOT_MET)
        return State(work.result["state"])

    def _in_parts(self, stop: StopSignal, perform: Perform) -> State:
        parts = StepInParts(
            self._frame, self._record, self._place, self._scope, stop, WorkflowRunner
        )
        try:
            return parts.attempt(perform)
        finally:
            self._has_parts = parts.has_begun

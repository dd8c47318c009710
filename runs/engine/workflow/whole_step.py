"""A step that is one transaction: kept where it is up to date, or else done."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.publishing import Delivery
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall, bind, callee_of
from runs.engine.call.inputs import SummedSources
from runs.engine.call.runner import CallEngine
from runs.engine.reuse import jobs
from runs.engine.reuse.recording import Recording, enter, renewed
from runs.engine.reuse.work import Job, Place, Work
from runs.engine.run.exports import Exports, release
from runs.engine.run.mailing import RunMailer
from runs.engine.run.records import StepRecord, packed
from runs.engine.step import Perform, condition_holds
from runs.engine.workflow.frame import Frame
from runs.models import State
from workflows.definition.calling import MacroCall
from workflows.definition.context import Report, StepContext
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


class _SummingEngine(CallEngine):
    in_order = False
    summed: SummedSources | None = None

    def sources(self, caller: Workspace) -> SummedSources:
        self.summed = SummedSources(caller, in_order=self.in_order)
        return self.summed


@dataclass
class WholeStep:
    frame: Frame
    step: Step
    place: Place
    scope: Scope

    @cached_property
    def job(self) -> Job:
        job = jobs.step_job(self.frame.environment.fingerprints, self.place, self.step, self.scope)
        # A fault in its bindings is reported when it is run.
        with suppress(Problem):
            if isinstance(self.step, MacroCall):
                call = self._bound(self.step)
                tables = map(Item.table, filter(None, map(call.source, self.step.inputs)))
                writes = {
                    Item.table(name): Delivery(name, to.mode, (), [to.tags]).intent
                    for name, to in call.destinations.items()
                }
                return replace(job, reads=job.reads.union(tables), writes=writes, patterns=())
        return job

    def attempt(self, record: StepRecord, stop: StopSignal, perform: Perform) -> Work:
        environment, job = self.frame.environment, self.job
        tracker = environment.tracker
        reason, old = tracker.reason_to_do(job), tracker.earlier(job)
        kept = old
        if reason:
            tracker.require(job, writes=not reason.unless_same_rows)
            environment.record_writer.note(record)
            with environment.session(stop) as session:
                kept = self._renewed(session, old) if old and reason.unless_same_rows else None
                if kept is None:
                    tracker.require(job, reads=False)
                    work = self._do(session, record, perform)
                    if old:
                        again = Message("It was done again. %(reason)s", reason=reason.message)
                        record.report.notes.append(again)
                    return work
        assert kept
        written = kept.names_written("document")
        environment.unused_exports.note(self.step, self.place.path, kept.reads, written)
        self._pass(kept, is_kept=True)
        record.report.warnings += map(Message.from_json, kept.result["warnings"])
        return kept

    def has_same_rows(self, session: Session, old: Work) -> bool:
        """Whether a call would be given the rows that it was given then. Needs a transaction."""
        assert isinstance(self.step, MacroCall)
        context = self.context(session)
        if not condition_holds(self.step, context):
            return False
        return self._engine().sources(context.space).only_sum(self._bound(self.step)) == old.slices

    def context(self, session: Session) -> StepContext:
        exports = Exports(self.frame.environment)
        return StepContext(Workspace.of_project(session), self.scope, exports, self._engine())

    def _renewed(self, session: Session, old: Work) -> Work | None:
        tracker = self.frame.environment.tracker
        recording = Recording(tracker, session, replace(self.job, writes={}))
        # Whatever is wrong comes again when the call is made.
        with suppress(Problem), session.transaction():
            recording.begin()
            if self.has_same_rows(session, old):
                seen = recording.observed()
                work = renewed(old, tracker.ledger, seen.reads, seen.is_volatile)
                work = replace(work, may_have_read=seen.may_have_read)
                enter(session, tracker.ledger, work, tracker.replaced_id(self.job))
                return work
        return None

    def _do(self, session: Session, record: StepRecord, perform: Perform) -> Work:
        environment = self.frame.environment
        environment.keeping.before(session, environment.tracker, self.job, self.step, self.scope)
        recording = Recording(environment.tracker, session, self.job)
        mailer = RunMailer(environment, self.place.key, session.stop)

        def recorded() -> Work:
            exports.discard()
            recording.begin()
            report = Report()
            space = environment.workspace(session, report.warnings)
            context = StepContext(
                space, self.scope, exports, engine, report, mailer=mailer, grants=environment.grants
            )
            state = perform(context)
            environment.unused_exports.note(self.step, self.place.path, exports.reads, exports.held)
            result: dict[str, Any] = {
                "state": state,
                "rows": record.rows,
                "calls": [engine.record.id.hex] if engine.record else [],
                "variables": packed(context.assigned),
                "warnings": [warning.to_json() for warning in context.report.warnings],
                "files": exports.held,
                "listed": exports.listed,
            }
            environment.tracker.check_folders(self.job, exports.listed)
            summed = engine.summed if state is State.SUCCEEDED else None
            return recording.end(result, exports, summed.checksum if summed else None)

        with Exports(environment).inner(session) as exports, self._engine() as engine:
            work = session.atomically(recorded)
        environment.record_writer.deletions.note(work, environment.tracker)
        self._pass(work, is_kept=False)
        if not environment.is_test:
            release(environment.documents, exports.held)
        return work

    def _pass(self, work: Work, *, is_kept: bool) -> None:
        tracker, job = self.frame.environment.tracker, self.job
        basis = tracker.passed(job, work, is_kept=is_kept)
        unset = self.step.variables_set - work.result["variables"].keys()
        tracker.left_alone(job.writes.keys() - work.writes.keys(), unset, basis.sources)

    def _engine(self) -> _SummingEngine:
        environment, step = self.frame.environment, self.step
        engine = _SummingEngine(environment, self.frame.document, step, self.place.path)
        engine.in_order = isinstance(step, MacroCall) and environment.minds_order(step, self.place)
        return engine

    def _bound(self, step: MacroCall) -> BoundCall:
        macro = callee_of(step, self.frame.document, self.frame.environment.library)
        return bind(step, macro.document, self.scope, {})

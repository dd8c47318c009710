"""One call for each driver row, as the worker that runs the step leads it."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import WITHOUT_WAITING_FOR_DISK
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.kept_copies import keep_copies
from runs.engine.fan_out.call_thread import NOT_STARTED, worker_for
from runs.engine.fan_out.destinations import SharedDestinations
from runs.engine.fan_out.joining import WorkerInviter
from runs.engine.fan_out.nulls import replaced_nulls
from runs.engine.fan_out.pending import EXPORTED, FAILED, PendingCall, PendingCalls
from runs.engine.fan_out.review import Review
from runs.engine.fan_out.staging.filling import staged
from runs.engine.fan_out.staging.slicing import Slicing, slicings_to_stage
from runs.engine.fan_out.staging.stage import Stage
from runs.engine.fan_out.staging.sums import SliceSums
from runs.engine.fan_out.staging.unreceived import report_unreceived
from runs.engine.fan_out.worker import Status
from runs.engine.jobs import Passed
from runs.engine.reuse.recording import enter, renewed
from runs.engine.reuse.work import Job, Reason, Work
from runs.engine.run.environment import Environment
from runs.engine.run.records import CALL_LOST, NAMES_KEPT, StepRecord, described
from workflows.definition.context import Report, StepContext
from workflows.definition.passing import unkept_outputs

WARNINGS_KEPT = 5
PUBLISH_EVERY_SECONDS = 0.5


class FanOutRunner:
    def __init__(
        self,
        environment: Environment,
        record: StepRecord,
        review: Review,
        revision: int,
        context: StepContext,
    ) -> None:
        self._environment = environment
        self._ledger, self._tracker = environment.ledger, review.tracker
        self._record = record
        self._review, self._plan = review, review.plan
        self._revision = revision
        self._report = context.report
        self._session = context.space.session
        self._shared = SharedDestinations(environment, self._session, review)
        # By driver row: the calls that have succeeded or are kept, and those that have failed.
        self._finished: dict[int, Passed] = {}
        failed = environment.failed
        self._failures = {
            i: failed[job.key] for i, job in enumerate(review.calls) if job.key in failed
        }
        self._next_publication = 0.0
        # Whether it has come to keeping or making calls. Until then, a failure is the whole step's.
        self.has_begun = False

    def run(self) -> int | None:
        review, tracker = self._review, self._tracker
        self._record.calls_total = len(review.calls)
        self._environment.record_writer.note(self._record)
        self._note_exports((), self._plan.blind_exports(self._environment.scope))
        reasons = {i: why for i, why in review.reasons().items() if i not in self._failures}
        counting = review.unreceived_job()
        if counting and not tracker.reason_to_do(counting):
            self._say(tracker.past.work[counting.key])
            counting = None
        if reasons or counting:
            self._stage_and_call(reasons, counting)
        else:
            self._keep({})
        self._shared.publish_ready(self._finished)
        self._sum_up()
        works = [passed.work for passed in self._finished.values()]
        self._note_exports(
            (item for work in works for item in work.reads),
            (path for work in works for path in work.result["files"]),
        )
        self._raise_failures()
        counts = [work.result["call"]["rows"] for work in works]
        return None if None in counts else sum(counts)

    def _note_exports(self, reads: Iterable[Item], written: Iterable[str]) -> None:
        self._environment.unused_exports.note(self._plan.step, self._record.path, reads, written)

    def _stage_and_call(self, reasons: dict[int, Reason], counting: Job | None) -> None:
        review, tracker, session = self._review, self._tracker, self._session
        rows = list(range(len(review.calls)) if counting else reasons)
        if counting:
            tracker.require(counting)
        for index in reasons:
            tracker.require(review.calls[index], writes=False)
        sliced = slicings_to_stage(self._plan, rows)
        with staged(
            self._environment, session, self._plan, sliced, review.destinations.keys()
        ) as stage:
            tracker.has_read(review.calls[rows[0]], stage.contents_read(stage.reads))
            # The count can wait for the calls, unless it reads a source that they may change.
            if counting and not all(stage.staged(s.port, s.table) for s in sliced if s.splits):
                self._count_unreceived(counting, stage, sliced)
                counting = None
            # A call with no earlier work to compare takes its own checksum, when it is made.
            redone = [index for index in reasons if tracker.earlier(review.calls[index])]
            sums, live = SliceSums(stage.reader(session), stage, self._plan).with_reads(redone)
            for index, reads in live.items():
                tracker.has_read(review.calls[index], reads)
            same = review.with_same_rows(reasons, sums)
            left = [index for index in reasons if index not in same]
            self._check_destinations(left)
            pending = list(self._pending(stage, left, sums))
            new_reads = {i: stage.contents_read(review.sources[i]) | live.get(i, {}) for i in same}
            self._keep(new_reads, but=set(left), is_volatile=stage.is_volatile)
            if pending:
                self._make_calls(stage, pending)
            if counting:
                self._count_unreceived(counting, stage, sliced)

    def _count_unreceived(self, job: Job, stage: Stage, sliced: list[Slicing]) -> None:
        report_unreceived(self._session, stage, sliced, report := Report())
        said = {"notes": report.notes, "warnings": report.warnings}
        # It runs the calls' filters, and so may read all that those did.
        works = (one.work for one in self._finished.values() if stage.may_read_more)
        reads = {i: c for work in works for i, c in work.reads.items() if i.kind != "document"}
        reads |= {i: stage.contents.get(i, ABSENT) for i in job.reads if i.kind == "dimension"}
        reads |= stage.contents_read(stage.reads)
        is_volatile = stage.is_volatile or stage.may_read_more or job.is_volatile
        work = replace(
            self._tracker.begin_work(job, reads, {}, is_volatile=is_volatile),
            result={kind: [message.to_json() for message in said[kind]] for kind in said},
        )
        with self._session.transaction():
            self._session.defer(WITHOUT_WAITING_FOR_DISK)
            enter(self._session, self._ledger, work, self._tracker.replaced_id(job))
        self._say(work)

    def _say(self, work: Work) -> None:
        self._report.notes += map(Message.from_json, work.result["notes"])
        self._report.warnings += map(Message.from_json, work.result["warnings"])

    def _check_destinations(self, rows: list[int]) -> None:
        """The calls' own, since a call knows nothing of the rest of the run."""
        jobs = [self._review.calls[index] for index in rows]
        tables = {item for job in jobs for item in job.writes if item.kind == "table"}
        keep_copies(self._session, {item for job in jobs for item in job.anew})
        seen = versions.current(self._session, tables) if tables else {}
        for job in jobs:
            self._tracker.require(job, reads=False)
            if own := {item: intent for item, intent in job.writes.items() if item in seen}:
                self._tracker.check(job, seen, (), own)

    def _pending(
        self, stage: Stage, rows: list[int], sums: Mapping[int, str]
    ) -> Iterator[PendingCall]:
        begun: dict[int, Work] = {}
        work: Work | None
        for index in rows:
            job, first = self._review.calls[index], self._plan.alike[index]
            if self._tracker.earlier(job):
                work = self._begin_work(stage, index, sums.get(index))
            elif (work := begun.get(first)) is None:
                work = begun[first] = self._begin_work(stage, index, None)
            yield PendingCall(index, work, self._tracker.replaced_id(job))

    def _begin_work(self, stage: Stage, index: int, slices: str | None) -> Work:
        tracker, job = self._tracker, self._review.calls[index]
        reads = stage.contents_read(self._review.sources[index])
        is_volatile = job.is_volatile or stage.is_volatile
        work = tracker.begin_work(job, reads, job.writes, slices=slices, is_volatile=is_volatile)
        # A call with no result empties its destination, which then depends on what that held.
        writes = {i: w._replace(before=tracker.state(i).clean) for i, w in work.writes.items()}
        return replace(work, writes=writes)

    def _keep(
        self,
        new_reads: Mapping[int, dict[Item, int]],
        but: Collection[int] = (),
        *,
        is_volatile: bool = False,
    ) -> None:
        """Pass over the calls that are up to date. Some are so though their tables have changed."""
        self.has_begun = True
        tracker, session, calls = self._tracker, self._session, self._review.calls
        works = {
            index: tracker.past.work[job.key]
            for index, job in enumerate(calls)
            if index not in but and index not in self._failures
        }
        if new_reads:
            with session.transaction():
                for index, reads in new_reads.items():
                    works[index] = renewed(works[index], self._ledger, reads, is_volatile)
                    enter(session, self._ledger, works[index], tracker.replaced_id(calls[index]))
        for index, work in works.items():
            self._pass(index, work, is_kept=True)
        self._record.calls_before = sum(work.run != self._ledger.run.hex for work in works.values())
        self._environment.record_writer.note(self._record)

    def _pass(self, index: int, work: Work, *, is_kept: bool) -> None:
        basis = self._tracker.passed(self._review.calls[index], work, is_kept=is_kept)
        self._finished[index] = Passed(work, basis, is_kept)

    def _make_calls(self, stage: Stage, pending: list[PendingCall]) -> None:
        environment, session, review = self._environment, self._session, self._review
        key, guarded = review.calls[0].place.key, self._guarded(pending)
        calls = PendingCalls(
            key, self._plan, self._revision, stage, pending, review.shared, guarded
        )
        for passed in self._finished.values():
            for path in passed.work.result["files"]:
                self._ledger.note(session, key, calls.note_name(EXPORTED, digest(path)), None)
        calls.call_queue.create(session)
        inviter = WorkerInviter(environment, session, calls)
        try:
            worker_for(environment, session, calls).lead(partial(self._tick, inviter, calls))
        finally:
            # The run may go on after this step's time limit, and must then know what it wrote.
            with suppress(Disconnected), session.stopped_by(StopSignal()):
                self._collect(calls)
            if inviter.has_invited:
                made = (self._finished.get(call.row) for call in pending)
                environment.shared_calls += (passed.work for passed in made if passed)
        self._check_other_reads(pending)
        started = calls.call_queue.state(session)[0]
        said = self._ledger.notes(session, key, calls.note_name(FAILED))
        if not said and started < len(pending):
            raise Problem("The database restarted during the calls. Retry the run.")
        for number, call in enumerate(pending):
            if call.row not in self._finished:
                why = CALL_LOST if number < started else NOT_STARTED
                why = Message.from_json(said[str(call.row)]) if str(call.row) in said else why
                self._failures[call.row] = environment.failed[review.calls[call.row].key] = why

    def _check_other_reads(self, pending: list[PendingCall]) -> None:
        """What the calls read besides their stage is known only once they are made."""
        for call in (call for call in pending if call.row in self._finished):
            work = self._finished[call.row].work
            others = work.reads.keys() - call.work.reads.keys() - work.writes.keys()
            if others:
                self._tracker.has_read(
                    self._review.calls[call.row], {i: work.reads[i] for i in others}
                )

    def _guarded(self, pending: list[PendingCall]) -> dict[str, int]:
        tracker, calls = self._tracker, self._review.calls
        return {
            item: tracker.state(item).actual
            for call in pending
            for item, intent in calls[call.row].writes.items()
            if item.kind == "table" and tracker.guards(item, intent)
        }

    def _tick(self, inviter: WorkerInviter, calls: PendingCalls, status: Status) -> None:
        inviter.consider(status)
        began = time.monotonic()
        if self._shared.may_appear_early and began >= self._next_publication:
            self._collect(calls)
            self._shared.publish_ready(self._finished)
            # Reading a long ledger must not become the fan-out's main work.
            pause = max(PUBLISH_EVERY_SECONDS, 3 * (time.monotonic() - began))
            self._next_publication = time.monotonic() + pause

    def _collect(self, calls: PendingCalls) -> None:
        """Take in the calls that any worker has finished since the last look."""
        known = [passed.work.unit for passed in self._finished.values() if not passed.is_kept]
        key, attempt = calls.place_key, calls.stage.schema
        for work in map(
            Work.from_json, self._ledger.of_attempt(self._session, key, attempt, but=known)
        ):
            self._pass(work.result["call"]["index"], work, is_kept=False)

    def _raise_failures(self) -> None:
        if failures := {
            index: why
            for index, why in self._failures.items()
            if why.template != NOT_STARTED.template
        }:
            first = min(failures)
            raise Problem(
                "%(failed)s of %(total)s calls failed. %(first)s",
                failed=len(failures),
                total=len(self._review.calls),
                first=described(self._plan.driver.variables(first), failures[first]),
            )
        if self._shared.problems:
            raise self._shared.problems[0]

    def _warnings_of_calls(self) -> list[Message]:
        """One for each of the first few calls that have any, and a count where there are more."""
        said = {i: passed.work.result["warning"] for i, passed in self._finished.items()}
        rows = sorted(index for index, warning in said.items() if warning)
        first = [
            described(self._plan.driver.variables(index), Message.from_json(said[index]))
            for index in rows[:WARNINGS_KEPT]
        ]
        count = Message("Calls with a warning: %(count)s.", count=len(rows))
        return [*first, count] if len(rows) > WARNINGS_KEPT else first

    def _sum_up(self) -> None:
        report, record, held = self._report, self._record, self._shared.held()
        calls = [self._finished[index].work for index in sorted(self._finished)]
        works = [*calls, *(passed.work for passed in self._shared.published)]
        is_old = all(work.run != self._ledger.run.hex for work in works)
        record.reused = bool(works) and is_old and not (self._failures or held)
        tables = (name for work in works for name in work.names_written("table"))
        record.tables = list(islice(tables, NAMES_KEPT))
        paths = (path for call in calls for path in call.result["files"])
        record.documents = sorted(paths)[:NAMES_KEPT]
        if not self._review.calls:
            report.notes.append(Message("The driver has no row, so no call was made."))
            report.notes += [
                Message("“%(name)s” was emptied.", name=name) for name in record.tables
            ]
        report.warnings += replaced_nulls(self._plan)
        report.warnings += unkept_outputs(self._plan.step, self._plan.macro)
        said = (warning for work in works for warning in work.result["warnings"])
        report.warnings += map(Message.from_json, islice(said, WARNINGS_KEPT))
        report.warnings += self._warnings_of_calls()
        report.warnings += [
            Message("“%(name)s” keeps its old content until all its calls succeed.", name=name)
            for name in held[:WARNINGS_KEPT]
        ]

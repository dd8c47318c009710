"""One call for each driver row, as the worker that runs the step leads it."""

import time
from functools import partial
from itertools import islice
from typing import Any

from macroportal.messages import Message, Problem
from macroportal.warehouse.ledger.entries import CALL
from macroportal.warehouse.ledger.writes import last_writes
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.publishing import Delivery, Mode, publish
from runs.engine.fan_out.calls import CallThread, PendingCalls
from runs.engine.fan_out.destinations import SharedDestinations
from runs.engine.fan_out.driver import read_once
from runs.engine.fan_out.joining import WorkerInviter
from runs.engine.fan_out.nulls import replaced_nulls
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.staging.filling import staged
from runs.engine.fan_out.staging.slicing import slicings
from runs.engine.fan_out.staging.stage import Stage
from runs.engine.fan_out.staging.unreceived import report_unreceived
from runs.engine.fan_out.worker import FanOutWorker, Status
from runs.engine.run.environment import Environment
from runs.engine.run.exports import release
from runs.engine.run.records import StepRecord, described
from workflows.definition.calling import FanOut
from workflows.definition.context import StepContext
from workflows.definition.library import Definition
from workflows.definition.ports import PortKind

# Enough for links on a page.
NAMES_KEPT = 200
PUBLISH_EVERY_SECONDS = 0.5


class FanOutRunner:
    def __init__(
        self,
        environment: Environment,
        record: StepRecord,
        step: FanOut,
        macro: Definition,
        context: StepContext,
    ) -> None:
        self._environment = environment
        self._ledger = environment.ledger
        self._record = record
        self._path = record.path
        self._revision = macro.revision
        self._context = context
        self._session = context.space.session
        area, driver = read_once(environment, self._path, step.driver, context)
        self._plan = Plan(step, macro.document, dict(context.variables), driver)
        self._feeds = self._plan.feeds(environment.scope, self._session.stop)
        self._shared = SharedDestinations(self._ledger, self._path, area, self._plan, self._feeds)
        self._next_publication = 0.0

    def run(self) -> int | None:
        total = len(self._plan.driver.rows)
        marks = self._finished()
        self._check_resumable(marks)
        self._record.calls_total, self._record.calls_before = total, len(marks)
        self._environment.record_writer.note(self._record)
        if not total:
            self._empty_destinations()
            return 0
        pending = [index for index in range(total) if index not in marks]
        failures = self._make_calls(pending) if pending else {}
        marks = self._finished()
        self._shared.publish_ready(set(marks))
        self._report(marks)
        if failures:
            first = min(failures)
            raise Problem(
                "%(failed)s of %(total)s calls failed. %(first)s",
                failed=len(failures),
                total=total,
                first=described(self._plan.driver.variables(first), failures[first]),
            )
        if self._shared.problems:
            raise self._shared.problems[0]
        counts = [mark["call"]["rows"] for mark in marks.values()]
        return None if None in counts else sum(counts)

    def _make_calls(self, pending: list[int]) -> dict[int, Message]:
        """Returns the failures, by driver row."""
        environment, session, plan = self._environment, self._session, self._plan
        sliced = list(slicings(plan, pending))
        has_dimension = any(port.kind is PortKind.DIMENSION for port in plan.macro.ports)
        empty = Stage(self._ledger.new_stage_schema(), has_members=has_dimension)
        with staged(session, environment.session, empty, sliced, self._feeds.keys()) as stage:
            if len(pending) == len(plan.driver.rows):
                report_unreceived(session, stage, sliced, self._context.report)
            work = PendingCalls(
                self._path, plan, self._revision, stage, pending, self._shared.names
            )
            work.call_queue.create(session)
            inviter = WorkerInviter(environment, session, work)
            FanOutWorker(
                environment,
                session,
                work.call_queue,
                len(pending),
                plan.step.concurrency,
                lambda own_session: CallThread(environment, work, own_session).make_call,
            ).lead(partial(self._tick, inviter))
            started = pending[: work.call_queue.state(session)[0]]
        finished = self._finished_indexes()
        said = self._ledger.read(session, self._path, work.failed)
        if not said and len(started) < len(pending):
            raise Problem("The database restarted during the calls. Retry the run.")
        lost = Message("The worker that was making this call died.")
        return {
            index: Message.from_json(said[str(index)]) if str(index) in said else lost
            for index in started
            if index not in finished
        }

    def _tick(self, inviter: WorkerInviter, status: Status) -> None:
        inviter.consider(status)
        began = time.monotonic()
        if self._shared.may_appear_early and began >= self._next_publication:
            self._shared.publish_ready(self._finished_indexes())
            # Reading a long ledger must not become the fan-out's main work.
            pause = max(PUBLISH_EVERY_SECONDS, 3 * (time.monotonic() - began))
            self._next_publication = time.monotonic() + pause

    def _finished_indexes(self) -> set[int]:
        return set(map(int, self._ledger.units(self._session, self._path, CALL)))

    def _finished(self) -> dict[int, Any]:
        marks = self._ledger.read(self._session, self._path, CALL)
        for mark in marks.values():
            release(self._environment, mark["files"])
        return {int(index): mark for index, mark in marks.items()}

    def _check_resumable(self, marks: dict[int, Any]) -> None:
        """Results that earlier tries left waiting must still belong where they are going."""
        session, ledger = self._session, self._ledger
        feeds = repr([(name, feed.mode.value, feed.calls) for name, feed in self._feeds.items()])
        outputs = self._plan.step.model_dump_json(include={"macro", "outputs"})
        layout = digest(feeds + outputs)
        if not marks:
            now = session.scalar("select extract(epoch from clock_timestamp())::float8")
            session.execute(ledger.entry(self._path, f"layout:{now}", layout))
            return
        layouts = ledger.read(session, self._path, "layout:")
        began = max(layouts, key=float)
        if layouts[began] != layout:
            raise Problem(
                "The step's macro or outputs have changed since some of its calls succeeded, so "
                "their results would not fit together. Start a new run."
            )
        for name in self._shared.waiting(set(marks)):
            writes = last_writes(session, name) if self._feeds[name].mode is Mode.REPLACE else []
            if writes and writes[0].written_at.timestamp() > float(began):
                raise Problem(
                    "A later run has written “%(name)s”, and the results that waited for it are "
                    "older. Start a new run.",
                    name=name,
                )

    def _empty_destinations(self) -> None:
        """So that old figures never pass for new."""
        space, names = self._context.space, self._plan.fixed_destinations()

        def empty() -> list[str]:
            present = space.reserve(names)
            publish(space, [Delivery(name, Mode.REPLACE, []) for name in present])
            self._session.execute(self._ledger.wrote(self._path, present))
            return present

        self._record.tables = self._session.atomically(empty)
        notes = self._context.report.notes
        notes.append(Message("The driver has no row, so no call was made."))
        notes += [Message("“%(name)s” was emptied.", name=name) for name in self._record.tables]

    def _report(self, marks: dict[int, Any]) -> None:
        report, held = self._context.report, self._shared.held()
        written = (
            name
            for name, feed in self._feeds.items()
            if name not in held and feed.calls[0] in marks
        )
        self._record.tables = list(islice(written, NAMES_KEPT))
        exported = (path for mark in marks.values() for path in mark["files"])
        self._record.documents = sorted(exported)[:NAMES_KEPT]
        if len(revisions := sorted({mark["call"]["revision"] for mark in marks.values()})) > 1:
            report.warnings.append(
                Message(
                    "Its results come from several revisions of the macro: %(numbers)s.",
                    numbers=", ".join(map(str, revisions)),
                )
            )
        report.warnings += replaced_nulls(self._plan)
        if warned := sum(mark["warned"] for mark in marks.values()):
            report.warnings.append(Message("Calls with a warning: %(count)s.", count=warned))
        report.warnings += [
            Message("“%(name)s” keeps its old content until all its calls succeed.", name=name)
            for name in held[:5]
        ]

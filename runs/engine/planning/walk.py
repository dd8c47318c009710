"""A run's jobs in their order, as far as they can be known without doing them.

Where a driver, a condition or a variable rests on work that is yet to be done, the last try's is
taken in its place, and all that depends on it is *in doubt*.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from macroportal.messages import Message, Problem
from macroportal.warehouse.ledger import unlocked
from macroportal.warehouse.sql.values import Value
from runs.engine.call.binding import callee_of
from runs.engine.fan_out.driver import Driver, read_driver
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.review import Review
from runs.engine.fan_out.staging.filling import staged
from runs.engine.fan_out.staging.slicing import slicings_to_stage
from runs.engine.fan_out.staging.sums import SliceSums
from runs.engine.planning.looks import Looks
from runs.engine.planning.rehearsal import Judged, Rehearsal
from runs.engine.reuse import jobs, wording
from runs.engine.reuse.work import PARTS, STEP, Job, Reason
from runs.engine.run.environment import Environment
from runs.engine.run.records import unpacked
from runs.engine.step import condition_holds
from runs.engine.workflow.frame import Frame, Turn
from runs.engine.workflow.whole_step import WholeStep
from workflows.definition.calling import FanOut, Loop, OnError, SubWorkflow
from workflows.definition.context import StepContext
from workflows.definition.document import Document
from workflows.definition.fields import texts


class Walk:
    def __init__(self, environment: Environment, rehearsal: Rehearsal, looks: Looks) -> None:
        self._environment, self._looks, self._session = environment, looks, looks.session
        self._rehearsal, self._tracker = rehearsal, rehearsal.tracker
        # The variables that are in doubt, and why.
        self._doubts: dict[str, Message] = {}

    def steps(
        self, frame: Frame, doubt: Message | None, only: Collection[str] | None = None
    ) -> bool:
        """Says whether they may all succeed, which those that failed in an earlier pass do not."""
        held_up: set[str] = set()
        for step in frame.document.ordered_steps:
            if held_up.intersection(frame.document.graph[step.name]):
                held_up.add(step.name)
            elif not step.disabled and (only is None or step.name in only):
                self._session.stop.check()
                scope = frame.scope_of(step)
                whole = WholeStep(frame, step, frame.place(step, scope), scope)
                key, failed = whole.place.key, self._environment.failed
                walk = self._whole if step.atomic else self._in_parts
                fails = (key, STEP) in failed or not walk(whole, doubt) or (key, PARTS) in failed
                if fails and not step.continue_on_error:
                    held_up.add(step.name)
        return not held_up

    def _whole(self, whole: WholeStep, doubt: Message | None) -> bool:
        step, session = whole.step, self._session
        job, reason, is_sure = self._judged(whole.job, doubt)
        old = self._tracker.earlier(job)
        if (
            old
            and reason
            and reason.unless_same_rows
            and is_sure
            and self._looks.at_slices
            and self._can_look(job)
        ):
            is_same = self._looks.read(job, "rows", lambda: whole.has_same_rows(session, old))
            reason = None if is_same else reason._replace(unless_same_rows=False)
        if reason and step.condition and self._is_skipped(whole, reason, is_sure=is_sure):
            return True
        work = self._rehearsal.meet(Judged(job, reason, is_sure))
        for name in step.variables_set:
            if reason and not (old and work.seed == old.seed):
                self._doubts[name] = self._rehearsal.cause(reason)
            elif name in work.result["variables"]:
                self._doubts.pop(name, None)
        if variables := work.result.get("variables"):
            whole.frame.set_by[step.name] = unpacked(variables)
        return True

    def _is_skipped(self, whole: WholeStep, reason: Reason, *, is_sure: bool) -> bool:
        """Whether its condition is known not to hold."""
        job, context = (
            jobs.condition_job(whole.place, whole.step, whole.scope),
            whole.context(self._session),
        )
        if not (is_sure and self._can_look(job)) or whole.job.key in self._tracker.learned:
            return False
        if self._looks.read(job, "", lambda: condition_holds(whole.step, context)) is not False:
            return False
        self._tracker.decisions.skipped.add(whole.job.key)
        self._rehearsal.meet(Judged(job, reason))
        self._rehearsal.outline.do(
            whole.job,
            wording.CONDITION_FALSE if self._tracker.earlier(whole.job) else None,
            is_sure=True,
        )
        self._doubts |= dict.fromkeys(whole.step.variables_set, self._rehearsal.cause(reason))
        return True

    def _in_parts(self, whole: WholeStep, doubt: Message | None) -> bool:
        step, context = whole.step, whole.context(self._session)
        assert isinstance(step, FanOut | SubWorkflow)
        if step.condition:
            job = jobs.condition_job(whole.place, step, whole.scope)
            found, inner = self._part(job, doubt, lambda: {"holds": condition_holds(step, context)})
            if found and not found["holds"] and inner is None:
                return True
            doubt = inner
        try:
            document = callee_of(step, whole.frame.document, self._environment.library).document
        except Problem:
            return True
        if not isinstance(step, FanOut | Loop):
            return self._turns(whole, step, document, [None], doubt)
        if (table := step.driver) is None:
            assert isinstance(step, Loop)
            return self._repeat(whole, step, document, doubt)
        job = jobs.driver_job(whole.place, table, whole.scope)
        found, doubt = self._part(
            job, doubt, lambda: read_driver(context.space, table, whole.scope).to_json()
        )
        driver = Driver.from_json(found) if found else None
        if isinstance(step, FanOut):
            return self._fan_out(whole, step, document, driver, doubt)
        turns = (
            [Turn(i + 1, key, driver.variables(i)) for i, key in enumerate(driver.keys)]
            if driver
            else []
        )
        # With no row to go by, one turn stands for those that there may be.
        return self._turns(whole, step, document, turns or [Turn(1, "?", {})] * bool(doubt), doubt)

    def _part(
        self, job: Job, doubt: Message | None, look: Callable[[], Mapping[str, Any]]
    ) -> tuple[Mapping[str, Any], Message | None]:
        """A condition's or a driver's result, as far as it is known, and any doubt about it."""
        judged, old = self._judged(job, doubt), self._tracker.earlier(job)
        can_look = judged.reason and judged.is_sure and self._can_look(job)
        found = self._looks.read(job, "", look) if can_look else None
        work = self._rehearsal.meet(judged)
        if judged.reason is None or found or (old and work.seed == old.seed):
            return found or work.result, doubt
        return work.result, self._rehearsal.cause(judged.reason)

    def _repeat(
        self, whole: WholeStep, step: Loop, document: Document, doubt: Message | None
    ) -> bool:
        """A loop with no driver, up to the first turn after which it may end."""
        carried: dict[str, Value] = {}
        for number in range(1, step.turn_limit + 1):
            if not self._turn(whole, step, document, Turn.numbered(number), carried, doubt):
                return False
            scope = whole.scope.after(carried)
            after = replace(whole.context(self._session), scope=scope)
            found, doubt = self._part(
                jobs.end_job(whole.place, step, number, scope),
                doubt,
                partial(_end_of, step, after),
            )
            if not found or found["holds"]:
                break
        else:
            # Out of turns. Unless that is in doubt, the run fails here.
            if doubt is None:
                return False
        if carried:
            whole.frame.set_by[step.name] = carried
        return True

    def _turns(
        self,
        whole: WholeStep,
        step: SubWorkflow,
        document: Document,
        turns: Sequence[Turn | None],
        doubt: Message | None,
    ) -> bool:
        carried: dict[str, Value] = {}
        succeeds = True
        for turn in turns:
            if not self._turn(whole, step, document, turn, carried, doubt):
                succeeds = False
                if not isinstance(step, Loop) or step.on_error is OnError.STOP:
                    break
        if succeeds and carried:
            whole.frame.set_by[step.name] = carried
        return succeeds

    def _turn(
        self,
        whole: WholeStep,
        step: SubWorkflow,
        document: Document,
        turn: Turn | None,
        carried: dict[str, Value],
        doubt: Message | None,
    ) -> bool:
        """Says whether it may succeed, and then adds what it sets to `carried`."""
        for name, value in step.variables.items():
            used = {n for _, text in texts(value) for n in text.variables} & self._doubts.keys()
            self._doubts |= {name: self._doubts[min(used)]} if used else {}
        try:
            frame = whole.frame.child(step, document, whole.place, carried, turn)
        except Problem:
            # Its values rest on a variable that is not known yet.
            bare = step.model_copy(update={"variables": {}})
            frame = whole.frame.child(
                bare, document, whole.place, carried, turn and turn._replace(row={})
            )
        if succeeds := self.steps(frame, doubt):
            carried |= frame.handed_back()
        return succeeds

    def _fan_out(
        self,
        whole: WholeStep,
        step: FanOut,
        macro: Document,
        driver: Driver | None,
        doubt: Message | None,
    ) -> bool:
        environment, review = self._environment, None
        common = jobs.calls_job(environment.fingerprints, whole.place, step, whole.scope)
        with suppress(Problem):
            if driver:
                minds_order = environment.minds_order(step, whole.place)
                plan = Plan(step, macro, dict(whole.scope), driver, minds_order)
                review = Review(
                    self._tracker,
                    common,
                    plan,
                    environment.scope,
                    self._session.stop,
                )
        if review is None:
            self._rehearsal.meet(Judged(common, Reason(wording.NOT_DONE)))
            return True
        doubt = self._doubt(common, doubt)
        reasons = review.reasons() if doubt else self._call_reasons(review)
        if counting := review.unreceived_job():
            self._rehearsal.meet(self._judged(counting, doubt))
        calls = {
            index: Judged(job, reasons.get(index) or (Reason(doubt) if doubt else None), not doubt)
            for index, job in enumerate(review.calls)
            if job.key not in environment.failed
        }
        works = self._rehearsal.meet_together(calls)
        succeeds = len(works) == len(review.calls)
        for rows in (rows for rows in review.groups if works.keys() >= set(rows)):
            job, reason, is_sure = self._judged(review.destinations_job(rows, works), doubt)
            if job.key in environment.failed:
                succeeds = False
                continue
            if reason and reason.message is wording.EDITED:
                redone = (calls[i].reason for i in rows if self._tracker.earlier(review.calls[i]))
                reason = next(filter(None, redone), Reason(wording.OTHER_CALLS))
            self._rehearsal.meet(Judged(job, reason, is_sure))
        return succeeds

    def _call_reasons(self, review: Review) -> dict[int, Reason]:
        reasons, session = review.reasons(), self._session
        unsure = (
            i for i, reason in reasons.items() if reason.unless_same_rows and self._looks.at_slices
        )
        if not (rows := [index for index in unsure if self._can_look(review.calls[index])]):
            return reasons

        def look() -> dict[int, str]:
            sliced = slicings_to_stage(review.plan, rows)
            with staged(self._environment, session, review.plan, sliced, ()) as stage:
                return SliceSums(stage.reader(session), stage, review.plan).of(rows)

        sums = self._looks.once(review.calls[rows[0]], f"rows {rows}", look) or {}
        same = review.with_same_rows(reasons, sums)
        sure = {index: reasons[index]._replace(unless_same_rows=False) for index in rows}
        return {index: reason for index, reason in (reasons | sure).items() if index not in same}

    def _doubt(self, job: Job, doubt: Message | None) -> Message | None:
        if self._tracker.decisions.keep_finished:
            return None
        return doubt or next(
            (self._doubts[name] for name in job.values if name in self._doubts), None
        )

    def _judged(self, job: Job, doubt: Message | None) -> Judged:
        doubt = self._doubt(job, doubt)
        return Judged(
            job,
            self._tracker.reason_to_do(job) or (Reason(doubt) if doubt else None),
            doubt is None,
        )

    def _can_look(self, job: Job) -> bool:
        is_volatile = unlocked.traits(job.texts, self._tracker.past.functions).is_volatile
        return not is_volatile and self._rehearsal.can_look(job)


def _end_of(loop: Loop, context: StepContext) -> dict[str, bool]:
    return {"holds": loop.has_ended(context)}

"""Running a step, for a workflow, a call and a preview alike."""

import logging
from collections.abc import Callable
from typing import Protocol, TypeAlias

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import without_database_words
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from runs.engine.reuse.tracker import Replan
from runs.engine.run.records import StepRecord
from runs.models import State
from workflows.definition.context import StepContext
from workflows.definition.step import Step

logger = logging.getLogger(__name__)

Test: TypeAlias = Callable[[Step, StepContext], bool]

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 10
CONDITION_NOT_MET = Message("Its condition is not true.")


class Perform(Protocol):
    def __call__(self, context: StepContext, holds: Test = ...) -> State:
        """Test the step's condition, and run it."""


def run_step(
    record: StepRecord,
    stop: StopSignal,
    attempt: Callable[[StopSignal, Perform], State],
    fatal: tuple[type[Problem], ...] = (),
) -> None:
    """Try a step until it is done or out of tries, and leave how it ended in its record.

    `attempt` makes one try: it gives `perform` a transaction and a context. Only an interruption
    from outside, or a problem of a `fatal` class, is raised.
    """
    step = record.step

    def perform(context: StepContext, holds: Test = condition_holds) -> State:
        record.report = context.report
        if not holds(step, context):
            return State.SKIPPED
        record.rows = step.run(context)
        return State.SUCCEEDED

    record.start()
    if step.disabled:
        record.skip(Message("It is disabled."))
        return
    try:
        first = record.tries
        for number in range(first, step.retries + 1):
            if number > first:
                stop.sleep(min(FIRST_PAUSE_SECONDS * 2 ** (number - 1), LONGEST_PAUSE_SECONDS))
            record.tries = number + 1
            try:
                record.end(attempt(StopSignal(stop, step.time_limit, step=record.id), perform))
                return
            except Replan:
                raise
            except Interrupted:
                stop.check()
                error = Message(
                    "It was ended at its time limit of %(seconds)s s.",
                    seconds=f"{step.time_limit:g}",
                )
            except fatal as problem:
                record.end(State.FAILED, problem.message)
                raise
            except Problem as problem:
                error = problem.message if step.sql_texts else without_database_words(problem)
            except Exception as exception:
                error = message_of(exception)
    except Interrupted:
        record.end(State.STOPPED)
        raise
    record.rows = None
    record.end(State.FAILED, error)


def condition_holds(step: Step, context: StepContext) -> bool:
    if step.condition is None or context.holds(step.condition):
        return True
    context.report.notes.append(CONDITION_NOT_MET)
    return False


def message_of(exception: Exception) -> Message:
    if isinstance(exception, Problem):
        return exception.message
    logger.error("A step met an unexpected error", exc_info=exception)
    return Message(
        "An unexpected error occurred (%(kind)s). An administrator will find it in the log.",
        kind=type(exception).__name__,
    )

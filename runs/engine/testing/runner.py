"""A macro's tests, one after another. Each is a transaction that is rolled back."""

from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import translation

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Collision, Disconnected
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.web.errors import translated
from runs.engine.call.inputs import Sources
from runs.engine.call.runner import recorded
from runs.engine.run.environment import Environment
from runs.engine.run.records import CallRecord, StepRecord
from runs.engine.step import message_of
from runs.engine.testing import tables
from runs.engine.testing.calling import Results, call_and_read
from runs.engine.testing.comparing import Comparison
from runs.engine.testing.outcomes import Outcome
from runs.engine.testing.stand_ins import stand_in
from runs.engine.workflow.runner import step_id
from runs.models import State
from workflows.definition.bindings import InputBinding
from workflows.definition.library import Definition
from workflows.definition.macro_tests import MacroTest
from workflows.definition.ports import Port

SECONDS_EACH = 10
SECONDS_IN_ALL = 60

# These say nothing of the macro, so they give no verdict.
MISHAPS = (Collision, Disconnected)
_OUT_OF_TIME = Message(
    "It was ended at the time limit, which is %(each)s s for a test and %(all)s s for all of a "
    "macro’s tests.",
    each=SECONDS_EACH,
    all=SECONDS_IN_ALL,
)


def run_tests(environment: Environment, stop: StopSignal) -> list[Outcome]:
    """Of a run that has a step for each test. Raises `Interrupted`, or one of `MISHAPS`."""
    run = environment.run
    if not run.document.steps:
        return []
    macro = run.library((run.name, run.revision))
    if macro is None:
        raise Problem("“%(name)s” was deleted meanwhile.", name=run.name)
    all_over, outcomes = StopSignal(stop, SECONDS_IN_ALL), []
    for position, test in enumerate(macro.document.tests):
        step = run.document.steps_by_name[test.name]
        record = StepRecord(
            id=step_id(run.id, step.name), step=step, path=step.name, position=position
        )
        record.start()
        environment.record_writer.note(record)
        outcomes.append(outcome := Outcome(str(test.name)))
        try:
            _run(environment, macro, test, StopSignal(all_over, SECONDS_EACH), outcome)
        except Interrupted:
            stop.check()
            outcome.problems.append(_OUT_OF_TIME)
        except MISHAPS:
            raise
        except Exception as exception:
            outcome.problems.append(message_of(exception))
        if outcome.passed:
            record.end(State.SUCCEEDED)
        else:
            record.end(State.FAILED, outcome.message)
        environment.record_writer.note(record)
    return outcomes


def _run(
    environment: Environment, macro: Definition, test: MacroTest, stop: StopSignal, outcome: Outcome
) -> None:
    document = macro.document
    for _, message in test.mismatches(document.ports):
        raise Problem.of(message)
    record = CallRecord(
        path=test.name, step=test.name, macro=document.name, revision=macro.revision
    )
    with stand_in(environment, test, stop) as given:
        inputs = {
            str(port.name): _binding(given, port, test)
            for port in document.inputs
            if port.name in test.inputs
        }
        try:
            with given.session.transaction(), recorded(environment, record):
                results = call_and_read(environment, document, inputs, Sources(given), record)
        except Problem as problem:
            if isinstance(problem, MISHAPS) or not test.fails_with:
                raise
            _check_failure(test, problem.message)
            return
    if test.fails_with:
        raise Problem("The call succeeded, and the test expects it to fail.")
    comparison = Comparison(outcome, ZoneInfo(environment.database.time_zone))
    for port in document.outputs:
        if port.name in test.outputs:
            _compare(comparison, port, test, results)


def _binding(given: Scratch, port: Port, test: MacroTest) -> InputBinding:
    data = test.inputs[port.name]
    if data.value:
        # With a type, so that braces in it stay as they are.
        return InputBinding(value=Value("text", data.value.text))
    with port.blamed(given.session):
        tables.create_input(given, port, data)
    return InputBinding.model_validate({"table": port.name})


def _compare(comparison: Comparison, port: Port, test: MacroTest, results: Results) -> None:
    expected = test.outputs[port.name]
    try:
        with port.blamed():
            if expected.value:
                comparison.value(port, expected.value, results.values[port.name])
            else:
                comparison.table(port, expected, results.tables[port.name])
    except Problem as problem:
        comparison.outcome.problems.append(problem.message)


def _check_failure(test: MacroTest, error: Message) -> None:
    """The words may be those of the error in any language, whatever their capitals and spaces."""
    for language, _ in settings.LANGUAGES:
        with translation.override(language):
            if _words(test.fails_with) in _words(translated(error)):
                return
    raise Problem(
        "The call failed, but its error does not hold “%(words)s”. %(reason)s",
        words=test.fails_with,
        reason=error,
    )


def _words(text: str) -> str:
    return " ".join(text.casefold().split())

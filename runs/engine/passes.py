"""A run, from its plan to the record of its results.

It nearly always takes one pass through its steps. It takes another where a step needs something
that the plan did not foresee, and where a step that is done in parts is tried again.
"""

from collections.abc import Iterator
from contextlib import suppress

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.ledger.origins import Origin
from runs.engine.planning.forecast import forecast
from runs.engine.planning.restoring import restore
from runs.engine.reuse import wording
from runs.engine.reuse.tracker import Replan, Tracker
from runs.engine.run.environment import Environment
from runs.engine.run.exports import release
from runs.engine.run.unused_exports import UnusedExports
from runs.engine.workflow.frame import Frame
from runs.engine.workflow.runner import WorkflowRunner
from runs.models import State
from workflows.definition.prechecks import Precheck, step_failed
from workflows.definition.unfolding import summary

# Passes that find no job done for the first time, and try no step again.
MOST_IDLE_PASSES = 10
MOST_LISTED = 20


def run_passes(environment: Environment) -> None:
    run = environment.run
    _fail_if_doomed(environment)
    needs_plan, progress, idle = run.lineage != run.id or run.changed_only, None, 0
    try:
        while idle < MOST_IDLE_PASSES:
            with suppress(Replan):
                if needs_plan:
                    _plan(environment)
                _runner(environment).run(run.only)
                if not environment.tracker.unsettled():
                    return
            done = sum(work.run == run.id.hex for work in environment.tracker.past.work.values())
            now = done, environment.tries_used
            needs_plan, progress, idle = True, now, idle + 1 if now == progress else 0
        raise Problem("Other work kept changing what this run uses. Start a new run.")
    finally:
        _note_results(environment)


def _runner(environment: Environment) -> WorkflowRunner:
    frame = Frame(environment, environment.run.document, environment.scope)
    return WorkflowRunner(frame, environment.stop)


def _fail_if_doomed(environment: Environment) -> None:
    run = environment.run
    if run.lineage != run.id and not run.is_retryable:
        raise Problem("What this run had finished is no longer kept. Start a new run.")
    precheck = Precheck(environment.library, run.project_variables)
    if doomed := precheck.certain_failure(run.document, run.variables, run.only):
        record = _runner(environment).records[doomed.step]
        record.end(State.FAILED, doomed.message)
        environment.record_writer.note(record)
        raise Problem.of(step_failed(doomed.step, doomed.message))


def _plan(environment: Environment) -> None:
    ledger, earlier = environment.ledger, environment.tracker
    with environment.session(environment.stop) as session:
        # A commit may have gone through as its connection was lost.
        for files in ledger.held_files(session):
            release(environment.documents, files)
        plan = forecast(environment, session)
        if plan.refusal:
            raise Problem.of(plan.refusal)
        restore(environment, session, plan.past, plan.decisions.restore)
    environment.tracker = Tracker(
        ledger, plan.past, plan.decisions, earlier.learned, environment.documents
    )
    environment.unused_exports = UnusedExports(environment.library)


def _note_results(environment: Environment) -> None:
    """For the marks on results that are out of date, and for the run's own page."""
    run, tracker = environment.run, environment.tracker
    steps = summary(environment.steps)
    found = {
        item: Origin(
            state.actual,
            environment.ledger.workflow,
            run.id,
            state.writer.path,
            sorted(state.read_for),
            dict(_sources(tracker, item)),
            steps,
            state.changed_from,
        )
        for item, state in tracker.states.items()
        if state.writer and item.kind != "function"
        if state.is_in_place or item in tracker.decisions.as_they_are
    }
    run.results = {item: origin.content for item, origin in found.items()}
    run.warnings = [message.to_json() for message in _kept_anyway(tracker)]
    if found and not environment.is_test:
        with suppress(Problem), environment.session(StopSignal()) as session:
            origins.save(session, found, is_partial=bool(run.only))


def _sources(tracker: Tracker, item: Item) -> Iterator[tuple[str, int | str]]:
    for source in tracker.sources_of(item):
        if not isinstance(source, tuple):
            yield source, tracker.content_used(source)
        else:
            name, fingerprint = source
            yield name, "" if name in tracker.kept_though_edited else fingerprint


def _kept_anyway(tracker: Tracker) -> list[Message]:
    kept = [
        Message("“%(step)s” was kept. %(reason)s", step=path, reason=reason)
        for path, reason in tracker.kept_anyway.items()
    ]
    kept += [
        Message("It went on with %(item)s as it found it.", item=wording.named(item))
        for item in sorted(tracker.decisions.as_they_are)
    ]
    if not kept:
        return []
    if len(kept) > MOST_LISTED:
        kept[MOST_LISTED:] = [Message("And %(count)s more.", count=len(kept) - MOST_LISTED)]
    return [
        Message(
            "Finished work was kept though it is out of date, so the results may mix old and new "
            "figures. %(list)s",
            list=kept,
        )
    ]

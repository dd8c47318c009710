"""What a step would do, found by trying it in a transaction that is always rolled back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any, BinaryIO, cast

from psycopg import sql

from macroportal.files import importing
from macroportal.files.options import ImportOptions
from macroportal.messages import Conflict, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.warehouse.browsing.cells import read_cell
from macroportal.warehouse.connection.sessions import Session, connected
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.ledger.waiting import WaitingArea
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import bind, callee_of
from runs.engine.call.inputs import Sources
from runs.engine.call.runner import CallEngine, CallRunner
from runs.engine.fan_out.driver import copy_rows
from runs.engine.fan_out.nulls import refused_nulls, replaced_nulls
from runs.engine.fan_out.plan import Plan
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.records import CallRecord, StepRecord
from runs.engine.step import Work, condition_holds, run_step
from runs.models import Run, State
from runs.services.starting import with_callees
from workflows.definition.calling import FanOut, Loop, MacroCall
from workflows.definition.context import SAMPLE_ROWS, Files, Report, StepContext
from workflows.definition.document import Document
from workflows.definition.fields import ChangedTable, Script, TableName
from workflows.definition.prechecks import step_failed, unbound_inputs
from workflows.definition.rules import step_breaches
from workflows.definition.scopes import Scope
from workflows.definition.step import Effect, Step
from workflows.definition.table_step import Description, QueryStep
from workflows.models import Workflow, stored
from workflows.steps.import_file import ImportFile
from workflows.steps.macro_run import MacroRun

SECONDS = 10
# For a step that changes the project's tables, whose locks others wait for meanwhile.
SECONDS_CHANGING = 3
LOCK_WAIT = "500ms"
MAX_TABLES = 3
MAX_DESTINATIONS = 50
# The steps whose preview does not use their target.
WRITING_NOTHING = (QueryStep, ImportFile)


class NeedsTestRun(Conflict):
    """A macro's step has no inputs to be tried with."""


@dataclass(frozen=True)
class Sample:
    title: str
    # Each column's name and type.
    columns: list[tuple[str, str]]
    rows: list[list[Any]]
    has_more: bool = False


@dataclass(frozen=True)
class DestinationCount:
    name: str
    calls: int


@dataclass
class Preview:
    report: Report = field(default_factory=Report)
    problem: Problem | None = None
    samples: list[Sample] = field(default_factory=list)
    rows: int | None = None
    # For an import: how the file would be read.
    settings: ImportOptions | None = None
    # For a step with a driver.
    calls: int | None = None
    destinations: list[DestinationCount] = field(default_factory=list)
    more_destinations: int = 0


def latest_test_run(macro: Workflow) -> Run | None:
    return macro.runs.filter(kind=Run.Kind.TEST).first()


def preview(user: Actor, workflow: Workflow, document: Document, name: str) -> Preview:
    """Try the step `name` of a document that need not be saved."""
    project, step, found = workflow.project, document.steps_by_name[name], Preview()
    require(user, project, Role.EDITOR)
    run = Run(project=project, content=stored(document))
    run.lineage = run.id
    run.project_variables = dict(project.variables.values_list("name", "value"))
    environment = Environment(with_callees(run))
    earlier = list(takewhile(lambda other: other.name != name, document.ordered_steps))
    previewer = _Previewer(environment, document, step, earlier, found)
    seconds = SECONDS_CHANGING if _changes_tables(step) and not document.is_macro else SECONDS
    try:
        for _, message in step_breaches(step, document, environment.library):
            raise Problem.of(message)
        with _rolled_back(environment, seconds) as session:
            if document.is_macro:
                previewer.in_macro(session, latest_test_run(workflow))
            else:
                previewer.in_project(session)
    except Problem as problem:
        found.problem = problem
    except Interrupted:
        found.problem = Problem(
            "The preview was ended after %(seconds)s s, and nothing was changed. A run has no "
            "such limit.",
            seconds=seconds,
        )
    finally:
        environment.documents.discard_group(run.lineage.hex)
    return found


@contextmanager
def _rolled_back(environment: Environment, seconds: float) -> Iterator[Session]:
    class Undo(Exception):
        pass

    ended = threading.Event()
    with connected(environment.database, StopSignal(seconds=seconds)) as session:

        def watch() -> None:
            while not ended.wait(0.1):
                session.cancel_if_stopped()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            with suppress(Undo), session.transaction():
                session.execute(sql.SQL("set local lock_timeout = {}").format(LOCK_WAIT))
                yield session
                raise Undo
        finally:
            ended.set()
            watcher.join()


def _changes_tables(step: Step) -> bool:
    changing = any(isinstance(text, Script | ChangedTable) for _, text in step.texts)
    return changing or step.effect is Effect.DIMENSIONS


class _Previewer:
    def __init__(
        self,
        environment: Environment,
        document: Document,
        step: Step,
        earlier: list[Step],
        found: Preview,
    ) -> None:
        self.environment, self.document, self.step = environment, document, step
        self.earlier, self.found = earlier, found
        self.exports = Exports(environment)

    def in_project(self, session: Session) -> None:
        space, scope = Workspace.of_project(session), self.environment.scope

        def attempt(step: Step, stop: StopSignal, work: Work) -> State:
            nonlocal scope
            with (
                session.explained(),
                CallEngine(self.environment, self.document, step, "") as engine,
            ):
                state = work(context := StepContext(space, scope, self.exports, engine))
            scope = context.variables
            return state

        for step in self._needed(session):
            record = StepRecord(step=step.model_copy(update={"retries": 0}))
            run_step(record, session.stop, partial(attempt, step))
            if record.error:
                raise Problem.of(step_failed(step.name, record.error))
            note = Message("The earlier step “%(step)s” was tried first.", step=step.name)
            self.found.report.notes.append(note)
        self.show(space, scope, self.exports)

    def in_macro(self, session: Session, test: Run | None) -> None:
        """CallRunner the macro as its latest test run did, up to this step."""
        document, previewer = self.document, self
        if test is None and any(port.required and not port.default for port in document.inputs):
            raise NeedsTestRun(
                "A preview takes the inputs of the macro’s latest test run. Make a test run first."
            )

        class Shown(Step):
            def run(self, context: StepContext) -> None:
                previewer.show(context.space, context.scope, context.files)

        last = Shown.model_validate(
            {"name": self.step.name, "type": "shown", "after": [step.name for step in self.earlier]}
        )
        macro = document.changed(ports=document.inputs, steps=[*self.earlier, last])
        step = (
            test.document.steps[0]
            if test
            else MacroRun.model_validate({"name": "call", "macro": macro.name})
        )
        assert isinstance(step, MacroCall)
        scope = replace(self.environment.scope, stored={}, given=test.scope.given if test else {})
        bound = bind(step, macro, scope, {})
        record = CallRecord(path="", step=step.name, macro=macro.name, revision=0)
        call = CallRunner(self.environment, bound, record, self.exports)
        call.make(Sources(Workspace.of_project(session)), lambda outputs: None)

    def show(self, space: Workspace, scope: Scope, files: Files) -> None:
        with CallEngine(self.environment, self.document, self.step, "") as engine:
            self._show(StepContext(space, scope, files, engine, self.found.report))

    def _show(self, context: StepContext) -> None:
        step, found = self.step, self.found
        if not condition_holds(step, context):
            found.report.warnings.append(Message("A run would skip this step."))
        if isinstance(step, QueryStep):
            described = step.describe(context)
            found.samples.append(_sample(context, "", described))
            described.check(
                context, context.space.count(described.query) if described.guards else 0
            )
        elif isinstance(step, ImportFile):
            self._import(step, context)
        elif isinstance(step, FanOut | Loop):
            self._plan(step, context)
        elif step.effect in (Effect.DOCUMENTS, Effect.SUB_WORKFLOW):
            raise Problem("This step has no preview, since its work could not be undone.")
        else:
            self._run(context)

    def _needed(self, session: Session) -> list[Step]:
        """The earlier steps that set its variables, or make the tables that do not exist yet."""
        present = {table.name for table in catalog.list_tables(session)}
        needed = [self.step]
        for step in reversed(self.earlier):
            tables = {name for later in needed for name in later.reads} - present
            variables = {name for later in needed for _, name in later.variables_used()}
            harmless = not (step.disabled or step.effect or step.writes & present)
            if harmless and (step.writes & tables or step.variables_set & variables):
                needed.append(step)
        return needed[:0:-1]

    def _run(self, context: StepContext) -> None:
        step, space, found = self.step, context.space, self.found
        try:
            found.rows = step.run(context)
        finally:
            if rows := context.report.sample:
                columns = [(name, "") for name in rows[0]]
                found.samples.append(Sample("", columns, [list(row.values()) for row in rows]))
        # A check's rows are its result, and a variable is told in a note.
        shown = step.writes or (step.reads if self.exports.held else ())
        for table in sorted(shown)[:MAX_TABLES]:
            # A destination may be named after a macro's input, which is not in scope here.
            if TableName(table).variables <= context.variables.keys():
                name = context.name(TableName(table))
                if space.find(name):
                    query = sql.SQL("table {}").format(space.table(name))
                    found.samples.append(_sample(context, name, Description(query)))

    def _import(self, step: ImportFile, context: StepContext) -> None:
        path, found = context.path(step.path), self.found
        with context.files.open(path) as file:
            seen = importing.preview(
                cast(BinaryIO, file),
                path,
                step.options,
                checkpoint=context.space.session.stop.check,
            )
        found.settings, found.rows = seen.settings, seen.row_count
        found.report.notes += seen.notes
        columns = [(column.name, column.sql_type) for column in seen.columns]
        if columns:
            found.samples.append(_typed("", columns, seen.rows, seen.row_count > len(seen.rows)))
        if seen.problem:
            raise Problem.of(seen.problem)

    def _plan(self, step: FanOut | Loop, context: StepContext) -> None:
        environment, found = self.environment, self.found
        area = WaitingArea(context.space.session, environment.ledger.waiting_schema(step.name))
        driver = copy_rows(area, context.space, step.driver, context.variables)
        found.calls = len(driver.rows)
        first = [
            [v.text for v in driver.variables(i).values()]
            for i in range(min(found.calls, SAMPLE_ROWS))
        ]
        columns = [(column.name, column.base_type) for column in driver.columns]
        found.samples.append(_typed("", columns, first, found.calls > SAMPLE_ROWS))
        if isinstance(step, FanOut):
            macro = callee_of(step, self.document, environment.library).document
            plan = Plan(step, macro, dict(context.variables), driver)
            feeds = plan.feeds(environment.scope)
            named = [DestinationCount(name, len(feed.calls)) for name, feed in feeds.items()]
            found.destinations = named[:MAX_DESTINATIONS]
            found.more_destinations = len(named[MAX_DESTINATIONS:])
            unbound = unbound_inputs(self.document, environment.library)
            found.report.warnings += [f.message for f in unbound if f.step == step.name]
            found.report.warnings += [*refused_nulls(plan), *replaced_nulls(plan)]


def _sample(context: StepContext, title: str, described: Description) -> Sample:
    space, found = context.space, described.columns(context)
    table = sql.SQL("(select * from (\n{}\n) q limit {}) q").format(
        described.query, SAMPLE_ROWS + 1
    )
    cells = sql.SQL(", ").join(
        sql.SQL("left({0}::text, 2000) as {0}").format(c.identifier) for c in found
    )
    rows = [
        list(row.values()) for row in space.rows(sql.SQL("select {} from {}").format(cells, table))
    ]
    columns = [(column.name, column.base_type) for column in found]
    return _typed(title, columns, rows[:SAMPLE_ROWS], len(rows) > SAMPLE_ROWS)


def _typed(title: str, columns: list[tuple[str, str]], rows: Any, has_more: bool) -> Sample:
    cells = [
        [read_cell(kind, text) for (_, kind), text in zip(columns, row, strict=True)]
        for row in rows
    ]
    return Sample(title, columns, cells, has_more)

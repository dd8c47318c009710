"""What a step would do, found by trying it in a transaction that is always rolled back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile

from psycopg import sql

from macroportal.messages import Conflict, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.warehouse.connection.sessions import Session, reading
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.sequences import hold_sequences
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import bind
from runs.engine.call.inputs import Sources
from runs.engine.call.runner import CallEngine, CallRunner
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.heartbeat import limited
from runs.engine.run.mailing import PreviewMailer
from runs.engine.run.records import CallRecord, StepRecord
from runs.engine.step import Perform, condition_holds, run_step
from runs.models import Run, State
from runs.services.preview_calls import CallPreviewer
from runs.services.preview_earlier import Earlier
from runs.services.preview_results import Preview, Sample
from runs.services.starting import unsaved_run
from workflows.definition.calling import Loop, MacroCall
from workflows.definition.context import SAMPLE_ROWS, Files, StepContext
from workflows.definition.document import Document
from workflows.definition.fields import ChangedTable, Script, TableName
from workflows.definition.prechecks import step_failed
from workflows.definition.rules import step_breaches
from workflows.definition.scopes import Scope
from workflows.definition.step import Effect, Step
from workflows.definition.table_step import ChangingStep, QueryStep, TableStep
from workflows.models import Workflow
from workflows.steps.check import Check
from workflows.steps.export_workbook import ExportWorkbook
from workflows.steps.import_file import ImportFile
from workflows.steps.import_query import ImportQuery
from workflows.steps.macro_run import MacroRun

SECONDS = 10
# For making a whole result. The time that is left is for its first rows alone.
SECONDS_WHOLE = 5
# For a step that changes the project's tables, whose locks others wait for meanwhile.
SECONDS_CHANGING = 3
LOCK_WAIT = "500ms"
MAX_TABLES = 3
# The steps whose preview does not use their target.
WRITING_NOTHING = (QueryStep, ImportFile, ImportQuery)


class NeedsTestRun(Conflict):
    """A macro's step has no inputs to be tried with."""


def latest_test_run(macro: Workflow) -> Run | None:
    return macro.runs.filter(kind=Run.Kind.TEST).first()


def preview(user: Actor, workflow: Workflow, document: Document, name: str) -> Preview:
    """Try the step `name` of a document that need not be saved."""
    project, step = workflow.project, document.steps_by_name[name]
    require(user, project, Role.EDITOR)
    run = unsaved_run(project, document)
    environment = Environment(run)
    try:
        for _, message in step_breaches(step, document, environment.library):
            raise Problem.of(message)
        before = list(takewhile(lambda other: other.name != name, document.ordered_steps))
        if not document.is_macro:
            return _in_project(environment, workflow, step, before)
        previewer = _Previewer(environment, step)
        previewer.within(SECONDS, partial(previewer.in_macro, before, latest_test_run(workflow)))
        return previewer.found
    except Problem as problem:
        return Preview(problem=problem)
    finally:
        environment.documents.discard_group(run.lineage.hex)


def _in_project(
    environment: Environment, workflow: Workflow, step: Step, before: list[Step]
) -> Preview:
    """After all the earlier steps that feed it; or where that fails or is slow, after those alone
    that write no present table."""
    with reading(environment.database) as session:
        present = {table.name for table in catalog.list_tables(session)}
    earlier = Earlier.feeding(step, before, environment.library)
    previewer = _Previewer(environment, step)
    if earlier.touch(present):
        if earlier.last_seconds(workflow) < SECONDS_CHANGING / 2:
            ended = previewer.within(SECONDS_CHANGING, partial(previewer.in_project, earlier))
            if ended and not previewer.earlier_failure:
                return previewer.found
        failure, previewer = previewer.earlier_failure, _Previewer(environment, step)
        if failure:
            said = Message("A run may fail before this step. %(reason)s", reason=failure)
            previewer.found.report.warnings.append(said)
        earlier = Earlier.feeding(step, before, environment.library, kept=present)
    seconds = SECONDS_CHANGING if _changes_tables(step) else SECONDS
    previewer.within(seconds, partial(previewer.in_project, earlier))
    return previewer.found


def _changes_tables(step: Step) -> bool:
    changing = any(isinstance(text, Script | ChangedTable) for _, text in step.texts)
    return changing or step.effect is Effect.DIMENSIONS


class _Previewer:
    """For one try."""

    def __init__(self, environment: Environment, step: Step) -> None:
        self.environment, self.document, self.step = environment, environment.run.document, step
        self.exports = Exports(environment)
        self.found = Preview()
        self.earlier_failure: Message | None = None

    def within(self, seconds: float, work: Callable[[Session], None]) -> bool:
        """Returns whether the work ended in time."""
        try:
            with limited(self.environment, seconds) as session, session.transaction(commit=False):
                session.execute(sql.SQL("set local lock_timeout = {}").format(LOCK_WAIT))
                hold_sequences(session)
                work(session)
        except Problem as problem:
            self.found.problem = problem
        except Interrupted:
            self.found.problem = Problem(
                "The preview was ended after %(seconds)s s, and nothing was changed. A run has no "
                "such limit.",
                seconds=f"{seconds:g}",
            )
            return False
        return True

    def in_project(self, earlier: Earlier, session: Session) -> None:
        self.found.report.warnings += earlier.warnings()
        space, scope = Workspace.of_project(session), self.environment.scope

        def attempt(step: Step, stop: StopSignal, perform: Perform) -> State:
            nonlocal scope
            with (
                session.transaction(),
                CallEngine(self.environment, self.document, step, "") as engine,
            ):
                grants = self.environment.grants
                context = StepContext(space, scope, self.exports, engine, grants=grants)
                state = perform(context)
            scope = context.variables
            return state

        for step in earlier.tried:
            record = StepRecord(step=step.model_copy(update={"retries": 0, "time_limit": None}))
            run_step(record, session.stop, partial(attempt, step))
            if record.error and not step.continue_on_error:
                self.earlier_failure = step_failed(step.name, record.error)
                raise Problem.of(self.earlier_failure)
        self.found.report.notes += earlier.notes()
        self.show(space, scope, self.exports)

    def in_macro(self, earlier: list[Step], test: Run | None, session: Session) -> None:
        """Call the macro as its latest test run did, up to this step."""
        document, previewer = self.document, self
        if test is None and any(port.required and not port.default for port in document.inputs):
            raise NeedsTestRun(
                "A preview takes the inputs of the macro’s latest test run. Make a test run first."
            )

        if test:
            self.found.report.notes.append(Message("It has the inputs of the latest test run."))

        class Shown(Step):
            def run(self, context: StepContext) -> None:
                previewer.show(context.space, context.scope, context.files)

        last = Shown.model_validate(
            {"name": self.step.name, "type": "shown", "after": [step.name for step in earlier]}
        )
        macro = document.changed(ports=document.inputs, steps=[*earlier, last])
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
        report = self.found.report
        try:
            with CallEngine(self.environment, self.document, self.step, "") as engine:
                context = StepContext(space, scope, files, engine, report)
                self._show(replace(context, mailer=PreviewMailer(), grants=self.environment.grants))
        finally:
            if report.sample:
                self.found.samples.append(Sample.of_report(Message("Rows that it found"), report))

    def _show(self, context: StepContext) -> None:
        step, found = self.step, self.found
        if step.disabled or not condition_holds(step, context):
            found.report.warnings.append(Message("A run would skip this step."))
        if isinstance(step, TableStep):
            with step.explained():
                (self._query if isinstance(step, QueryStep) else self._change)(step, context)
        elif isinstance(step, ImportFile):
            self._import(step, context)
        elif isinstance(step, ImportQuery):
            self._outside(step, context)
        elif isinstance(step, ExportWorkbook):
            self._workbook(step, context)
        elif isinstance(step, MacroCall | Loop):
            CallPreviewer(self.environment, context, found, SECONDS_CHANGING).show(step)
        elif step.effect in (Effect.DOCUMENTS, Effect.SUB_WORKFLOW):
            raise Problem("This step has no preview, since its work could not be undone.")
        else:
            self._run(context)

    def _query(self, step: TableStep, context: StepContext) -> None:
        """The whole result is made, since any row may fail or trip a guard."""
        space, found, described = context.space, self.found, step.describe(context)
        table = sql.Identifier(space.spare_schema, spare_name())
        try:
            with (
                space.session.transaction(),
                space.session.stopped_by(StopSignal(space.session.stop, SECONDS_WHOLE)),
                step.explained(),
            ):
                found.rows = space.create_table(table, described.query)
                found.samples.append(
                    Sample.of_query(None, space, sql.SQL("table {}").format(table))
                )
                described.check(context, found.rows)
                for name, query in described.side_tables.items():
                    title = Message("“%(name)s”, as the step would leave it", name=name)
                    found.samples.append(Sample.of_query(title, space, query))
        except Interrupted:
            found.samples = found.samples or [Sample.of_query(None, space, described.query)]
            found.report.warnings.append(
                Message(
                    "The whole result takes too long for a preview, so only its first rows were "
                    "checked. A run may fail or warn on the others."
                )
            )

    def _change(self, step: TableStep, context: StepContext) -> None:
        assert isinstance(step, ChangingStep)
        context.space.reserve(step.changed(context))
        described = step.describe(context)
        self.found.samples.append(Sample.of_query(step.rows_title, context.space, described.query))
        self.found.rows = described.apply(context)

    def _run(self, context: StepContext) -> None:
        step, space, found = self.step, context.space, self.found
        found.rows = step.run(context)
        if isinstance(step, Check) and not context.report.warnings:
            context.report.notes.append(Message("The check passes."))
        # A check's rows are its result, and a variable is told in a note.
        shown = step.writes or (step.reads if self.exports.held else ())
        for name in sorted(context.name(TableName(table)) for table in shown)[:MAX_TABLES]:
            if space.find(name):
                title = Message("“%(name)s”, as the step would leave it", name=name)
                query = sql.SQL("table {}").format(space.table(name))
                found.samples.append(Sample.of_query(title, space, query))

    def _workbook(self, step: ExportWorkbook, context: StepContext) -> None:
        self.found.rows = step.run(context)
        for sheet in step.sheets:
            title = Message("Sheet “%(sheet)s”", sheet=context.fill(sheet.name))
            query = sql.SQL("select * from {}").format(sheet.rows(context).relation)
            self.found.samples.append(Sample.of_query(title, context.space, query))

    def _outside(self, step: ImportQuery, context: StepContext) -> None:
        space, found, spare = context.space, self.found, spare_name()
        table = sql.Identifier(space.spare_schema, spare)
        rows = step.load(context, table, SAMPLE_ROWS + 1)
        space.session.defer(space.taking_over(table))
        found.samples.append(Sample.of_query(None, space, sql.SQL("table {}").format(table)))
        if rows > SAMPLE_ROWS:
            said = Message("Only the first rows were read. A run may fail on the others.")
            found.report.notes.append(said)
        else:
            found.rows = rows

    def _import(self, step: ImportFile, context: StepContext) -> None:
        found, seen = self.found, step.preview(context)
        found.settings, found.rows = seen.settings, seen.row_count
        found.report.notes += seen.notes
        found.report.warnings += seen.warnings
        if seen.remembered and (kept := seen.remembered.without_options()) != step.remembered:
            found.remembered = kept
        columns = [(column.name, column.sql_type) for column in seen.columns]
        if columns:
            found.samples.append(
                Sample.of_texts(None, columns, seen.rows, seen.row_count > len(seen.rows))
            )
        if seen.problem:
            raise Problem.of(seen.problem)

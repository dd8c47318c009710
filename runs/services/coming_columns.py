"""The columns that steps will give their tables, for the pickers of a later step.

Each step is tried on empty copies of its sources, in a scratch schema that is rolled back. So it
sees no row of the project, and locks none of its tables. The result is only a suggestion.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias
from uuid import uuid4

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.sql.placeholders import escaped, fill, names_in
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.runner import CallEngine
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.heartbeat import limited
from runs.services.previews import latest_test_run
from runs.services.starting import unsaved_run
from workflows.definition.bindings import Selection
from workflows.definition.calling import Calling, FanOut, MacroCall
from workflows.definition.context import StepContext
from workflows.definition.document import Document
from workflows.definition.fields import TableName
from workflows.definition.library import reference
from workflows.definition.ports import Port, PortKind
from workflows.definition.scopes import Scope
from workflows.definition.step import Step
from workflows.models import Workflow
from workflows.steps.import_file import ImportFile
from workflows.steps.import_query import ImportQuery
from workflows.steps.pivot import Pivot
from workflows.steps.sql_query import SqlQuery
from workflows.steps.sql_script import SqlScript

SECONDS = 8
SECONDS_A_STEP = 2

# Each column's SQL type, by name.
Columns: TypeAlias = dict[str, str]
# By the table's name as a step writes it, `{name}` and all.
Tables: TypeAlias = dict[str, Columns]


def coming_columns(workflow: Workflow, earlier: Collection[str]) -> dict[str, list[str]]:
    """After the named steps, as far as they could be tried in time."""
    document = workflow.document
    environment = Environment(unsaved_run(workflow.project, document))
    tables: Tables = {}
    with suppress(Interrupted), limited(environment, SECONDS) as session:
        trial = _Trial(environment, session, document, environment.scope, tables)
        if document.is_macro:
            # A test run, like its form, starts from the project's table of the port's name.
            ports = (port.name for port in document.inputs if port.kind is PortKind.TABLE)
            given: Tables = {name: _in_project(session, name) for name in ports}
            trial = trial.inside(document, given | _tested(workflow))
            tables = trial.tables
        trial.go_through(step for step in document.ordered_steps if step.name in earlier)
    return {name: list(columns) for name, columns in tables.items() if columns}


def _tested(macro: Workflow) -> Tables:
    run = latest_test_run(macro)
    call = run.calls.filter(parent=None).first() if run else None
    samples = call.detail.get("samples", []) if call else []
    return {
        escaped(sample["name"]): {
            c: sample.get("types", {}).get(c, "text") for c in sample["columns"]
        }
        for sample in samples
    }


@dataclass(frozen=True)
class _Trial:
    environment: Environment
    session: Session
    document: Document
    scope: Scope
    tables: Tables

    def go_through(self, steps: Iterable[Step]) -> None:
        """A step that cannot be tried leaves its tables as they were known."""
        for step in (step for step in steps if not step.disabled):
            self.session.stop.check()
            if isinstance(step, Calling):
                self._call(step)
            elif self._is_worth_trying(step):
                with suppress(Problem, Interrupted):
                    self.tables.update(self._tried(step))

    def columns(self, table: str) -> Columns:
        if table in self.tables or self.document.is_macro or names_in(table):
            return self.tables.get(table, {})
        return _in_project(self.session, fill(table, {}))

    def inside(self, macro: Document, given: Tables, *, is_shared: bool = False) -> "_Trial":
        ports = (port for port in macro.inputs if port.kind is PortKind.TABLE)
        tables = given | {p.name: _conformed(given.get(p.name, {}), p) for p in ports}
        values = {str(p.name): _null(p) for p in macro.inputs if p.kind is not PortKind.TABLE}
        scope = self.scope.of_macro(macro.variables, values, is_shared=is_shared)
        return replace(self, document=macro, scope=scope, tables=tables)

    def _is_worth_trying(self, step: Step) -> bool:
        # A file and a pivot's rows decide the columns, so the last result tells them best.
        if isinstance(step, ImportFile | Pivot):
            return not self.columns(step.target)
        return bool(step.writes) and not step.effect and not isinstance(step, SqlScript)

    def _tried(self, step: Step) -> Tables:
        session, sources = self.session, {name: self.columns(name) for name in step.reads}
        with (
            session.transaction(commit=False),
            session.stopped_by(StopSignal(session.stop, SECONDS_A_STEP)),
            Scratch(Workspace.of_project(session), uuid4()).created() as scratch,
        ):
            engine = CallEngine(self.environment, self.document, step, "")
            context = StepContext(scratch, self._scope_of(step), Exports(self.environment), engine)
            for name, columns in sources.items():
                if columns:
                    scratch.replace_table(context.name(TableName(name)), _no_rows(columns))
            if isinstance(step, ImportFile):
                seen = step.preview(context).columns
                return {step.target: {column.name: column.sql_type or "text" for column in seen}}
            if isinstance(step, ImportQuery):
                context.grants = self.environment.grants
                return {step.target: dict(step.columns(context))}
            if isinstance(step, SqlQuery):
                # Even with empty sources, a query can make rows of its own.
                made = {str(step.target): step.describe(context).columns(context)}
            else:
                step.run(context)
                made = {n: scratch.find(context.name(TableName(n))) or [] for n in step.writes}
        return {name: {c.name: c.base_type for c in columns} for name, columns in made.items()}

    def _scope_of(self, step: Step) -> Scope:
        """A variable that only a run can give is NULL, or in a table's name stands for itself."""
        # An outside query is tried without its target.
        tables = () if isinstance(step, ImportQuery) else step.reads | step.writes
        in_names = {n for table in tables for n in names_in(table)}
        unknown = {name: Value(UNTYPED, None) for _, name in step.variables_used()}
        unknown = {name: value for name, value in unknown.items() if name not in self.scope}
        return self.scope.after(unknown | {name: Value(UNTYPED, name) for name in in_names})

    def _call(self, step: Calling) -> None:
        callee = self.environment.library(reference(step))
        if callee is None:
            return
        document = callee.document
        if not isinstance(step, MacroCall):
            scope = self.scope.of_child(document.variables, {}, {})
            replace(self, document=document, scope=scope).go_through(document.ordered_steps)
            return
        given = {port: self._selected(binding) for port, binding in step.inputs.items()}
        inner = self.inside(document, given, is_shared=bool(step.project))
        inner.go_through(document.ordered_steps)
        row = self._selected(step.driver) if isinstance(step, FanOut) else {}
        made: Tables = {}
        for port in document.outputs:
            if not (binding := step.outputs.get(port.name)) or not binding.table:
                continue
            if port.kind is PortKind.TABLE:
                own = _conformed(inner.columns(port.name), port)
            else:
                own = row | {port.name: _null(port).as_cell.type}
            tags = {str(tag): row.get(tag, "text") for tag in binding.tag}
            known = own or self.columns(binding.table)
            made[binding.table] = made.get(binding.table, {}) | tags | known
        self.tables.update(made)

    def _selected(self, selection: Selection) -> Columns:
        columns = self.columns(selection.table) if selection.table else {}
        return {new: columns.get(old, "text") for old, new in selection.renamings} or columns


def _in_project(session: Session, table: str) -> Columns:
    return {c.name: c.base_type for c in catalog.columns(session, PROJECT_SCHEMA, table) or []}


def _conformed(columns: Columns, port: Port) -> Columns:
    declared = port.declared.items()
    return columns | {n: kind.sql_type if kind else columns.get(n, "text") for n, kind in declared}


def _null(port: Port) -> Value:
    return Value.parse(port.value_type, None)


def _no_rows(columns: Columns) -> sql.Composed:
    cells = (
        sql.SQL("null::{} as {}").format(sql.SQL(t), sql.Identifier(n)) for n, t in columns.items()
    )
    return sql.SQL("select {} where false").format(comma(cells))

"""One try of an ordinary step: its work, and its mark in the ledger in the same commit."""

from dataclasses import dataclass
from typing import Any

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.entries import STEP
from macroportal.warehouse.ledger.writes import apart_from_tables
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.runner import CallEngine
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.records import StepRecord, packed
from runs.engine.step import Test, Work, condition_holds
from runs.models import State
from workflows.definition.context import StepContext
from workflows.definition.fields import DimensionName
from workflows.definition.scopes import Scope
from workflows.definition.step import Effect, Step


@dataclass
class Attempt:
    environment: Environment
    session: Session
    record: StepRecord
    scope: Scope
    exports: Exports
    engine: CallEngine

    def run(self, work: Work, *, begun: bool) -> dict[str, Any]:
        def holds(step: Step, context: StepContext) -> bool:
            # A step that has done a part goes on, whatever that part did to its condition.
            if begun or not step.condition:
                return True
            with self.session.transaction():
                if found := condition_holds(step, context):
                    mark = self.environment.ledger.entry(self.record.path, f"{STEP}begun", None)
                    self.session.execute(mark)
            return found

        def finished(test: Test) -> dict[str, Any]:
            context = StepContext(
                Workspace.of_project(self.session), self.scope, self.exports, self.engine
            )
            return self._finish(context, work(context, test))

        if self.record.step.atomic:
            return self.session.atomically(lambda: finished(condition_holds))
        with self.session.explained():
            return finished(holds)

    def _finish(self, context: StepContext, state: State) -> dict[str, Any]:
        ledger, record = self.environment.ledger, self.record
        written = catalog.tables_being_written(self.session) if record.step.atomic else []
        loaded = (text for _, text in record.step.texts if isinstance(text, DimensionName))
        changes_dimension = record.step.effect is Effect.DIMENSIONS and state is State.SUCCEEDED
        others = [*self.exports.held, *map(context.fill, loaded if changes_dimension else ())]
        logged = [*written, *map(apart_from_tables, others)]
        done = {
            "run": self.environment.run.id.hex,
            "calls": [self.engine.record.id.hex] if self.engine.record else [],
            "state": state,
            "rows": record.rows,
            "variables": packed(context.assigned),
            "warnings": [warning.to_json() for warning in context.report.warnings],
            "files": self.exports.held,
            "written": logged or record.tables,
            "tables": written or record.tables,
            "documents": list(self.exports.held) or record.documents,
        }
        self.session.execute(
            ledger.entry(record.path, f"{STEP}done", done), ledger.wrote(record.path, logged)
        )
        return done

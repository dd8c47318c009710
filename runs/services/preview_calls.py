"""The preview of a step that calls a macro, or that has a driver."""

from dataclasses import dataclass

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.tables.publishing import Mode, publish
from macroportal.warehouse.tables.row_sets import RowSet, common_columns, stacked
from runs.engine.call.binding import BoundCall, bind, callee_of
from runs.engine.call.inputs import Sources
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner
from runs.engine.fan_out.driver import Driver, read_driver
from runs.engine.fan_out.nulls import refused_nulls, replaced_nulls
from runs.engine.fan_out.plan import Plan
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.records import CallRecord, described
from runs.engine.workflow.turns import check_turns
from runs.services.preview_results import DestinationCount, Preview, Sample
from workflows.definition.bindings import DriverTable
from workflows.definition.calling import FanOut, Loop, MacroCall
from workflows.definition.context import SAMPLE_ROWS, StepContext
from workflows.definition.driver_names import check_driver_names
from workflows.definition.passing import Inside, unkept_outputs
from workflows.definition.prechecks import unbound_inputs

MAX_DESTINATIONS = 50
MAX_SAMPLES = 4


@dataclass
class CallPreviewer:
    environment: Environment
    context: StepContext
    found: Preview
    # For the first call of a fan-out, which is tried again whenever its form changes.
    seconds: float

    def show(self, step: MacroCall | Loop) -> None:
        environment, report = self.environment, self.found.report
        callee = callee_of(step, environment.run.document, environment.library).document
        if isinstance(step, FanOut | Loop):
            check_driver_names(step, callee, self.context)
        report.warnings += () if isinstance(step, Loop) else unkept_outputs(step, callee)
        if isinstance(step, Loop):
            driver = self._driver(step.driver) if step.driver else None
            for _, message in Inside(step, environment.library).ignored_variables():
                raise Problem.of(message)
            report.warnings += check_turns(
                step, environment.run.document, driver, environment.library
            )
            report.notes.append(Message("No turn was tried, since its work could not be undone."))
        elif isinstance(step, FanOut):
            self._fan_out(
                Plan(step, callee, dict(self.context.variables), self._driver(step.driver))
            )
        else:
            outputs = self._call(bind(step, callee, self.context.variables, {}))
            self.found.rows = outputs.rows
            report.notes += (
                Message("%(name)s = %(value)s", name=port, value=value.text or "NULL")
                for port, value in outputs.values.items()
            )

    def _driver(self, table: DriverTable) -> Driver:
        space = self.context.space
        driver = read_driver(space, table, self.context.variables)
        self.found.calls = len(driver.rows)
        columns = [(column.name, column.base_type) for column in driver.columns]
        first, has_more = driver.rows[:SAMPLE_ROWS], len(driver.rows) > SAMPLE_ROWS
        self.found.samples.append(Sample.of_texts(Message("Driver"), columns, first, has_more))
        return driver

    def _fan_out(self, plan: Plan) -> None:
        environment, found, session = self.environment, self.found, self.context.space.session
        feeds = plan.destinations(environment.scope)
        named = [DestinationCount(name, len(feed.calls)) for name, feed in feeds.items()]
        found.destinations = named[:MAX_DESTINATIONS]
        found.more_destinations = len(named[MAX_DESTINATIONS:])
        unbound = unbound_inputs(environment.run.document, environment.library)
        unfinished = [finding.message for finding in unbound if finding.step == plan.step.name]
        found.report.warnings += [*unfinished, *refused_nulls(plan), *replaced_nulls(plan)]
        self._check_sources(plan)
        if unfinished or not plan.driver.rows:
            return
        try:
            with session.transaction(), session.stopped_by(StopSignal(session.stop, self.seconds)):
                self._call(plan.call(0))
        except Interrupted:
            said = Message("No call was tried to its end: the first takes too long for a preview.")
            found.report.warnings.append(said)
        except Problem as problem:
            raise Problem.of(described(plan.driver.variables(0), problem.message)) from None
        else:
            said = Message(
                "Only the first call was tried. A run may fail or warn on the others, or on rows "
                "that no call receives."
            )
            found.report.notes.append(said)

    def _check_sources(self, plan: Plan) -> None:
        """That each call's tables and their chosen columns exist."""
        space = self.context.space
        for port in plan.macro.inputs:
            binding = plan.step.inputs.get(port.name)
            if binding and binding.table:
                varies = binding.table.variables & plan.varying
                indexes = range(len(plan.driver.rows))[: None if varies else 1]
                with port.blamed(space.session):
                    for name in dict.fromkeys(plan.call(i).source(port.name) for i in indexes):
                        RowSet.of_table(space, name or "").picked(binding.renamings)

    def _call(self, bound: BoundCall) -> Outputs:
        space, samples = self.context.space, self.found.samples

        def deliver(outputs: Outputs) -> None:
            for delivery in outputs.deliveries[:MAX_SAMPLES]:
                if rows := delivery.row_sets:
                    name = delivery.destination
                    title = Message("Rows that the call would add to “%(name)s”", name=name)
                    if delivery.mode is Mode.REPLACE:
                        title = Message("Rows that the call would put in “%(name)s”", name=name)
                    query = stacked(rows, common_columns(space, rows))
                    samples.append(Sample.of_query(title, space, query))
            # Only rows that join a table's own can fail to fit it.
            joining = [d for d in outputs.deliveries if d.mode is not Mode.REPLACE]
            publish(space, joining, self.found.report.warnings)

        assert isinstance(self.context.files, Exports)
        record = CallRecord(path="", step=bound.step.name, macro=bound.macro.name, revision=0)
        call = CallRunner(self.environment, bound, record, self.context.files)
        outputs = call.make(Sources(space), deliver)
        self.found.report.warnings += record.warnings
        return outputs

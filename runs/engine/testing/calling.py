"""One call of a macro whose outputs are read, and published nowhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from macroportal.warehouse.sql.values import Value
from runs.engine.call.binding import bind
from runs.engine.call.inputs import Sources
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner
from runs.engine.run.environment import Environment
from runs.engine.run.exports import Exports
from runs.engine.run.records import CallRecord
from runs.engine.testing.tables import Table, read
from workflows.definition.bindings import InputBinding
from workflows.definition.document import Document
from workflows.definition.ports import PortKind
from workflows.definition.validation import validate
from workflows.steps.macro_run import MacroRun


@dataclass
class Results:
    values: dict[str, Value] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)


def call_and_read(
    environment: Environment,
    macro: Document,
    inputs: Mapping[str, InputBinding],
    sources: Sources,
    record: CallRecord,
) -> Results:
    """Needs an open transaction that is then rolled back."""
    results = Results()

    def deliver(outputs: Outputs) -> None:
        results.values = outputs.values
        for delivery in outputs.deliveries:
            made = [read(sources.caller, rows) for rows in delivery.row_sets]
            results.tables[delivery.destination] = made[0] if made else Table()

    tables = {p.name: {"table": p.name} for p in macro.outputs if p.kind is PortKind.TABLE}
    step = {"name": record.step, "macro": macro.name, "inputs": inputs, "outputs": tables}
    bound = bind(validate(MacroRun, step), macro, environment.scope, {})
    try:
        CallRunner(environment, bound, record, Exports(environment)).make(sources, deliver)
    finally:
        # A page would take these for the project's tables and documents.
        record.sources, record.tables, record.documents = [], [], []
    return results

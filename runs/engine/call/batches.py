"""Making several calls of a macro in one transaction, with one statement for each."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.shared_scratch import SharedScratch
from runs.engine.call.compiling import (
    Compiled,
    Compiler,
    Compilers,
    is_compilable,
    is_transparent,
    quoted,
    written_again,
)
from runs.engine.call.inputs import Sources
from runs.engine.call.outputs import Outputs, deliveries
from runs.engine.call.runner import CallRunner
from runs.engine.call.table_uses import names_in_sql
from workflows.definition.document import Document
from workflows.definition.ports import PortKind


class BatchRunner:
    """For one thread."""

    def __init__(self, macro: Document, compiler: Compiler) -> None:
        self._ports, self._compiler = list(macro.outputs), compiler

    @classmethod
    def of(cls, macro: Document, compilers: Compilers) -> "BatchRunner | None":
        """None unless all its steps compile, and they make all its outputs. SQL cannot read a name
        that stands for two tables, since each WITH query needs its own."""
        steps = [step for step in macro.ordered_steps if is_compilable(step)]
        written = set[str]().union(*(step.writes for step in steps))
        if (
            macro.outputs
            and len(steps) == len(macro.steps)
            and all(port.kind is PortKind.TABLE and port.name in written for port in macro.outputs)
            and is_transparent(macro)
            and not any(names_in_sql(step) & written_again(macro) for step in steps)
        ):
            return cls(macro, compilers.of(macro, steps))
        return None

    def make(
        self,
        calls: Sequence[CallRunner],
        sources: Sources,
        limit: StopSignal,
        deliver: Callable[[Mapping[int, Outputs]], None],
    ) -> None:
        """Needs an open transaction. `deliver` gets the outputs by each call's place. A call that
        has none is still to be made: it has other columns than the first, or rows to show."""
        with SharedScratch(sources.caller, calls[0].record.id).created() as scratch:
            with scratch.session.stopped_by(limit):
                queued = self._queue(scratch, calls, sources)
                began, texts = datetime.now(UTC), scratch.run_queued()
            outputs, origin = {}, None
            for (place, compiled), text in zip(queued.items(), texts, strict=True):
                measured, record = compiled.measured(text), calls[place].record
                origin = origin or measured.origin(began)
                if steps := measured.records(origin):
                    record.steps = steps
                    record.started_at, record.ended_at = steps[0].started_at, steps[-1].ended_at
                    rows = {str(p.name): measured.rows[compiled.names[p.name]] for p in self._ports}
                    outputs[place] = self._outputs(scratch, calls[place], place, rows)
            deliver(outputs)

    def _queue(
        self, scratch: SharedScratch, calls: Sequence[CallRunner], sources: Sources
    ) -> dict[int, Compiled]:
        queued: dict[int, Compiled] = {}
        for place, call in enumerate(calls):
            scratch.turn_to(call.record.id)
            call.take_inputs(scratch, sources)
            if not place:
                shape = self._compiler.shape_of_sources(scratch)
            compiled = self._compiler.compile(call.context(scratch), shape)
            outputs = [quoted(compiled.names[port.name]) for port in self._ports]
            definitions = compiled.definitions(slices=scratch.slices)
            if not place:
                scratch.prepare_results(definitions, outputs)
            if not place or compiled.shape == queued[0].shape:
                scratch.queue_call(place, definitions, outputs, compiled.measures())
                queued[place] = compiled
        return queued

    def _outputs(
        self, scratch: SharedScratch, call: CallRunner, place: int, rows: Mapping[str, int]
    ) -> Outputs:
        tables = {
            str(port.name): scratch.result(number, place).conformed(port.declared)
            for number, port in enumerate(self._ports)
        }
        count = sum(rows[port] for port in tables if port in call.bound.step.outputs)
        return Outputs({}, list(deliveries(scratch.caller, call.bound, tables, {})), count)

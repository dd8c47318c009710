"""What a call produced, checked against its ports and shaped for its destinations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from macroportal.messages import Problem
from macroportal.warehouse.dimensions.members import members_query
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.publishing import Delivery
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall, Destination
from workflows.definition.ports import Port, PortKind


@dataclass
class Outputs:
    values: dict[str, Value] = field(default_factory=dict)
    deliveries: list[Delivery] = field(default_factory=list)
    # Of its table outputs that have a destination, or in a test run of them all.
    rows: int | None = None


def collect(
    scratch: Scratch, call: BoundCall, values: Mapping[str, Value], *, is_tested: bool
) -> Outputs:
    outputs = Outputs()
    tables: dict[str, RowSet] = {}
    for port in call.macro.outputs:
        with port.blamed(scratch.session):
            if port.kind is not PortKind.TABLE:
                outputs.values[port.name] = _value(scratch, port, values)
            elif row_set := _table(scratch, port):
                tables[port.name] = row_set.conformed(port.declared)
                counts = is_tested or port.name in call.step.outputs
                outputs.rows = (outputs.rows or 0) + (scratch.row_count(row_set) if counts else 0)
    outputs.deliveries += deliveries(scratch.caller, call, tables, outputs.values)
    return outputs


def deliveries(
    caller: Workspace, call: BoundCall, tables: Mapping[str, RowSet], values: Mapping[str, Value]
) -> Iterator[Delivery]:
    for name, destination in call.destinations.items():
        row_sets = [tables[port] for port in destination.ports if port in tables]
        row_sets += _row_of_values(call, destination, values)
        tagged = [row_set.tagged(caller, destination.tags) for row_set in row_sets]
        yield Delivery(name, destination.mode, tagged, [destination.tags])


def _value(scratch: Scratch, port: Port, values: Mapping[str, Value]) -> Value:
    if port.required and port.name not in values:
        raise Problem("The macro did not set this required output. Add a Set variable step for it.")
    value = values.get(port.name, Value.from_json(None)).converted(port.value_type)
    if port.kind is PortKind.DIMENSION:
        members_query(scratch.session, value, scratch.members)
    return value


def _table(scratch: Scratch, port: Port) -> RowSet | None:
    row_set = scratch.hand_over(port.name)
    if row_set is None and port.required:
        raise Problem(
            "The macro did not make this required output. Make it the target table of a step."
        )
    if row_set is None and port.columns:
        scratch.create_empty(port.name, port.declared)
        return scratch.hand_over(port.name)
    return row_set


def _row_of_values(
    call: BoundCall, destination: Destination, values: Mapping[str, Value]
) -> list[RowSet]:
    """The scalar outputs that share a destination make one row, after the driver's columns."""
    own = {port: values[port].as_cell for port in destination.ports if port in values}
    if not own:
        return []
    for port in own.keys() & call.driver.keys():
        if own[port].text != call.driver[port].text:
            raise Problem(
                "The output “%(port)s” has the name of a driver column, and another value. "
                "Rename that column in Table Data Selection.",
                port=port,
            )
    integers = {
        p: ScalarType.INTEGER.sql_type for p, value in own.items() if value.type == "integer"
    }
    return [RowSet.of_values({**call.driver, **own}, integers)]

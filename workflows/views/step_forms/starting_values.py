"""The bindings that a form offers for a macro that was just picked."""

from collections.abc import Collection, Sequence

from psycopg import sql

from macroportal.warehouse.sql.values import Value
from workflows.definition.bindings import InputBinding
from workflows.definition.ports import Direction, Port, PortKind
from workflows.views.step_forms.suggestions import Suggestions


def starting_inputs(
    ports: Sequence[Port], known: Suggestions, driver_columns: Collection[str] = ()
) -> dict[str, InputBinding]:
    """Bind each input to the driver column, variable or table of the same name.

    A table is filtered on each of its columns that is both a driver column and a scalar input.
    """
    inputs = [port for port in ports if port.direction is Direction.INPUT]
    keys = [p.name for p in inputs if p.kind is PortKind.SCALAR and p.name in driver_columns]
    found: dict[str, dict[str, object]] = {}
    for port in inputs:
        if port.kind is PortKind.TABLE and port.name in known.tables:
            shared = [key for key in keys if key in known.tables[port.name]]
            tests = [f"{sql.Identifier(key).as_string()} = {{{key}}}" for key in shared]
            found[port.name] = {"table": port.name, "filter": " and ".join(tests) or None}
        elif port.kind is not PortKind.TABLE and port.name in (*driver_columns, *known.variables):
            found[port.name] = {"value": Value.from_json(f"{{{port.name}}}")}
    return {name: InputBinding.model_validate(binding) for name, binding in found.items()}

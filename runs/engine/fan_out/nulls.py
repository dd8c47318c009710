"""What becomes of the NULLs of a driver column that is bound to a port."""

from collections.abc import Iterator

from macroportal.messages import Message
from runs.engine.fan_out.plan import Plan
from workflows.definition.ports import Port


def refused_nulls(plan: Plan) -> Iterator[Message]:
    for port, column, count in _nulls(plan):
        if port.required:
            yield Message(
                "Driver rows where “%(column)s” is NULL: %(count)s. Their calls will fail, since "
                "“%(port)s” is required. Make the port optional, or filter those rows out.",
                column=column,
                count=count,
                port=port.name,
            )


def replaced_nulls(plan: Plan) -> Iterator[Message]:
    for port, column, count in _nulls(plan):
        if not port.required and port.default and port.default.text is not None:
            yield Message(
                "Driver rows where “%(column)s” is NULL: %(count)s. For them “%(port)s” takes its "
                "default, “%(default)s”, whose figures may then count twice. Remove the default, "
                "or filter those rows out.",
                column=column,
                count=count,
                port=port.name,
                default=port.default.text,
            )


def _nulls(plan: Plan) -> Iterator[tuple[Port, str, int]]:
    for port in plan.macro.inputs:
        binding = plan.step.inputs.get(port.name)
        for place, column in enumerate(plan.driver.columns):
            is_bound = binding and binding.value and binding.value.text == f"{{{column.name}}}"
            if is_bound and (count := sum(row[place] is None for row in plan.driver.rows)):
                yield port, column.name, count

"""A driver's column in braces, in a place that its value does not reach.

`{region}` is an unknown variable there. `{Region Name}` would pass for text.
"""

from macroportal.messages import Problem
from macroportal.warehouse.sql.placeholders import is_identifier
from workflows.definition.calling import FanOut, Loop
from workflows.definition.context import StepContext
from workflows.definition.document import Document


def check_driver_names(step: FanOut | Loop, callee: Document, context: StepContext) -> None:
    if step.driver is None:
        return
    variables = context.variables
    columns = {column.name for column in context.space.find(context.name(step.driver.table)) or ()}
    chosen = {str(column.target) for column in step.driver.columns} or columns
    unfilled = {
        name
        for path, name in step.variables_used()
        if name not in variables
        and not (name in chosen and path[0] in ("inputs", "outputs", "variables"))
    }
    # A macro never sees its caller's variables.
    inside = set() if callee.is_macro else {*chosen, *variables}
    unfilled |= {name for inner in callee.steps for _, name in inner.variables_used()} - inside
    for name in sorted(unfilled & {*columns, *chosen}):
        if not is_identifier(name) and not name.isdecimal():
            raise Problem(
                "{%(name)s} names a column of the driver, which has no value here. In the calling "
                "step’s bindings, choose the column and use the name that it has there. In a "
                "macro, pass it through a port.",
                name=name,
            )

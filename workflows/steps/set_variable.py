from typing import Literal

from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.values import ScalarType
from workflows.definition.context import StepContext
from workflows.definition.fields import AssignedVariable, Given, Query, field
from workflows.definition.step import Group, Step


class SetVariable(Step):
    label = translatable("Set variable")
    help = translatable("Sets a variable for the later steps, from a value or from a query.")
    group = Group.CONTROL
    example = {"variable": "grand_total", "query": "select sum(amount) from sales"}

    type: Literal["set_variable"] = "set_variable"
    variable: AssignedVariable = field("Variable")
    value: Given | None = field("Value", "It may hold other variables.", default=None)
    query: Query | None = field("Query", "One column and one row. No row gives NULL.", default=None)
    as_type: ScalarType | None = field(
        "Type", "The step fails if the value does not fit.", default=None
    )

    def check(self) -> None:
        if (self.value is None) == (self.query is None):
            raise Problem("Give either a value or a query.")

    def run(self, context: StepContext) -> None:
        if self.query is not None:
            value = context.space.value(context.logged(context.render(self.query)))
        else:
            assert self.value is not None
            value = context.evaluate(self.value)
        if self.as_type:
            value = value.converted(self.as_type)
        context.assigned[self.variable] = value
        shown = "NULL" if value.text is None else value.text[:200]
        context.report.notes.append(
            Message("%(name)s = %(value)s", name=self.variable, value=shown)
        )

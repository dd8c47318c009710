from typing import Literal

from psycopg import sql

from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.sql.values import ScalarType
from workflows.definition.context import StepContext
from workflows.definition.fields import (
    AssignedVariable,
    ColumnName,
    Given,
    Query,
    SourceTable,
    field,
)
from workflows.definition.step import Group, Step
from workflows.steps.parts.aggregates import Function, Total, check_operand
from workflows.steps.parts.conditions import (
    Match,
    RowCondition,
    match_field,
    narrowed,
    predicate,
    where_field,
)


class SetVariable(Step):
    label = translatable("Set variable")
    help = translatable("Sets a variable for the later steps, from a value, a table or a query.")
    group = Group.CONTROL
    example = {"variable": "grand_total", "source": "sales", "function": "sum", "column": "amount"}

    type: Literal["set_variable"] = "set_variable"
    variable: AssignedVariable = field("Variable")
    value: Given | None = field("Value", "It may hold other variables.", default=None)
    source: SourceTable | None = field("Table", "To take the value from.", default=None)
    column: ColumnName | None = field("Column", default=None, of="source")
    function: Function | None = field(
        "Function", "With none, at most one row may pass the tests.", default=None
    )
    where: list[RowCondition] = where_field("source")
    match: Match = match_field()
    query: Query | None = field("Query", "One column and one row. No row gives NULL.", default=None)
    as_type: ScalarType | None = field(
        "Type", "The step fails if the value does not fit.", default=None
    )

    def check(self) -> None:
        if sum(given is not None for given in (self.value, self.source, self.query)) != 1:
            raise Problem("Give either a value, a table or a query.")
        if self.source:
            check_operand(self.function, self.column, "column")
        elif self.column or self.function or self.where:
            raise Problem("A column, a function and tests on rows go with a table.")

    def run(self, context: StepContext) -> None:
        if self.value is None:
            value = context.space.value(context.logged(self._query(context)))
        else:
            value = context.evaluate(self.value)
        before = context.variables.get(self.variable)
        value = value.converted(self.as_type) if self.as_type else value.widened(before)
        context.assigned[self.variable] = value
        shown = "NULL" if value.text is None else value.text[:200]
        context.report.notes.append(
            Message("%(name)s = %(value)s", name=self.variable, value=shown)
        )

    def _query(self, context: StepContext) -> sql.Composable:
        if self.source is None:
            assert self.query
            return context.render(self.query)
        table = context.source(self.source)
        test = predicate(context, table, self.where, self.match)
        rows = sql.SQL("from {} where {}").format(table.relation, test)
        if self.function:
            total = Total.of(context.space, self.function, table, self.column)
            total.check_rows(context.space, narrowed(table, test, "kept"))
            return sql.SQL("select {} {}").format(total.cell(), rows)
        if context.space.count(sql.SQL("select {} limit 2").format(rows)) > 1:
            raise Problem(
                "Several rows of “%(name)s” could give the value. Add a test that leaves one, or "
                "choose a function, such as sum.",
                name=context.name(self.source),
            )
        return sql.SQL("select {} {}").format(table.column(self.column or "").identifier, rows)

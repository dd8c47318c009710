"""One figure from many rows."""

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Expression, Model, NewColumn, field
from workflows.steps.parts.literals import number_in


class Function(LabelledEnum):
    SUM = "sum", translatable("Sum")
    COUNT = "count", translatable("Count")
    COUNT_DISTINCT = "count_distinct", translatable("Count of distinct values")
    AVERAGE = "average", translatable("Average")
    MINIMUM = "minimum", translatable("Minimum")
    MAXIMUM = "maximum", translatable("Maximum")


_CALLS = {
    Function.SUM: "sum({})",
    Function.COUNT: "count({})",
    Function.COUNT_DISTINCT: "count(distinct {})",
    Function.AVERAGE: "avg({})",
    Function.MINIMUM: "min({})",
    Function.MAXIMUM: "max({})",
}


def applied(space: Workspace, function: Function, table: RowSet, name: str | None) -> sql.Composed:
    """The function of a column, or with none the count of rows."""
    if name is None:
        return sql.SQL("count(*)").format()
    column = table.column(name)
    arithmetic = function in (Function.SUM, Function.AVERAGE)
    return sql.SQL(_CALLS[function]).format(
        number_in(space, table, column) if arithmetic else column.identifier
    )


def check_operand(function: Function | None, operand: str | None, path: str) -> None:
    if operand is None and function is not Function.COUNT:
        raise Invalid([((path,), Message("Choose a column. Only a count needs none."))])


class Aggregate(Model):
    name: NewColumn = field("Name")
    function: Function = field("Function", default=Function.SUM)
    column: ColumnName | None = field("Column", "With none, a count counts rows.", default=None)
    expression: Expression | None = field("Expression", "SQL, in place of a column.", default=None)

    def check(self) -> None:
        if self.column and self.expression:
            raise Problem("Give either a column or an expression.")
        check_operand(self.function, self.column or self.expression, "column")

    def cell(self, context: StepContext, table: RowSet) -> sql.Composed:
        if self.expression:
            operand = sql.SQL("({})").format(context.render(self.expression))
            call = sql.SQL(_CALLS[self.function]).format(operand)
        else:
            call = applied(context.space, self.function, table, self.column)
        return sql.SQL("{} as {}").format(call, sql.Identifier(self.name))

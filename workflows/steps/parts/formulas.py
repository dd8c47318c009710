"""A value worked out for each row."""

from psycopg import sql

from macroportal.messages import LabelledEnum, Problem, translatable
from macroportal.warehouse.sql.blanks import is_filled, trimmed
from macroportal.warehouse.sql.values import ScalarType
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import RowSet
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Expression, Given, Model, field
from workflows.steps.parts.literals import literal_for, number_in


class Operation(LabelledEnum):
    ADD = "add", translatable("plus")
    SUBTRACT = "subtract", translatable("minus")
    MULTIPLY = "multiply", translatable("multiplied by")
    DIVIDE = "divide", translatable("divided by")
    ROUND = "round", translatable("rounded to decimals")
    IF_BLANK = "if_blank", translatable("or, if blank")
    MONTH = "month", translatable("first day of its month")
    QUARTER = "quarter", translatable("first day of its quarter")
    YEAR = "year", translatable("its year")
    TRIM = "trim", translatable("without outer spaces")
    UPPER = "upper", translatable("in capitals")
    AS_TEXT = "as_text", translatable("as text")


_OF_ONE = {
    Operation.MONTH: "date_trunc('month', {})::date",
    Operation.QUARTER: "date_trunc('quarter', {})::date",
    Operation.YEAR: "extract(year from {})::integer",
    Operation.TRIM: trimmed(sql.SQL("{}")).as_string(),
    Operation.UPPER: "upper({}::text)",
    Operation.AS_TEXT: "{}::text",
}
# As in a spreadsheet, a blank discount does not blank the price that it is taken from.
_ARITHMETIC = {
    Operation.ADD: "coalesce({0} + {1}, {0}, {1})",
    Operation.SUBTRACT: "coalesce({0} - {1}, {0}, -{1})",
    Operation.MULTIPLY: "{} * {}",
    Operation.DIVIDE: "{}::numeric / nullif({}, 0)",
}


class Formula(Model):
    # A subclass narrows this to a new column or an existing one.
    name: str
    column: ColumnName | None = field("From column", default=None)
    operation: Operation | None = field("Operation", default=None)
    other: ColumnName | None = field("With column", default=None)
    value: Given | None = field("Value", "Alone, or in place of the second column.", default=None)
    expression: Expression | None = field("Expression", "SQL, in place of the rest.", default=None)

    def check(self) -> None:
        seconds = (self.other is not None) + (self.value is not None)
        if self.operation is None:
            if self.other or seconds + bool(self.column) + bool(self.expression) != 1:
                raise Problem(
                    "Give one column, one value or one expression, or choose an operation."
                )
        elif self.expression or not self.column:
            raise Problem("An operation works on a column, and takes no expression.")
        elif self.operation in _OF_ONE:
            if seconds:
                raise Problem("This operation takes one column and nothing else.")
        elif self.operation is Operation.ROUND:
            if self.other or self.value is None:
                raise Problem("Give the number of decimals as the value.")
        elif seconds != 1:
            raise Problem("This operation needs either a second column or a value.")

    def cell(self, context: StepContext, table: RowSet) -> sql.Composable:
        if self.expression:
            return sql.SQL("({})").format(context.render(self.expression))
        value = self.value and context.evaluate(self.value)
        if self.column is None:
            assert value
            return value.as_cell.literal
        column = table.column(self.column)
        if self.operation is None:
            return column.identifier
        if self.operation in _OF_ONE:
            return sql.SQL(_OF_ONE[self.operation]).format(column.identifier)
        if self.operation is Operation.ROUND:
            assert value
            decimals = value.converted(ScalarType.INTEGER).literal
            return sql.SQL("round({}::numeric, {})").format(
                number_in(context.space, table, column), decimals
            )
        other = table.column(self.other or self.column)
        if self.operation is Operation.IF_BLANK:
            return sql.SQL("case when {} then {} else {} end").format(
                is_filled(column.identifier),
                column.identifier,
                literal_for(column, value) if value else other.identifier,
            )
        exact = Column(column.name, "bigint", "bigint")
        return sql.SQL(_ARITHMETIC[self.operation]).format(
            number_in(context.space, table, column),
            literal_for(exact, value) if value else number_in(context.space, table, other),
        )


def column_of(context: StepContext, table: RowSet, name: str, cell: sql.Composable) -> Column:
    """The column that a cell makes, which only the database can type."""
    found = context.space.value(sql.SQL("select {} from {} limit 0").format(cell, table.relation))
    return Column(name, found.type, found.type)

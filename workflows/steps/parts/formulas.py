"""A value worked out for each row."""

from collections.abc import Callable

from psycopg import sql

from macroportal.messages import LabelledEnum, Problem, translatable
from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.blanks import is_filled, trimmed
from macroportal.warehouse.sql.values import UNTYPED, ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast
from macroportal.warehouse.tables.keys import shared_type
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Given, Model, field
from workflows.steps.parts.literals import literal_for
from workflows.steps.parts.operands import date_in, is_left_empty, number_in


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


_OF_DATE = {
    Operation.MONTH: "date_trunc('month', {})::date",
    Operation.QUARTER: "date_trunc('quarter', {})::date",
    Operation.YEAR: "extract(year from {})::integer",
}
_AS_TEXT: dict[Operation, Callable[[sql.Composable], sql.Composable]] = {
    Operation.TRIM: trimmed,
    Operation.UPPER: text.upper,
    Operation.AS_TEXT: sql.SQL("{}::text").format,
}
# As in a spreadsheet, a blank discount does not blank the price that it is taken from.
_ARITHMETIC = {
    Operation.ADD: "coalesce({0} + {1}, {0}, {1})",
    Operation.SUBTRACT: "coalesce({0} - {1}, {0}, -{1})",
    Operation.MULTIPLY: "{} * {}",
    Operation.DIVIDE: "{}::numeric / nullif({}, 0)",
}
MAX_DECIMALS = 100


class Formula(Model):
    # A subclass narrows this to a new column or an existing one.
    name: str
    column: ColumnName | None = field("From column", default=None)
    operation: Operation | None = field("Operation", default=None)
    other: ColumnName | None = field("With column", default=None)
    value: Given | None = field("Value", "Alone, or in place of the second column.", default=None)
    expression: Calculation | None = field(
        "Expression", "SQL, in place of the rest. Here 7 / 2 is 3.5.", default=None
    )

    def check(self) -> None:
        seconds = (self.other is not None) + (self.value is not None)
        if self.operation is None:
            if self.other or seconds + bool(self.column) + bool(self.expression) != 1:
                raise Problem(
                    "Give one column, one value or one expression, or choose an operation."
                )
        elif self.expression or not self.column:
            raise Problem("An operation works on a column, and takes no expression.")
        elif self.operation in _OF_DATE | _AS_TEXT:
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
        if self.operation in _AS_TEXT:
            return _AS_TEXT[self.operation](column.identifier)
        space = context.space
        if self.operation in _OF_DATE:
            return sql.SQL(_OF_DATE[self.operation]).format(date_in(space, table, column))
        second = value or table.column(self.other or "")
        if self.operation is Operation.IF_BLANK:
            return _if_blank(space, table, column, second)
        first = number_in(space, table, column)
        if isinstance(second, Column):
            operand = number_in(space, table, second)
        elif self.operation is Operation.ROUND:
            return sql.SQL("round({}::numeric, {})").format(first, _decimals(second))
        else:
            operand = literal_for(space, Column(column.name, "bigint", "bigint"), second)
        if self.operation is Operation.MULTIPLY and column.base_type in ("smallint", "integer"):
            first += sql.SQL("::bigint")
        return sql.SQL(_ARITHMETIC[self.operation]).format(first, operand)


def _decimals(value: Value) -> int:
    given = value.converted(ScalarType.INTEGER).text
    if given is None or abs(int(given)) > MAX_DECIMALS:
        raise Problem(
            "Give the number of decimals as the value, from -%(limit)s to %(limit)s.",
            limit=MAX_DECIMALS,
        )
    return int(given)


def _if_blank(
    space: Workspace, table: RowSet, column: Column, second: Column | Value
) -> sql.Composable:
    # The result has the type that it has in a month when the column is filled.
    if second.type != UNTYPED and is_left_empty(space, table, column):
        return second.as_cell.literal if isinstance(second, Value) else second.identifier
    cells: tuple[sql.Composable, sql.Composable]
    if isinstance(second, Value):
        cells = column.identifier, literal_for(space, column, second)
    else:
        both = shared_type(space, column.name, [(table, column), (table, second)])
        cells = cast(column, both), cast(second, both)
    return sql.SQL("case when {} then {} else {} end").format(is_filled(column.identifier), *cells)


def column_of(context: StepContext, table: RowSet, name: str, cell: sql.Composable) -> Column:
    """The column that a cell makes, which only the database can type."""
    found = context.space.value(sql.SQL("select {} from {} limit 0").format(cell, table.relation))
    return Column(name, found.type, found.type)

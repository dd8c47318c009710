"""One figure from many rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.sql import text
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, NUMBERS, TEXTS, comparable
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.total_rows import (
    labelled,
    refuse_counting_twice,
    refuse_total_rows,
)
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Model, NewColumn, field
from workflows.steps.parts.conditions import narrowed
from workflows.steps.parts.formulas import column_of
from workflows.steps.parts.operands import not_numbers, number_in


class Function(LabelledEnum):
    SUM = "sum", translatable("Sum")
    COUNT = "count", translatable("Count")
    COUNT_DISTINCT = "count_distinct", translatable("Count of distinct values")
    AVERAGE = "average", translatable("Average")
    MINIMUM = "minimum", translatable("Minimum")
    MAXIMUM = "maximum", translatable("Maximum")


_ARITHMETIC = {Function.SUM: "sum", Function.AVERAGE: "avg"}
_EXTREMES = {Function.MINIMUM: "min", Function.MAXIMUM: "max"}
_ROWS = sql.SQL("*")


@dataclass(frozen=True)
class Total:
    """A function with what it works on, which has been checked."""

    function: Function
    operand: sql.Composable
    # What the operand holds.
    holds: Column

    @classmethod
    def of(cls, space: Workspace, function: Function, table: RowSet, name: str | None) -> "Total":
        """Of a column, or with none the count of rows."""
        if name is None:
            return cls(Function.COUNT, _ROWS, Column("", "bigint", "bigint"))
        column = table.column(name)
        if function in _ARITHMETIC:
            return cls(function, number_in(space, table, column), column)
        return cls(function, column.identifier, column)

    def cell(self, rows: sql.Composable | None = None) -> sql.Composable:
        """Over all rows of a group, or over those that pass a test."""
        call = f"{_ARITHMETIC.get(self.function, 'count')}({{0}})"
        if self.function is Function.COUNT_DISTINCT:
            comparable(self.holds)
            call = "count(distinct {0})"
        elif name := _EXTREMES.get(self.function):
            kind = comparable(self.holds).base_type
            if kind in TEXTS:
                return text.extreme(name, self.operand, rows)
            if kind not in (*NUMBERS, *DATES) and not kind.endswith("[]"):
                # Booleans and several other types have an order but no min(). Arrays have both.
                call = f"({name}(array[{{0}}]) filter (where {{0}} is not null and {{1}}))[1]"
                return sql.SQL(call).format(self.operand, rows or sql.SQL("true"))
            call = f"{name}({{0}})"
        return sql.SQL(call + (" filter (where {1})" if rows else "")).format(self.operand, rows)

    def check_rows(self, space: Workspace, table: RowSet, groups: Sequence[Column] = ()) -> None:
        """A total row of zero changes no sum, but does change every other function."""
        if self.function in _ARITHMETIC:
            refuse_counting_twice(space, table, self.operand, groups, merged=True)
        if self.function is not Function.SUM:
            test = sql.SQL("true" if self.operand == _ROWS else "{} is not null")
            used = narrowed(table, test.format(self.operand), "used")
            refuse_total_rows(space, used, labelled(groups))

    def column(self, name: str) -> Column:
        """The result, in a type that can hold it."""
        kind = self.holds.base_type if self.function in _EXTREMES else "numeric"
        return Column(name, kind, kind, is_total_column=self.holds.is_total_column)


def check_operand(function: Function | None, operand: str | None, path: str) -> None:
    if operand is None and function is not Function.COUNT:
        raise Invalid([((path,), Message("Choose a column. Only a count needs none."))])


class Aggregate(Model):
    name: NewColumn = field("Name")
    function: Function = field("Function", default=Function.SUM)
    column: ColumnName | None = field("Column", "With none, a count counts rows.", default=None)
    expression: Calculation | None = field("Expression", "SQL, in place of a column.", default=None)

    def check(self) -> None:
        if self.column and self.expression:
            raise Problem("Give either a column or an expression.")
        check_operand(self.function, self.column or self.expression, "column")

    def total(self, context: StepContext, table: RowSet) -> Total:
        if not self.expression:
            return Total.of(context.space, self.function, table, self.column)
        operand = sql.SQL("({})").format(context.render(self.expression))
        holds = column_of(context, table, self.expression[:60], operand)
        if self.function in _ARITHMETIC and holds.base_type in (*TEXTS, *DATES, "boolean"):
            raise not_numbers(holds)
        return Total(self.function, operand, holds)

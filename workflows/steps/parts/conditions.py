"""Which rows of a table a step works on."""

import re
from collections.abc import Sequence
from typing import Any

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.sql.values import DIMENSION, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import TEXTS, comparable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Given, Model, field
from workflows.steps.parts.literals import compared_with, literal_for
from workflows.steps.parts.operands import date_in, is_left_empty


class Operator(LabelledEnum):
    EQUALS = "equals", translatable("equals")
    NOT_EQUALS = "not_equals", translatable("does not equal")
    LESS_THAN = "less_than", translatable("is less than")
    AT_MOST = "at_most", translatable("is at most")
    GREATER_THAN = "greater_than", translatable("is greater than")
    AT_LEAST = "at_least", translatable("is at least")
    ONE_OF = "one_of", translatable("is one of")
    NOT_ONE_OF = "not_one_of", translatable("is none of")
    CONTAINS = "contains", translatable("contains")
    STARTS_WITH = "starts_with", translatable("starts with")
    IS_BLANK = "is_blank", translatable("is blank")
    IS_NOT_BLANK = "is_not_blank", translatable("is not blank")
    IN_MONTH = "in_month", translatable("is in the month of")
    WITHIN = "within", translatable("is within the dimension")


class Match(LabelledEnum):
    ALL = "all", translatable("All of them")
    ANY = "any", translatable("At least one")


_SIGNS = {
    Operator.LESS_THAN: "<",
    Operator.AT_MOST: "<=",
    Operator.GREATER_THAN: ">",
    Operator.AT_LEAST: ">=",
}
# A number or a date, however it is written.
_FIGURES = r"-?\d[\d\s.,/-]*"
_LISTS = (Operator.ONE_OF, Operator.NOT_ONE_OF)
_BLANKS = (Operator.IS_BLANK, Operator.IS_NOT_BLANK)
_NEGATIONS = (Operator.NOT_EQUALS, Operator.NOT_ONE_OF, Operator.IS_NOT_BLANK)


class RowCondition(Model):
    column: ColumnName = field("Column")
    operator: Operator = field("Test", default=Operator.EQUALS)
    value: Given | None = field("Value", "It may hold variables.", default=None)
    values: list[Given] = field(
        "Values", "For a test against a list.", default=[], max_length=10_000
    )

    def check(self) -> None:
        takes_list = self.operator in _LISTS
        takes_value = not takes_list and self.operator not in _BLANKS
        if takes_list != bool(self.values):
            message = Message(
                "A list of values goes with “one_of” and “not_one_of”, which need it."
            )
            raise Invalid([(("values",), message)])
        if takes_value and self.value is None:
            raise Invalid([(("value",), Message("Give a value, or choose the test “is_blank”."))])
        if not takes_value and self.value is not None:
            raise Invalid([(("value",), Message("This test takes no single value."))])

    def test(self, context: StepContext, table: RowSet) -> sql.Composable:
        given = self.values if self.value is None else [self.value]
        test = self._positive(context, table, [*map(context.evaluate, given)])
        # A row with NULL is not equal to North, though SQL's <> would leave it out.
        return sql.SQL("({}) is not true" if self.operator in _NEGATIONS else "({})").format(test)

    def _positive(self, context: StepContext, table: RowSet, values: list[Value]) -> sql.Composed:
        column = table.column(self.column)
        cell = column.identifier
        if self.operator in _BLANKS:
            return sql.SQL("({}) is not true").format(is_filled(cell))
        if self.operator in (Operator.EQUALS, Operator.NOT_EQUALS, *_LISTS):
            return _among(context, comparable(column), values)
        [value] = values
        if value.text is None:
            raise Problem(
                "The value to test “%(name)s” against is NULL, which no row would pass. Give it "
                "a value, or give the step a condition.",
                name=column.name,
            )
        match self.operator:
            case Operator.CONTAINS:
                return text.contains(cell, value.label)
            case Operator.STARTS_WITH:
                return text.starts_with(cell, value.label)
            case Operator.IN_MONTH:
                first = value.formatted("%Y-%m-01").text
                return sql.SQL("{0} >= {1}::date and {0} < {1}::date + interval '1 month'").format(
                    date_in(context.space, table, column), first
                )
            case Operator.WITHIN:
                members = context.space.relation(value.converted(DIMENSION))
                return sql.SQL("{}::text in (select member from {})").format(cell, members)
        return _by_size(context, table, comparable(column), _SIGNS[self.operator], value)


def _by_size(
    context: StepContext, table: RowSet, column: Column, sign: str, value: Value
) -> sql.Composed:
    literal = literal_for(context.space, column, value)
    if column.base_type not in TEXTS:
        return sql.SQL("{} {} {}").format(compared_with(column, value), sql.SQL(sign), literal)
    if re.fullmatch(_FIGURES, value.label) and not is_left_empty(context.space, table, column):
        context.report.warnings.append(
            Message(
                "“%(name)s” holds text, so it was compared in alphabetical order, where 9 comes "
                "after 10. If it holds amounts or dates, give it that type when it is imported.",
                name=column.name,
            )
        )
    return text.compared(column.identifier, sign, literal)


def _among(context: StepContext, column: Column, values: list[Value]) -> sql.Composed:
    for value in values:
        if value.type == DIMENSION and context.space.count(
            sql.SQL("table {} offset 1 limit 1").format(context.space.relation(value))
        ):
            context.report.warnings.append(
                Message(
                    "“%(name)s” was compared with the name “%(member)s” alone. To take in the "
                    "members below it, choose the test “is within the dimension”.",
                    name=column.name,
                    member=value.label,
                )
            )
    lists: dict[str, list[sql.Composable]] = {}
    for value in values:
        lists.setdefault(compared_with(column, value).as_string(), []).append(
            literal_for(context.space, column, value)
        )
    tests = [sql.SQL("{} in ({})").format(sql.SQL(cell), comma(own)) for cell, own in lists.items()]
    if any(value.text is None for value in values):
        tests.append(sql.SQL("{} is null").format(column.identifier))
    return sql.SQL(" or ").join(tests)


def where_field(of: str) -> Any:
    return field("Rows", "Tests that a row must pass.", default=[], max_length=100, of=of)


def match_field() -> Any:
    return field("Tests to pass", "All of them, or any one.", default=Match.ALL)


def filter_field(of: str) -> Any:
    return field("Filter", "A SQL condition that must hold as well.", default=None, of=of)


def predicate(
    context: StepContext,
    table: RowSet,
    where: Sequence[RowCondition],
    match: Match,
    expression: Calculation | None = None,
) -> sql.Composable:
    connective = sql.SQL(" and " if match is Match.ALL else " or ")
    tests: list[sql.Composable] = []
    if where:
        tests.append(connective.join(condition.test(context, table) for condition in where))
    if expression:
        tests.append(context.render(expression, null_matches=True))
    if not tests:
        return sql.SQL("true")
    return sql.SQL(" and ").join(sql.SQL("({})").format(test) for test in tests)


def narrowed(table: RowSet, test: sql.Composable, alias: str) -> RowSet:
    relation = sql.SQL("(select * from {} where {}) {}")
    return RowSet(relation.format(table.relation, test, sql.Identifier(alias)), table.columns)

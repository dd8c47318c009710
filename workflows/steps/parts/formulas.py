"""A value worked out for each row."""

from collections.abc import Callable
from typing import Any

from psycopg import sql

from macroportal.files.options import DateOrder, DecimalMark
from macroportal.messages import Invalid, Message, Problem
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.blanks import is_filled, trimmed
from macroportal.warehouse.sql.values import INTEGER_TYPES, UNTYPED, ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FLOATS, TEXTS, TIMESTAMPS, cast
from macroportal.warehouse.tables.keys import row_spelled_out, shared_type
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Given, Model, Template, field
from workflows.steps.parts.conditions import Match, RowCondition, predicate
from workflows.steps.parts.conversions import as_date, as_number
from workflows.steps.parts.literals import literal_for
from workflows.steps.parts.operands import date_in, is_left_empty, number_in
from workflows.steps.parts.operations import BINARY, SHIFTS, TAKEN_BY, Operation

_OF_DATE = {
    Operation.MONTH: "date_trunc('month', {})::date",
    Operation.MONTH_END: "(date_trunc('month', {}::timestamp) + interval '1 month -1 day')::date",
    Operation.QUARTER: "date_trunc('quarter', {})::date",
    Operation.YEAR: "extract(year from {})::integer",
}
_OF_NUMBER = {Operation.ABSOLUTE: "abs({})", Operation.NEGATE: "(-{})"}
_AS_TEXT: dict[Operation, Callable[[sql.Composable], sql.Composable]] = {
    Operation.TRIM: trimmed,
    Operation.UPPER: text.upper,
    Operation.LOWER: text.lower,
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
MAX_LENGTH = 10_000


def _only_for(key: str) -> dict[str, Any]:
    return {"shown_if": {"operation": TAKEN_BY[key]}}


class Formula(Model):
    # A subclass narrows this to a new column or an existing one.
    name: str
    column: ColumnName | None = field("From column", default=None)
    operation: Operation | None = field("Operation", default=None)
    other: ColumnName | None = field("With column", default=None, shown_if={"operation": BINARY})
    value: Given | None = field(
        "Value",
        "Alone, or in place of the second column.",
        default=None,
        shown_if={"operation": ("", *BINARY, Operation.ROUND, Operation.PAD)},
    )
    separator: Template = field("Between them", default="", **_only_for("separator"))
    start: int | None = field(
        "From character",
        "1 is the first, and -1 the last.",
        default=None,
        ge=-MAX_LENGTH,
        le=MAX_LENGTH,
        **_only_for("start"),
    )
    length: int | None = field(
        "Number of characters", default=None, ge=1, le=MAX_LENGTH, **_only_for("length")
    )
    replacement: Template = field("Replace it with", default="", **_only_for("replacement"))
    decimal: DecimalMark | None = field("Decimal mark", default=None, **_only_for("decimal"))
    date_order: DateOrder | None = field("Date order", default=None, **_only_for("date_order"))
    expression: Calculation | None = field(
        "Expression",
        "SQL, in place of the rest. Here 7 / 2 is 3.5.",
        default=None,
        shown_if={"operation": ("",)},
    )
    when: list[RowCondition] = field(
        "Only if", "Tests that a row must pass to get this value.", default=[], max_length=100
    )
    match: Match = field("Tests to pass", default=Match.ALL, shown_if={"when": None})
    otherwise_column: ColumnName | None = field(
        "Otherwise, the column", default=None, shown_if={"when": None}
    )
    otherwise: Given | None = field("Otherwise, the value", default=None, shown_if={"when": None})

    def check(self) -> None:
        self._check_operands()
        for key, operations in TAKEN_BY.items():
            if getattr(self, key) not in (None, "") and self.operation not in operations:
                raise Invalid([((key,), Message("The chosen operation does not take this."))])
        if self.operation is Operation.PAD and not self.length:
            raise Invalid([(("length",), Message("Give the number of characters."))])
        if self.start == 0 or (
            self.operation is Operation.PART and not (self.start or self.length)
        ):
            message = Message("Give the character to start from: 1 is the first, and -1 the last.")
            raise Invalid([(("start",), message)])
        if (self.otherwise is not None) + bool(self.otherwise_column) > bool(self.when):
            raise Problem("“Otherwise” takes one column or one value, and needs a test.")

    def _check_operands(self) -> None:
        seconds = (self.other is not None) + (self.value is not None)
        if self.operation is None:
            if self.other or seconds + bool(self.column) + bool(self.expression) != 1:
                raise Problem(
                    "Give one column, one value or one expression, or choose an operation."
                )
        elif self.expression or not self.column:
            raise Problem("An operation works on a column, and takes no expression.")
        elif self.operation is Operation.ROUND:
            if self.other or self.value is None:
                raise Problem("Give the number of decimals as the value.")
        elif self.operation in BINARY:
            if seconds != 1:
                raise Problem("This operation needs either a second column or a value.")
        elif self.other or (seconds and self.operation is not Operation.PAD):
            raise Problem("This operation takes one column and nothing else.")

    def cell(self, context: StepContext, table: RowSet) -> sql.Composable:
        then = self._result(context, table)
        if not self.when:
            return then.as_cell.literal if isinstance(then, Value) else then
        otherwise: Value | sql.Composable = Value(UNTYPED, None)
        if self.otherwise is not None:
            otherwise = context.evaluate(self.otherwise)
        elif self.otherwise_column or any(column.name == self.name for column in table.columns):
            otherwise = table.column(self.otherwise_column or self.name).identifier
        return sql.SQL("case when {} then {} else {} end").format(
            predicate(context, table, self.when, self.match),
            *_in_one_type(context, table, self.name, [then, otherwise]),
        )

    def gives_total_column(self, table: RowSet) -> bool:
        """A total column is still one when it is scaled or rounded, or replaced under its name."""
        is_mixed = self.other and self.operation in (Operation.ADD, Operation.SUBTRACT)
        origins = (self.name, None if is_mixed else self.column)
        return any(column.is_total_column and column.name in origins for column in table.columns)

    def _result(self, context: StepContext, table: RowSet) -> Value | sql.Composable:
        """For a row that passes the tests."""
        if self.expression:
            return sql.SQL("({})").format(context.render(self.expression))
        value = self.value and context.evaluate(self.value)
        if self.column is None:
            assert value
            return value
        column = table.column(self.column)
        if self.operation is None:
            return column.identifier
        if self.operation in BINARY:
            return self._binary(context, table, column, value or table.column(self.other or ""))
        return self._unary(context.space, table, column, value)

    def _unary(
        self, space: Workspace, table: RowSet, column: Column, value: Value | None
    ) -> sql.Composable:
        assert self.operation
        if self.operation in _AS_TEXT:
            return _AS_TEXT[self.operation](column.identifier)
        if self.operation in _OF_DATE:
            return sql.SQL(_OF_DATE[self.operation]).format(date_in(space, table, column))
        match self.operation:
            case Operation.PART:
                return _part(column, self.start or 1, self.length)
            case Operation.PAD:
                return _padded(column, self.length or 0, value.label if value else "0")
            case Operation.AS_NUMBER:
                return as_number(table, column, self.decimal)
            case Operation.AS_DATE:
                return as_date(table, column, self.date_order)
        number = number_in(space, table, column)
        if value:
            return sql.SQL("round({}::numeric, {})").format(number, _decimals(value))
        return sql.SQL(_OF_NUMBER[self.operation]).format(number)

    def _binary(
        self, context: StepContext, table: RowSet, column: Column, second: Column | Value
    ) -> sql.Composable:
        assert self.operation
        space = context.space
        match self.operation:
            case Operation.IF_BLANK:
                return _if_blank(space, table, column, second)
            case Operation.JOIN_TEXTS:
                joined = sql.SQL("nullif(concat_ws({}, nullif({}, ''), nullif({}, '')), '')")
                return joined.format(context.fill(self.separator), _text(column), _text(second))
            case Operation.REPLACE:
                return sql.SQL("replace({}, coalesce({}, ''), {})").format(
                    _text(column), _text(second), context.fill(self.replacement)
                )
            case Operation.DAYS_BETWEEN:
                end = _operand(space, table, Column(column.name, "date", "date"), second)
                return sql.SQL("({}::date - {}::date)").format(end, date_in(space, table, column))
        if self.operation in SHIFTS:
            return _shifted(space, table, column, self.operation, _whole(space, table, second))
        first = number_in(space, table, column)
        if self.operation is Operation.MULTIPLY and column.base_type in ("smallint", "integer"):
            first += sql.SQL("::bigint")
        operand = _operand(space, table, Column(column.name, "bigint", "bigint"), second)
        return sql.SQL(_ARITHMETIC[self.operation]).format(first, operand)


def _operand(
    space: Workspace, table: RowSet, like: Column, second: Column | Value
) -> sql.Composable:
    if isinstance(second, Value):
        return literal_for(space, like, second)
    return (date_in if like.base_type == "date" else number_in)(space, table, second)


def _text(operand: Column | Value) -> sql.Composable:
    cell = operand.identifier if isinstance(operand, Column) else operand.label
    return sql.SQL("{}::text").format(cell)


def _part(column: Column, start: int, length: int | None) -> sql.Composable:
    rest = sql.SQL("substr({}, {})" if start > 0 else "right({}, {})").format(
        _text(column), abs(start)
    )
    return sql.SQL("left({}, {})").format(rest, length) if length else rest


def _padded(column: Column, length: int, filler: str) -> sql.Composable:
    if len(filler) != 1:
        raise Problem("Give one character to pad with as the value, or no value to pad with 0.")
    code = trimmed(column.identifier) if column.base_type in TEXTS else _text(column)
    # lpad() alone would cut a longer code, and make 0000 of a blank one.
    return sql.SQL("lpad(nullif({0}, ''), greatest(length({0}), {1}), {2})").format(
        code, length, filler
    )


def _whole(space: Workspace, table: RowSet, count: Column | Value) -> sql.Composable:
    if isinstance(count, Value):
        return sql.SQL("{}::integer").format(count.converted(ScalarType.INTEGER).literal)
    number = number_in(space, table, count)
    if count.base_type in INTEGER_TYPES:
        return sql.SQL("{}::integer").format(number)
    refused = refusal(
        Message("“%(name)s” is not a whole number in the row (%(row)s). Round it first."),
        name=count.name,
        row=row_spelled_out(table.columns),
    )
    return sql.SQL(
        "case when {0} is null or mod({0}, 1) = 0 then {0}::integer when {1} then null end"
    ).format(number, refused)


def _shifted(
    space: Workspace, table: RowSet, column: Column, operation: Operation, count: sql.Composable
) -> sql.Composable:
    day, in_days = date_in(space, table, column), operation is Operation.ADD_DAYS
    has_times = column.base_type in TIMESTAMPS
    if in_days and not has_times:
        return sql.SQL("({} + {})").format(day, count)
    moved = sql.SQL("({} + make_interval({} => {}))").format(
        day, sql.SQL("days" if in_days else "months"), count
    )
    return moved + sql.SQL("" if has_times else "::date")


def _in_one_type(
    context: StepContext, table: RowSet, name: str, results: list[Value | sql.Composable]
) -> list[sql.Composable]:
    """Text that was given with no type is read in the type of the other result."""
    space, typed = context.space, {}
    for place, result in enumerate(results):
        if not isinstance(result, Value) or result.type != UNTYPED:
            cell = result.as_cell.literal if isinstance(result, Value) else result
            column = column_of(context, table, name, cell)
            rows = sql.SQL("(select {} as {} from {}) results")
            values = RowSet(rows.format(cell, column.identifier, table.relation), (column,))
            typed[place] = cell, values, column
    both = Column(name, "text", "text")
    if typed:
        both = shared_type(space, name, [(values, column) for _, values, column in typed.values()])

    def converted(place: int, result: Value | sql.Composable) -> sql.Composable:
        if place not in typed:
            assert isinstance(result, Value)
            return literal_for(space, both, result)
        cell, _, column = typed[place]
        via = "::text" if column.base_type in FLOATS else ""
        return cell if column == both else sql.SQL(f"({{}}){via}::{both.type}").format(cell)

    return [converted(place, result) for place, result in enumerate(results)]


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
    found = context.space.type_of(sql.SQL("select {} from {}").format(cell, table.relation))
    return Column(name, found, found)

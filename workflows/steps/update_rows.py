from contextlib import suppress
from typing import Literal

from psycopg import sql

from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FLOATS, cast
from macroportal.warehouse.tables.keys import shared_type
from macroportal.warehouse.tables.publishing import widen_to_fit
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import relabelled
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ChangedTable, ColumnName, field
from workflows.definition.step import Group
from workflows.definition.table_step import ChangingStep, Description, Level, Remark
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.conditions import (
    Match,
    RowCondition,
    filter_field,
    match_field,
    predicate,
)
from workflows.steps.parts.formulas import Formula, column_of
from workflows.steps.parts.literals import literal_for


class Assignment(Formula):
    name: ColumnName = field("Column to set")
    blank: bool = field("Make it blank", default=False)

    def _check_operands(self) -> None:
        if not self.blank:
            super()._check_operands()
        elif self.column or self.operation or self.other or self.value or self.expression:
            raise Problem("A column that is made blank takes no value.")

    def _result(self, context: StepContext, table: RowSet) -> Value | sql.Composable:
        if self.column or self.expression:
            return super()._result(context, table)
        value = context.evaluate(self.value or Value(UNTYPED, None))
        return literal_for(context.space, table.column(self.name), value)


class UpdateRows(ChangingStep):
    label = translatable("Update rows")
    help = translatable("Changes columns in the rows that pass some tests, or in all rows.")
    group = Group.TABLES
    rows_title = Message("Rows that would change, with their new values")
    example = {
        "table": "sales",
        "assignments": [
            {"name": "amount", "column": "amount", "operation": "multiply", "value": 1.05}
        ],
        "where": [{"column": "region", "value": "N"}],
    }

    type: Literal["update_rows"] = "update_rows"
    table: ChangedTable = field("Table")
    assignments: list[Assignment] = field(
        "Changes", "Each sees the row as it was.", min_length=1, max_length=200, of="table"
    )
    where: list[RowCondition] = field(
        "Rows to change", "All of them if there is no test.", default=[], max_length=100, of="table"
    )
    match: Match = match_field()
    filter: Calculation | None = filter_field("table")

    def check(self) -> None:
        check_distinct(assignment.name for assignment in self.assignments)

    def describe(self, context: StepContext) -> Description:
        space, name = context.space, context.name(self.table)
        table = context.source(self.table)
        test = predicate(context, table, self.where, self.match, self.filter)
        cells: dict[str, sql.Composable] = {}
        misfits, remarks, labels = [], [], []
        for assignment in self.assignments:
            column, cell = table.column(assignment.name), assignment.cell(context, table)
            new = column_of(context, table, column.name, cell)
            query = sql.SQL("(select {} from {} where {}) assigned")
            values = RowSet(query.format(named(cell, column.name), table.relation, test), (new,))
            wide = shared_type(space, column.name, [(table, column), (values, new)])
            if _would_lose(context, values, column, wide):
                misfits.append(values)
                message = Message(
                    "The column “%(name)s” became %(type)s, to hold its new values whole.",
                    name=column.name,
                    type=wide.type,
                )
                remarks.append(Remark(Level.NOTE, message))
            via = "::text" if new.base_type in FLOATS and wide.base_type == "numeric" else ""
            typed = sql.SQL("({}){}::{}").format(cell, sql.SQL(via), sql.SQL(wide.base_type))
            cells[column.name] = typed
            if column.total_labels:
                after = sql.SQL("case when {} then {} else {} end")
                labels.append(
                    relabelled(space, table, wide, after.format(test, typed, column.identifier))
                )

        def change() -> int:
            if misfits:
                widen_to_fit(space, name, misfits)
            pairs = (sql.SQL("{} = {}").format(sql.Identifier(n), c) for n, c in cells.items())
            update = sql.SQL("update {} set {}\nwhere {}").format(
                table.relation, comma(pairs), test
            )
            space.note_totals(space.table(name), labels)
            return space.run(context.logged(update))

        shown = comma(named(cells.get(c.name, c.identifier), c.name) for c in table.columns)
        changed = sql.SQL("select {} from {} where {}").format(shown, table.relation, test)
        return Description(changed, remarks=remarks, change=change)


def _would_lose(context: StepContext, values: RowSet, column: Column, wide: Column) -> bool:
    """Whether the column would round or cut a value, which PostgreSQL does without a word."""
    if wide.type == column.type:
        return False
    # It held nothing but NULL, and takes the type of what it is given.
    if column.type == "text":
        return True
    exact = cast(values.columns[0], wide)
    query = sql.SQL("select from {0} where {1}::{2}::text::{3} is distinct from {1} limit 1")
    changed = query.format(values.relation, exact, sql.SQL(column.type), sql.SQL(wide.type))
    # A value may be too large for the column. Any other error comes again in the update itself.
    with suppress(Problem), context.space.session.transaction():
        return context.space.count(changed) > 0
    return True

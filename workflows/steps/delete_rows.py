from typing import Literal

from psycopg import sql

from macroportal.messages import Invalid, Message, translatable
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ChangedTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import ChangingStep, Description
from workflows.steps.parts.conditions import (
    Match,
    RowCondition,
    filter_field,
    match_field,
    predicate,
)


class DeleteRows(ChangingStep):
    label = translatable("Delete rows")
    help = translatable("Removes the rows that pass some tests.")
    group = Group.TABLES
    rows_title = Message("Rows that would be removed")
    example = {"table": "sales", "where": [{"column": "amount", "operator": "is_blank"}]}

    type: Literal["delete_rows"] = "delete_rows"
    table: ChangedTable = field("Table")
    where: list[RowCondition] = field(
        "Rows to delete", "Tests that such a row passes.", default=[], max_length=100, of="table"
    )
    match: Match = match_field()
    filter: Calculation | None = filter_field("table")
    all_rows: bool = field("All rows", "Empty the table.", default=False)

    def check(self) -> None:
        if self.all_rows == bool(self.where or self.filter):
            message = Message("Either say which rows to delete, or choose All rows.")
            raise Invalid([(("where",), message)])

    @property
    def empties(self) -> set[str]:
        return {self.table} if self.all_rows else set()

    def describe(self, context: StepContext) -> Description:
        table = context.source(self.table)
        test = predicate(context, table, self.where, self.match, self.filter)
        rows = sql.SQL("from {}\nwhere {}").format(table.relation, test)
        return Description(
            sql.SQL("select * ") + rows,
            change=lambda: context.space.run(context.logged(sql.SQL("delete ") + rows)),
        )

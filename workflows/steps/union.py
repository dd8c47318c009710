from typing import Literal

from psycopg import sql

from macroportal.messages import Message, translatable
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import RowSet, common_columns, stacked
from workflows.definition.context import StepContext
from workflows.definition.fields import NewColumn, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Level, QueryStep, Remark
from workflows.steps.parts.columns import check_distinct


class Union(QueryStep):
    label = translatable("Union")
    help = translatable("Stacks the rows of several tables, matching their columns by name.")
    group = Group.TABLES
    example = {"sources": ["sales", "regions"], "source_column": "origin", "target": "stacked"}

    type: Literal["union"] = "union"
    sources: list[SourceTable] = field("Source tables", min_length=1, max_length=200)
    source_column: NewColumn | None = field(
        "Origin column", "A column to add, with the name of each row's table.", default=None
    )
    distinct: bool = field("Distinct", "Keep one of each set of identical rows.", default=False)

    def describe(self, context: StepContext) -> Description:
        names = [context.name(source) for source in self.sources]
        row_sets = [self._row_set(context, name) for name in names]
        columns = common_columns(context.space, row_sets)
        remarks = []
        for name, row_set in zip(names, row_sets, strict=True):
            own = {column.name for column in row_set.columns}
            if missing := [column.name for column in columns if column.name not in own]:
                message = Message(
                    "“%(name)s” lacks these columns, which are blank in its rows: %(columns)s.",
                    name=name,
                    columns=", ".join(missing),
                )
                remarks.append(Remark(Level.WARNING, message))
        if self.distinct:
            columns = list(map(comparable, columns))
        query = sql.SQL("select distinct * from ({}) s" if self.distinct else "{}")
        return Description(
            query.format(stacked(row_sets, columns)), remarks=remarks, labelling=columns
        )

    def _row_set(self, context: StepContext, name: str) -> RowSet:
        row_set = RowSet.of_table(context.space, name)
        if self.source_column is None:
            return row_set
        check_distinct([self.source_column, *(column.name for column in row_set.columns)])
        return row_set.tagged(context.space, {self.source_column: Value("text", name)})

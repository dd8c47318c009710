from typing import Literal

from psycopg import sql

from macroportal.messages import Problem, translatable
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast, retyped
from macroportal.warehouse.tables.keys import shared_type
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.total_rows import refuse_losing_labels
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, NewColumn, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, QueryStep
from workflows.steps.parts.columns import MAX_COLUMNS, check_distinct, named


class Unpivot(QueryStep):
    label = translatable("Unpivot")
    help = translatable("Turns columns into rows, each with the column's name and its value.")
    group = Group.TABLES
    example = {"source": "sales", "keep": ["region"], "names_to": "measure", "target": "measures"}

    type: Literal["unpivot"] = "unpivot"
    source: SourceTable = field("Source table")
    keep: list[ColumnName] = field(
        "Columns to keep",
        "All the others if none is chosen.",
        default=[],
        max_length=MAX_COLUMNS,
        of="source",
    )
    columns: list[ColumnName] = field(
        "Columns to turn into rows",
        "All the others if none is chosen.",
        default=[],
        max_length=MAX_COLUMNS,
        of="source",
    )
    names_to: NewColumn = field("Column for the names", default=NewColumn("name"))
    values_to: NewColumn = field("Column for the values", default=NewColumn("value"))
    skip_null: bool = field("Skip blanks", "Make no row for a NULL value.", default=False)
    as_text: bool = field("Values as text", "For columns of different types.", default=False)

    def check(self) -> None:
        check_distinct([*self.keep, self.names_to, self.values_to])
        check_distinct(self.columns)

    def describe(self, context: StepContext) -> Description:
        table = context.source(self.source)
        turned = [table.column(name) for name in self.columns]
        turned = turned or [column for column in table.columns if column.name not in self.keep]
        kept = [table.column(name) for name in self.keep]
        kept = kept or [column for column in table.columns if column not in turned]
        if not turned:
            raise Problem("Every column is kept, so none is left to turn into rows.")
        check_distinct([*(column.name for column in kept), self.names_to, self.values_to])
        if self.as_text:
            value = retyped(turned[0], "text")
        else:
            value = shared_type(context.space, self.values_to, [(table, c) for c in turned])
        refuse_losing_labels(context.space, table, [*kept, value])
        totals = tuple(column.name for column in turned if column.is_total_column)
        cells = [
            *(sql.Identifier("source", column.name) for column in kept),
            named(sql.SQL("turned.name"), self.names_to),
            named(sql.SQL("turned.value"), self.values_to),
        ]
        query = sql.SQL(
            "select {}\nfrom {} source, lateral (values {}) turned (name, value){}"
        ).format(
            comma(cells),
            table.relation,
            comma(sql.SQL("({}, source.{})").format(c.name, cast(c, value)) for c in turned),
            sql.SQL("\nwhere turned.value is not null" if self.skip_null else ""),
        )
        return Description(query, labelling=[*kept, Column(self.names_to, "text", "text", totals)])

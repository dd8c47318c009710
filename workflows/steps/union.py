from typing import Literal

from psycopg import sql

from macroportal.messages import Message, translatable
from macroportal.warehouse.pieces import Piece, common_columns, stacked
from macroportal.warehouse.values import Value
from workflows.definition.context import StepContext
from workflows.definition.fields import NewColumn, SourceTable, field
from workflows.definition.step import Group, QueryStep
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

    def select(self, context: StepContext) -> sql.Composable:
        names = [context.name(source) for source in self.sources]
        pieces = [self._piece(context, name) for name in names]
        columns = common_columns(context.space, pieces)
        for name, piece in zip(names, pieces, strict=True):
            own = {column.name for column in piece.columns}
            if missing := [column.name for column in columns if column.name not in own]:
                context.report.warnings.append(
                    Message(
                        "“%(name)s” lacks these columns, which are blank in its rows: %(columns)s.",
                        name=name,
                        columns=", ".join(missing),
                    )
                )
        query = stacked(pieces, columns)
        return sql.SQL("select distinct * from ({}) s").format(query) if self.distinct else query

    def _piece(self, context: StepContext, name: str) -> Piece:
        piece = Piece.of_table(context.space, name)
        if self.source_column is None:
            return piece
        check_distinct([self.source_column, *(column.name for column in piece.columns)])
        return piece.tagged(context.space, {self.source_column: Value("text", name)})

from typing import Literal

from macroportal.messages import Message, translatable
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.tables.total_rows import refuse_losing_labels
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import ChangedTable, ColumnName, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import ChangingStep, Description
from workflows.steps.parts.adding import adding
from workflows.steps.parts.columns import check_distinct, chosen, columns_field


class Append(ChangingStep):
    label = translatable("Append or upsert")
    help = translatable(
        "Adds a table's rows to another. With keys, it updates the rows that are there already."
    )
    group = Group.TABLES
    rows_title = Message("Rows that would be written")
    example = {"source": "regions", "target": "known_regions", "keys": ["region"]}

    type: Literal["append"] = "append"
    source: SourceTable = field("Source table")
    columns: list[SelectedColumn] = columns_field("source")
    target: ChangedTable = field("Target table", "It is made if it is missing.")
    keys: list[ColumnName] = field(
        "Keys",
        "The columns that identify a row. With none, every row is added.",
        default=[],
        max_length=50,
        of="source",
    )

    def check(self) -> None:
        check_distinct(column.target for column in self.columns)

    @property
    def writing(self) -> How:
        return How.UPSERTED if self.keys else How.APPENDED

    def describe(self, context: StepContext) -> Description:
        source = context.source(self.source)
        kept = [source.column(column.source) for column in self.columns]
        refuse_losing_labels(context.space, source, kept or source.columns)
        rows = chosen(source, self.columns)
        return adding(context, context.name(self.target), rows, self.keys)

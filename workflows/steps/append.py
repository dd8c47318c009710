from typing import Literal

from psycopg import sql

from macroportal.messages import Message, translatable
from macroportal.warehouse.tables.publishing import Delivery, Mode, publish
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.upserting import upsert
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import ChangedTable, ColumnName, SourceTable, field
from workflows.definition.step import Group, Step, Writing
from workflows.steps.parts.columns import check_distinct, chosen, columns_field


class Append(Step):
    label = translatable("Append or upsert")
    help = translatable(
        "Adds a table's rows to another. With keys, it updates the rows that are there already."
    )
    group = Group.TABLES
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
    def writing(self) -> Writing:
        return Writing.MERGES if self.keys else Writing.ADDS

    def run(self, context: StepContext) -> int:
        space, target = context.space, context.name(self.target)
        space.reserve([target])
        row_set = chosen(RowSet.of_table(space, context.name(self.source)), self.columns)
        context.logged(sql.SQL("select * from {}").format(row_set.relation))
        self._warn_of_new_columns(context, target, row_set)
        if not self.keys:
            return publish(space, [Delivery(target, Mode.APPEND, [row_set])])
        done = upsert(space, target, row_set, self.keys)
        context.report.notes.append(
            Message(
                "Rows updated: %(updated)s. Rows added: %(added)s.",
                updated=done.updated,
                added=done.added,
            )
        )
        return done.updated + done.added

    def _warn_of_new_columns(self, context: StepContext, target: str, row_set: RowSet) -> None:
        """A misspelt heading would otherwise split one figure over two columns unseen."""
        present = {column.name for column in context.space.find(target) or row_set.columns}
        if added := [column.name for column in row_set.columns if column.name not in present]:
            context.report.warnings.append(
                Message(
                    "These columns are new to “%(name)s”: %(columns)s.",
                    name=target,
                    columns=", ".join(added),
                )
            )

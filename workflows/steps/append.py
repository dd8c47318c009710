from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Message, translatable
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.tables.keys import first_repeated, spelled_out
from macroportal.warehouse.tables.publishing import (
    Delivery,
    Mode,
    blank_warnings,
    left_blank,
    publish,
)
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.upserting import upsert
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import ChangedTable, ColumnName, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import ChangingStep, Description, Guard, Level, Remark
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
        target = context.name(self.target)
        rows = chosen(context.source(self.source), self.columns)
        return Description(
            context.logged(sql.SQL("select * from {}").format(rows.relation)),
            [Guard(first_repeated(rows, self.keys), _repeated_key)] if self.keys else [],
            list(self._new_columns(context, target, rows)),
            partial(self._add, context, target, rows),
        )

    def _add(self, context: StepContext, target: str, rows: RowSet) -> int:
        space, warnings = context.space, context.report.warnings
        if not self.keys:
            return publish(space, [Delivery(target, Mode.APPEND, [rows])], warnings)
        done = upsert(space, target, rows, self.keys)
        if done.added:
            warnings += blank_warnings(
                target, left_blank(space, target, [rows], space.columns(target))
            )
        context.report.notes.append(
            Message(
                "Rows updated: %(updated)s. Rows added: %(added)s.",
                updated=done.updated,
                added=done.added,
            )
        )
        return done.updated + done.added

    def _new_columns(self, context: StepContext, target: str, rows: RowSet) -> Iterator[Remark]:
        """A misspelt heading would otherwise split one figure over two columns unseen."""
        present = {column.name for column in context.space.find(target) or rows.columns}
        if added := [column.name for column in rows.columns if column.name not in present]:
            message = Message(
                "These columns are new to “%(name)s”: %(columns)s.",
                name=target,
                columns=", ".join(added),
            )
            yield Remark(Level.WARNING, message)


def _repeated_key(key: dict[str, Any], _: int) -> Iterator[Remark]:
    message = Message(
        "Several rows of the source have the key (%(key)s). Remove the duplicates, or add a "
        "key column that tells them apart.",
        key=spelled_out(key),
    )
    yield Remark(Level.FAILURE, message)

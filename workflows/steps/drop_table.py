from typing import Literal

from macroportal.messages import translatable
from macroportal.warehouse.connection.accesses import How
from workflows.definition.context import StepContext
from workflows.definition.fields import ChangedTable, field
from workflows.definition.step import Group, Step


class DropTable(Step):
    label = translatable("Drop table")
    help = translatable("Removes a table with all its rows.")
    group = Group.TABLES
    example = {"table": "totals", "missing_ok": True}

    type: Literal["drop_table"] = "drop_table"
    table: ChangedTable = field("Table")
    missing_ok: bool = field("May be missing", "Succeed if there is no such table.", default=False)

    @property
    def writing(self) -> How:
        return How.DROPPED

    def run(self, context: StepContext) -> None:
        context.space.drop_table(context.name(self.table), missing_ok=self.missing_ok)

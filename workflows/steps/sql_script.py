from typing import Literal

from macroportal.messages import translatable
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.sql.placeholders import fill
from macroportal.warehouse.sql.scripts import dropped_first, emptied, only_adds_rows
from macroportal.warehouse.tables.total_rows import note_in_sql_result
from workflows.definition.context import StepContext
from workflows.definition.fields import Expression, Script, field
from workflows.definition.step import Group, Step, condition_field


class SqlScript(Step):
    label = translatable("SQL script")
    help = translatable("Runs SQL statements, all or none. The row count is the last one's.")
    group = Group.TABLES
    example = {"script": "delete from sales where amount is null"}

    type: Literal["sql_script"] = "sql_script"
    condition: Expression | None = condition_field()  # type: ignore[assignment]
    script: Script = field("Script", "Statements, with a semicolon between them.")

    @property
    def writing(self) -> How:
        return How.APPENDED if only_adds_rows(self.script) else How.CHANGED

    @property
    def empties(self) -> set[str]:
        return emptied(self.script)

    def run(self, context: StepContext) -> int:
        space, script = context.space, context.logged(context.render(self.script))
        sources = context.marked_sources(self.reads)
        # Now, since what the script itself drops is gone for good.
        space.set_aside([fill(n, context.variables) for n in dropped_first(self.script)])
        rows = space.run_script(script)
        for name in sorted(self.writes):
            note_in_sql_result(space, fill(name, context.variables), sources)
        return rows

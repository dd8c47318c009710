from contextlib import AbstractContextManager, nullcontext
from typing import Literal

from macroportal.messages import translatable
from workflows.definition.context import StepContext
from workflows.definition.fields import Expression, Query, field
from workflows.definition.step import Group, condition_field
from workflows.definition.table_step import Description, QueryStep


class SqlQuery(QueryStep):
    label = translatable("SQL")
    help = translatable("Puts the rows of one SQL query into a table.")
    group = Group.TABLES
    example = {
        "target": "totals",
        "query": "select region, sum(amount) as total from sales group by region",
    }

    type: Literal["sql"] = "sql"
    condition: Expression | None = condition_field()  # type: ignore[assignment]
    query: Query = field("Query", "One SELECT. {name} stands for a variable's value.")

    def describe(self, context: StepContext) -> Description:
        return Description(context.render(self.query))

    def explained(self) -> AbstractContextManager[None]:
        """Whoever writes SQL is served best by PostgreSQL's own words."""
        return nullcontext()

from typing import Literal

from psycopg import sql

from macroportal.messages import translatable
from workflows.definition.context import StepContext
from workflows.definition.fields import Query, field
from workflows.definition.step import Group, QueryStep


class SqlQuery(QueryStep):
    label = translatable("SQL")
    help = translatable("Puts the rows of one SQL query into a table.")
    group = Group.TABLES
    example = {
        "target": "totals",
        "query": "select region, sum(amount) as total from sales group by region",
    }

    type: Literal["sql"] = "sql"
    query: Query = field("Query", "One SELECT. {name} stands for a variable's value.")

    def select(self, context: StepContext) -> sql.Composable:
        return context.render(self.query)

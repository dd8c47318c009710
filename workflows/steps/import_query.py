import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from psycopg import sql

from macroportal.messages import Problem, translatable
from macroportal.outside.drivers.base import Result, ResultColumn
from macroportal.outside.loading import load
from macroportal.warehouse.sql.names import spare_name
from workflows.definition.context import StepContext
from workflows.definition.fields import Sql, TargetTable, Template, Text, field
from workflows.definition.step import Group, Step


class ConnectionName(Text):
    """A connection that is granted to the project in which the step runs."""

    min_length = 1

    def check(self) -> None:
        if not re.fullmatch(r"[\w-]{1,60}", self, re.ASCII):
            raise Problem(
                "Give the name of a connection, such as erp. Only an administrator can register "
                "a host."
            )


class OutsideQuery(Template):
    """One SELECT in the outside database's own SQL. It names no table of the project."""

    min_length = 1
    max_length = Sql.max_length


class ImportQuery(Step):
    label = translatable("Import query")
    help = translatable("Reads the rows of a query on an outside database into a table.")
    group = Group.TABLES
    reads_outside = True
    example = {"connection": "erp", "query": "select account, amount from gl", "target": "entries"}

    type: Literal["import_query"] = "import_query"
    connection: ConnectionName = field("Connection")
    query: OutsideQuery = field(
        "Query", "One SELECT, in that database’s own SQL. {name} stands for a variable's value."
    )
    target: TargetTable = field("Target table", "It is made, or replaced.")

    def run(self, context: StepContext) -> int:
        space, target, spare = context.space, context.name(self.target), spare_name()
        rows = self.load(context, sql.Identifier(space.spare_schema, spare))
        space.adopt(spare, target)
        space.analyze(space.table(target), rows)
        return rows

    def load(self, context: StepContext, table: sql.Identifier, most: int | None = None) -> int:
        with self._result(context, most) as result:
            return load(context.space.session, table, result)

    def columns(self, context: StepContext) -> list[ResultColumn]:
        with self._result(context, 0) as result:
            return result.columns

    @contextmanager
    def _result(self, context: StepContext, most: int | None) -> Iterator[Result]:
        assert context.grants
        database = context.grants.database(self.connection)
        with database.opened(context.space.session.stop) as driver:
            statement = driver.statement(self.query, context.variables)
            context.report.statements.append(str(statement))
            with driver.result(statement, most) as result:
                yield result

"""The driver table of a fan-out or a loop."""

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.ledger.waiting import Driver, WaitingArea
from macroportal.warehouse.sql.placeholders import Variables, fill
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.inputs import select
from runs.engine.run.environment import Environment
from workflows.definition.bindings import DriverTable
from workflows.definition.calling import MAX_DRIVER_ROWS
from workflows.definition.context import StepContext


def read_once(
    environment: Environment, path: str, table: DriverTable, context: StepContext
) -> tuple[WaitingArea, Driver]:
    """The rows as the first try read them, so that a retry has the same values."""
    space = context.space
    area = WaitingArea(space.session, environment.ledger.waiting_schema(path))
    return area, space.session.atomically(
        lambda: area.driver() or copy_rows(area, space, table, context.variables)
    )


def copy_rows(area: WaitingArea, space: Workspace, table: DriverTable, scope: Variables) -> Driver:
    name = fill(table.table, scope)
    query = select(RowSet.of_table(space, name), table, scope, space, {})
    area.create()
    statement = sql.SQL("create table {} as {} limit {}")
    if space.run(statement.format(area.driver_table, query, MAX_DRIVER_ROWS + 1)) > MAX_DRIVER_ROWS:
        raise Problem(
            "The driver “%(name)s” selects more than 100,000 rows, which is the limit. Nothing "
            "was run. Narrow it with a filter.",
            name=name,
        )
    driver = area.driver()
    assert driver
    return driver

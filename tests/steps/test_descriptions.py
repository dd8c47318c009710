"""What a table step says of itself agrees with what it does, and saying it changes nothing."""

import pytest

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.scopes import Scope
from workflows.definition.step import Step
from workflows.definition.table_step import QueryStep, TableStep

TABLE_STEPS = [name for name, kind in Step.types.items() if issubclass(kind, TableStep)]


@pytest.mark.parametrize("name", TABLE_STEPS)
def test_a_description_gives_the_columns_rows_and_warnings_of_the_run(shop, name):
    shop.sql("insert into sales values ('X', null)")
    shop.run({"name": "load", "type": "load_dimension", **Step.types["load_dimension"].example})
    written = {"name": "a", "type": name, **Step.types[name].example}
    step, before = Step.of_type(written), {table: shop.rows(table) for table in shop.tables()}
    with sessions.writing(shop.project.database) as session:
        context = StepContext(Workspace.of_project(session), Scope({}), None, None)
        described = step.describe(context)
        columns, rows = described.columns(context), context.space.count(described.query)
        described.check(context, rows)
    assert {table: shop.rows(table) for table in shop.tables()} == before
    record = shop.run(written).steps.get()
    assert record.rows == rows
    assert record.detail.get("warnings", []) == [w.to_json() for w in context.report.warnings]
    if isinstance(step, QueryStep):
        assert {column.name: column.type for column in columns} == shop.columns(step.target)

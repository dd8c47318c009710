"""The order of a report's rows or columns: a chosen one, a dimension's, or that of their values."""

from psycopg import sql

from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.values import DIMENSION, UNTYPED, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import comma
from workflows.definition.context import StepContext
from workflows.definition.fields import DimensionName, Model, Template, field
from workflows.definition.sorting import Order, directed, sort_terms

# Of the members `m`: each comes before those below it, and those of one parent are alphabetical.
IN_TREE_ORDER = sql.SQL(
    'array(select unnest(array[{}]) from unnest(m.path) above (name)) collate "C"'
).format(comma(text.sort_terms(sql.SQL("above.name"))))


def members_of(context: StepContext, dimension: DimensionName) -> sql.Identifier:
    selected = context.evaluate(Value(UNTYPED, dimension)).converted(DIMENSION)
    return context.space.relation(selected)


class ReportOrder(Model):
    first: list[Template] = field(
        "These first", "In this order, as the result shows them.", default=[], max_length=500
    )
    dimension: DimensionName | None = field(
        "Then as in the dimension", "Members of one parent stay together.", default=None
    )
    order: Order = field("Then the others", default=Order.ASCENDING)

    def named_first(self, context: StepContext) -> list[str]:
        return list(dict.fromkeys(map(context.fill, self.first)))

    def terms(self, context: StepContext, column: Column, alias: str) -> list[sql.Composable]:
        """What to put in ORDER BY for those that are not `named_first`."""
        by_value = directed(sort_terms(column, alias), self.order)
        if not self.dimension:
            return by_value
        place = sql.SQL(
            "((select jsonb_object_agg(member, place) from (select member, row_number() over "
            "(order by {}) as place from {} m) m) ->> {}::text)::integer"
        ).format(
            IN_TREE_ORDER, members_of(context, self.dimension), sql.Identifier(alias, column.name)
        )
        return [place, *by_value]

"""The order of rows, which is the same on every server."""

from collections.abc import Iterable, Sequence
from typing import Any

from psycopg import sql

from macroportal.messages import LabelledEnum, translatable
from macroportal.warehouse.sql import text
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import TEXTS, comparable, has_order
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.fields import ColumnName, Model, field


class Order(LabelledEnum):
    ASCENDING = "ascending", translatable("Ascending")
    DESCENDING = "descending", translatable("Descending")


class SortKey(Model):
    column: ColumnName = field("Column")
    order: Order = field("Order", default=Order.ASCENDING)


def sort_field(of: str) -> Any:
    return field("Sort by", "Blanks come last.", default=[], max_length=50, of=of)


def sort_terms(column: Column, alias: str) -> Sequence[sql.Composable]:
    """What to put in ORDER BY for a column of the table that has this alias."""
    cell = sql.Identifier(alias, comparable(column).name)
    return text.sort_terms(cell) if column.base_type in TEXTS else [cell]


def quick_term(column: Column) -> sql.Composable:
    """For a column of any type, where the order need only be the same on every server."""
    by_text = column.base_type in TEXTS or not has_order(column)
    return column.identifier + sql.SQL('::text collate "C"' if by_text else "")


def directed(terms: Iterable[sql.Composable], order: Order) -> list[sql.Composable]:
    direction = sql.SQL(" desc nulls last" if order is Order.DESCENDING else "")
    return [term + direction for term in terms]


def selected(
    table: RowSet, pairs: Sequence[tuple[Column, Column]], keys: Sequence[SortKey] = ()
) -> sql.Composed:
    """The query for some columns under their new names. A key may have either name."""
    cells = comma(sql.SQL("{} as {}").format(old.identifier, new.identifier) for old, new in pairs)
    if not keys:
        return sql.SQL("select {}\nfrom {}").format(cells, table.relation)
    renamed = {new.name: old for old, new in pairs}
    terms = (
        term
        for key in keys
        for term in directed(
            sort_terms(renamed.get(key.column) or table.column(key.column), "sorted"), key.order
        )
    )
    return sql.SQL("select {}\nfrom (select * from {}) sorted\norder by {}").format(
        cells, table.relation, comma(terms)
    )

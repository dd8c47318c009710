"""Choosing, naming and sorting the columns of a result."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from psycopg import sql

from macroportal.messages import LabelledEnum, Problem, translatable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.bindings import Renaming
from workflows.definition.fields import ColumnName, Model, field

MAX_COLUMNS = 1600


class Order(LabelledEnum):
    ASCENDING = "ascending", translatable("Ascending")
    DESCENDING = "descending", translatable("Descending")


class SortKey(Model):
    column: ColumnName = field("Column")
    order: Order = field("Order", default=Order.ASCENDING)


def columns_field(of: str) -> Any:
    return field(
        "Columns", "All of them if none is chosen.", default=[], max_length=MAX_COLUMNS, of=of
    )


def sort_field(of: str) -> Any:
    return field("Sort by", "Blanks come last.", default=[], max_length=50, of=of)


def check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise Problem("Two columns would be called “%(name)s”. Rename one.", name=name)


def check_present(name: str, names: Collection[str]) -> str:
    if name not in names:
        raise Problem(
            "There is no column “%(name)s”. The columns are: %(columns)s.",
            name=name,
            columns=", ".join(names),
        )
    return name


def order_by(keys: Sequence[SortKey], names: Collection[str]) -> sql.Composable:
    terms = [
        sql.SQL("{} desc nulls last" if key.order is Order.DESCENDING else "{}").format(
            sql.Identifier(check_present(key.column, names))
        )
        for key in keys
    ]
    return sql.SQL("\norder by {}").format(comma(terms)) if terms else sql.SQL("")


def named(cell: sql.Composable, name: str) -> sql.Composed:
    return sql.SQL("{} as {}").format(cell, sql.Identifier(name))


def chosen(table: RowSet, columns: Sequence[Renaming], sort: Sequence[SortKey] = ()) -> RowSet:
    """These columns of a table under their new names; all of them if there is none."""
    pairs = table.picked([(column.source, column.target) for column in columns])
    relation = sql.SQL("(select {} from {}{}) chosen").format(
        comma(named(old.identifier, new.name) for old, new in pairs),
        table.relation,
        order_by(sort, dict.fromkeys(c.name for c in (*table.columns, *dict(pairs).values()))),
    )
    return RowSet(relation, tuple(new for _, new in pairs))

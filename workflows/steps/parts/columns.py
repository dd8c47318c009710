"""Choosing, naming and sorting the columns of a result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.tables.row_sets import RowSet
from workflows.definition.bindings import Renaming
from workflows.definition.fields import field
from workflows.definition.sorting import SortKey, selected

MAX_COLUMNS = 1600


def columns_field(of: str) -> Any:
    return field(
        "Columns", "All of them if none is chosen.", default=[], max_length=MAX_COLUMNS, of=of
    )


def check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise Problem("Two columns would be called “%(name)s”. Rename one.", name=name)


def named(cell: sql.Composable, name: str) -> sql.Composed:
    return sql.SQL("{} as {}").format(cell, sql.Identifier(name))


def chosen(table: RowSet, columns: Sequence[Renaming], sort: Sequence[SortKey] = ()) -> RowSet:
    """These columns of a table under their new names; all of them if there is none."""
    pairs = table.picked([(column.source, column.target) for column in columns])
    relation = sql.SQL("({}) chosen").format(selected(table, pairs, sort))
    return RowSet(relation, tuple(new for _, new in pairs))

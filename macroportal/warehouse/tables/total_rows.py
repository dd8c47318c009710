"""The rows that a pivot has added to total the others, and that a sum would count twice.

The column that labels them says so in its comment, which PostgreSQL keeps when a table is moved or
backed up. Whatever copies rows passes on `Column.total_labels`, for `Workspace.note_totals`.
"""

from collections.abc import Iterable, Sequence

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace


def labels_in(columns: Iterable[Column]) -> list[str]:
    return [label for column in columns for label in column.total_labels]


def is_total(columns: Iterable[Column]) -> sql.Composed:
    """The test of a row, which is never NULL."""
    tests: list[sql.Composable] = [
        sql.SQL("{}::text = any ({}::text[])").format(column.identifier, [*column.total_labels])
        for column in columns
        if column.total_labels
    ]
    return sql.SQL("(({}) is true)").format(sql.SQL(" or ").join(tests or [sql.SQL("false")]))


def without_totals(rows: RowSet) -> RowSet:
    if not labels_in(rows.columns):
        return rows
    relation = sql.SQL("(select * from {} where not {}) others")
    return RowSet(relation.format(rows.relation, is_total(rows.columns)), rows.columns)


def has_both(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> bool:
    """Whether total rows stand among other rows, in one of these groups."""
    if not labels_in(rows.columns):
        return False
    query = sql.SQL("select from {} group by ({}) having count(distinct {}) = 2 limit 1")
    keys = comma(column.identifier for column in groups)
    return bool(space.count(query.format(rows.relation, keys, is_total(rows.columns))))


def refuse_counting_twice(
    space: Workspace, rows: RowSet, figure: sql.Composable, groups: Sequence[Column] = ()
) -> None:
    """Before a figure is added up in each of these groups."""
    counted = sql.SQL("(select * from {} where {} <> 0) counted").format(rows.relation, figure)
    if has_both(space, RowSet(counted, rows.columns), groups):
        raise Problem(
            "The row “%(label)s” is a total of the others, so adding it to them would count them "
            "twice. Leave it out with a filter, or use the table that the pivot was made from.",
            label=", ".join(labels_in(rows.columns))[:200],
        )

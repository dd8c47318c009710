"""The rows and columns that a pivot has added to total the others, which a sum would count twice.

A total column, and the column that labels total rows, say so in their comments, which PostgreSQL
keeps when a table is moved or backed up. Whatever copies rows passes their `Column` on, for
`Workspace.note_totals`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace


def labels_in(columns: Iterable[Column]) -> list[str]:
    return [label for column in columns for label in column.total_labels]


def labelled(columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if column.total_labels]


def level(columns: Iterable[Column]) -> sql.Composed:
    """How many of a row's columns call it a total. Only rows of one level can be added up: in an
    unpivoted report, the total column's rows have a total row of their own."""
    test = sql.SQL("({}::text = any ({}::text[]) is true)::integer")
    tests = [test.format(c.identifier, [*c.total_labels]) for c in labelled(columns)]
    return sql.SQL("({})").format(sql.SQL(" + ").join(tests) if tests else 0)


def is_total(columns: Iterable[Column]) -> sql.Composed:
    """The test of a row, which is never NULL."""
    return sql.SQL("({} > 0)").format(level(columns))


def without_totals(rows: RowSet) -> RowSet:
    if not labels_in(rows.columns):
        return rows
    relation = sql.SQL("(select * from {} where not {}) others")
    return RowSet(relation.format(rows.relation, is_total(rows.columns)), rows.columns)


def has_both(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> bool:
    """Whether total rows stand among other rows, in one of these groups."""
    if not labels_in(rows.columns):
        return False
    query = sql.SQL("select from {} group by ({}) having count(distinct {}) > 1 limit 1")
    keys = comma(column.identifier for column in groups)
    return bool(space.count(query.format(rows.relation, keys, level(rows.columns))))


def refuse_counting_twice(
    space: Workspace, rows: RowSet, figure: sql.Composable, groups: Sequence[Column] = ()
) -> None:
    """Before a figure is added up in each of these groups."""
    counted = sql.SQL("(select * from {} where {} <> 0) counted").format(rows.relation, figure)
    if has_both(space, RowSet(counted, rows.columns), groups):
        raise Problem(
            "The row “%(label)s” is a total of the others, so adding it to them would count them "
            "twice. Leave it out with a filter, or use the table that the pivot was made from.",
            label=", ".join(dict.fromkeys(labels_in(rows.columns)))[:200],
        )


def refuse_losing_labels(space: Workspace, rows: RowSet, kept: Sequence[Column]) -> None:
    """Before these rows go on with only some of their columns."""
    lost = [column for column in labelled(rows.columns) if column not in kept]
    has_figures = any(column.base_type in NUMBERS for column in kept)
    if lost and has_figures and has_both(space, rows, labelled(kept)):
        raise Problem(
            "The row “%(label)s” is a total of the others, and could no longer be told from them. "
            "Keep its own label in the column “%(name)s”, or leave the row out with a filter.",
            label=", ".join(lost[0].total_labels)[:200],
            name=lost[0].name,
        )


def relabelled(space: Workspace, rows: RowSet, new: Column, cell: sql.Composable) -> Column:
    """The column that a formula makes. Where it replaces the labels of total rows, it must give
    those rows texts that no other row has, which are then their labels."""
    replaced = [column for column in labelled(rows.columns) if column.name == new.name]
    if not replaced:
        return new
    made = replace(new, name="macroportal made")
    relation = sql.SQL("(select *, {} as {} from {}) made").format(
        cell, made.identifier, rows.relation
    )
    query = sql.SQL(
        "select case when bool_and({0}) then {1}::text end from {2} "
        "group by {1} having bool_or({0}) order by 1"
    ).format(is_total(replaced), made.identifier, relation)
    if new.base_type == "text" and None not in (texts := space.texts(query)):
        made = replace(made, total_labels=tuple(map(str, texts)))
    kept = [*(column for column in rows.columns if column not in replaced), made]
    refuse_losing_labels(space, RowSet(relation, (*rows.columns, made)), kept)
    return replace(made, name=new.name)


def note_in_result(space: Workspace, name: str, said: Iterable[Column]) -> None:
    """Mark a table that a step has made, from what is said of columns that it may have."""
    marked = {column.name: column for column in said if column.marks_totals}
    if not marked:
        return
    table = space.table(name)
    for column in (marked[c.name] for c in space.columns(name) if c.name in marked):
        # A total row that is taken out alone is a figure like any other.
        if column.is_total_column or has_both(space, RowSet(table, (column,))):
            space.note_totals(table, [column])

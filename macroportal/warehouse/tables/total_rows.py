"""The rows and columns that total others, which a sum would count twice: a pivot's total rows and
total columns, and a roll-up's parents.

A total column, and a column of labels or of members, say so in their comments, which PostgreSQL
keeps when a table is moved or backed up. Whatever copies rows passes their `Column` on, for
`Workspace.note_totals`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column, inheriting
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace


def labels_in(columns: Iterable[Column]) -> list[str]:
    return list(dict.fromkeys(label for column in columns for label in column.total_labels))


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


def is_left_out(columns: Sequence[Column]) -> sql.Composable:
    """A cell that is true for a total row, unless there is no other kind of row."""
    test = "{0} > min({0}) over ()" if labelled(columns) else "false"
    return sql.SQL(test).format(level(columns))


def without_totals(rows: RowSet) -> RowSet:
    """Where it leaves rows out, it names the others `t`."""
    if not labels_in(rows.columns):
        return rows
    relation = sql.SQL("(select * from (select *, {0} as {1} from {2}) t where not {1}) t").format(
        is_left_out(rows.columns), sql.Identifier("macroportal total"), rows.relation
    )
    return RowSet(relation, rows.columns)


def has_both(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> bool:
    """Whether total rows stand among other rows, in one of these groups."""
    if not labels_in(rows.columns):
        return False
    query = sql.SQL("select from {} group by ({}) having count(distinct {}) > 1 limit 1")
    keys = comma(column.identifier for column in groups)
    return bool(space.count(query.format(rows.relation, keys, level(rows.columns))))


def nesting(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> Message | None:
    """What to say if a roll-up's member stands with one above it, in one of these groups.

    No row can be left out to mend that: a parent may hold more than the members that are there.
    """
    query = sql.SQL(
        """select distinct json_agg(distinct {0} collate "C")::text from {1}
        group by ({2}) having min({0} collate "C") <> max({0} collate "C") order by 1"""
    )
    keys = comma(column.identifier for column in groups)
    for column in (column for column in rows.columns if column.parents):
        parents = dict(column.parents)
        for listed in space.texts(query.format(column.identifier, rows.relation, keys)):
            if pair := _nested_pair(json.loads(listed or ""), parents):
                return Message(
                    "The row “%(parent)s” already holds the figures of “%(member)s”, so a sum "
                    "would count them twice. Filter the roll-up to one depth.",
                    parent=pair[1],
                    member=pair[0],
                )
    return None


def _nested_pair(members: list[str], parents: dict[str, str]) -> tuple[str, str] | None:
    present, passed = set(members), set()
    for member in members:
        below = member
        # Each parent is passed once, which also ends a cycle that stacked roll-ups may have made.
        while (above := parents.get(below)) is not None and above not in passed:
            if above in present:
                return member, above
            passed.add(below := above)
    return None


def refuse_total_rows(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> None:
    """Before the rows of each of these groups are counted, ranked or compared with each other."""
    if has_both(space, rows, groups):
        raise Problem(
            "The row “%(label)s” is a total of the others, and would be counted or ranked as one "
            "of them. Leave it out with a filter, or use the table that the pivot was made from.",
            label=", ".join(labels_in(rows.columns))[:200],
        )


def refuse_nesting(space: Workspace, rows: RowSet, groups: Sequence[Column] = ()) -> None:
    if said := nesting(space, rows, groups):
        raise Problem.of(said)


def refuse_counting_twice(
    space: Workspace,
    rows: RowSet,
    figure: sql.Composable,
    groups: Sequence[Column] = (),
    *,
    merged: bool = False,
) -> None:
    """Before a figure is added up in each of these groups. Where each is `merged` into one row, a
    group that held the total row under no label would hide it from the next sum."""
    relation = sql.SQL("(select * from {} where {} <> 0) counted").format(rows.relation, figure)
    counted = RowSet(relation, rows.columns)
    refuse_nesting(space, counted, groups)
    if has_both(space, counted, labelled(groups) if merged else groups):
        raise Problem(
            "The row “%(label)s” is a total of the others, so adding it to them would count them "
            "twice. Leave it out with a filter, or use the table that the pivot was made from.",
            label=", ".join(labels_in(rows.columns))[:200],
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
        rows = RowSet(table, (column,))
        if column.is_total_column or has_both(space, rows) or nesting(space, rows):
            space.note_totals(table, [column])


def note_in_sql_result(space: Workspace, name: str, sources: Sequence[Column]) -> None:
    """Mark a table that users' SQL has written from tables with these columns, if it exists."""
    if sources and (made := catalog.columns(space.session, space.schema, name)):
        note_in_result(space, name, (c for c in inheriting(made, sources) if c not in made))

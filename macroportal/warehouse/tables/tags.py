"""Finding the rows that earlier calls wrote with the same tag."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace

Tags: TypeAlias = Sequence[Mapping[str, Value]]

# NULL may be a tag's value. This comment marks a column in which it may also mean "not known".
_UNFILLED = "Some rows were written without this column."


def mark_unfilled(space: Workspace, name: str, columns: Collection[str]) -> None:
    for column in sorted(set(columns) - _commented(space, name).keys()) if columns else ():
        _comment(space, name, column, _UNFILLED)


def can_match(space: Workspace, name: str, tags: Tags) -> bool:
    """Rows from before a tag was added would never match, and so be counted twice."""
    table = RowSet.of_table(space, name)
    absent = {column for values in tags for column in values} - {c.name for c in table.columns}
    if absent and table.has_rows(space):
        raise Problem(
            "Its rows have no column “%(name)s” to match the tag with. Fill it once with the "
            "mode “replace”, or add that column.",
            name=min(absent),
        )
    return not absent


def delete_matching(space: Workspace, name: str, tags: Tags) -> None:
    """Refuses where some rows lack a part of the tag: they would stay, and so count twice."""
    table = RowSet.of_table(space, name)
    given = {column for values in tags for column in values}
    for test in _tests(table, tags):
        space.run(sql.SQL("delete from {} where {}").format(table.relation, test))
    comments = _commented(space, name)
    for column in sorted(c for c in given if comments.get(c) == _UNFILLED):
        if not table.has_rows(space, sql.SQL("{} is null").format(sql.Identifier(column))):
            _comment(space, name, column, None)
            continue
        unknown = {c: Value("text", None) for c in given if comments.get(c) == _UNFILLED}
        for blanks in ({column: unknown[column]}, unknown):
            tests = _tests(table, [{**values, **blanks} for values in tags])
            if any(table.has_rows(space, test) for test in tests):
                raise Problem(
                    "Some of its rows were written without “%(name)s” in the tag, and would count "
                    "twice. Delete the rows where that column is blank, or fill the table once "
                    "with the mode “replace”.",
                    name=column,
                )


def _tests(table: RowSet, tags: Tags) -> Iterator[sql.Composable]:
    # Grouped by which tags are NULL, so that the rest is a plain equality that can be hashed.
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], set[tuple[str, ...]]] = {}
    for values in tags:
        given = {name: v.label for name, v in values.items() if v.text is not None}
        nulls = tuple(name for name in values if name not in given)
        groups.setdefault((tuple(given), nulls), set()).add(tuple(given.values()))
    for (names, nulls), rows in groups.items():
        tests = [sql.SQL("{} is null").format(sql.Identifier(name)) for name in nulls]
        if names:
            columns = [comparable(table.column(name)) for name in names]
            tests.append(
                sql.SQL("({0}) in (select {1} from unnest({2}) tags ({0}))").format(
                    comma(column.identifier for column in columns),
                    comma(c.identifier + sql.SQL(f"::{c.base_type}") for c in columns),
                    comma(sql.SQL("{}::text[]").format([*t]) for t in zip(*rows, strict=True)),
                )
            )
        yield sql.SQL(" and ").join(tests)


def _commented(space: Workspace, name: str) -> dict[str, str]:
    query = sql.SQL(
        """select attname::text, description from pg_description
        join pg_attribute on (attrelid, attnum) = (objoid, objsubid)
        where objoid = {}::regclass and classoid = 'pg_class'::regclass"""
    )
    return dict(space.session.execute(query.format(space.table(name).as_string())).fetchall())


def _comment(space: Workspace, name: str, column: str, text: str | None) -> None:
    cell = sql.Identifier(space.schema, name, column)
    space.run(sql.SQL("comment on column {} is {}").format(cell, text))

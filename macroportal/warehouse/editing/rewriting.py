"""Writing edited rows. The table is filled again, since an update would move them to its end."""

import json
from collections.abc import Iterator, Sequence

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection.refusals import in_plain_words
from macroportal.warehouse.editing.changes import RowEdit
from macroportal.warehouse.editing.history import Kind
from macroportal.warehouse.editing.values import widened
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace


def rewrite(space: Workspace, table: Table, edits: Sequence[RowEdit]) -> list[Message]:
    """The caller has excluded the table's readers. Returns a note for each widened column."""
    wider = dict(_wider_columns(space, table, edits))
    spare = sql.Identifier(space.spare_schema, spare_name())
    statements = [
        sql.SQL("create table {} as {}").format(spare, _kept_rows(table, wider, edits)),
        sql.SQL("truncate {}").format(table.identifier),
        *(
            sql.SQL("alter table {0} alter {1} type {2} using {1}::{2}").format(
                table.identifier, column.identifier, sql.SQL(column.type)
            )
            for column in wider.values()
        ),
        sql.SQL("insert into {0} select * from {1} order by ctid; drop table {1}").format(
            table.identifier, spare
        ),
    ]
    if added := [_new_row(table, edit) for edit in edits if edit.kind is Kind.ADDED]:
        statements.append(
            sql.SQL("insert into {} values {}").format(table.identifier, comma(added))
        )
    with in_plain_words():
        space.run(sql.SQL("; ").join(statements))
    return [
        Message(
            "The column “%(name)s” became %(type)s, to hold its new values whole.",
            name=column.name,
            type=column.type,
        )
        for column in wider.values()
    ]


def _wider_columns(
    space: Workspace, table: Table, edits: Sequence[RowEdit]
) -> Iterator[tuple[Column, Column]]:
    for column in table.columns:
        texts = {text for edit in edits if (text := edit.values.get(column.name))}
        if wide := widened(space, column, texts):
            yield column, wide


def _kept_rows(table: Table, wider: dict[Column, Column], edits: Sequence[RowEdit]) -> sql.Composed:
    """The rows that are not deleted, with their new values, in their order."""
    by_place = {
        edit.row.place: None if edit.kind is Kind.DELETED else edit.values
        for edit in edits
        if edit.row
    }
    cells = (
        sql.SQL(
            "case when e.value ? {name} then (e.value ->> {name})::{type} else t.{old} end as {as_}"
        ).format(
            name=column.name,
            type=sql.SQL(wider.get(column, column).type),
            old=cast(column, wider.get(column, column)),
            as_=column.identifier,
        )
        for column in table.columns
    )
    return sql.SQL(
        "select {} from {} left join jsonb_each({}) e on e.key = t.ctid::text "
        "where e.value is distinct from 'null' order by t.ctid"
    ).format(comma(cells), table.whole, json.dumps(by_place, ensure_ascii=False))


def _new_row(table: Table, edit: RowEdit) -> sql.Composed:
    cells = (
        sql.Literal(edit.values[column.name]) if column.name in edit.values else sql.DEFAULT
        for column in table.columns
    )
    return sql.SQL("({})").format(comma(cells))

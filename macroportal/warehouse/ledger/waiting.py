"""The results of calls that share a destination.

They wait here until all those calls have succeeded, and then stay, so that a later run can publish
the destination again after making only some of the calls.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, digest
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast
from macroportal.warehouse.tables.row_sets import ORDER, RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace

_CALL = sql.Identifier("macroportal call")
_CALL_NAME, _ORDER_NAME = _CALL.as_string(), ORDER.as_string()
# A row's ORDER holds its own number, then from these bits its output's, and its call's place.
_OUTPUT_BIT, _PLACE_BIT = 32, 40
# A column of one of the project's own types would keep that type from being dropped, or go with it.
# So it waits as text, in a table whose name ends with this and whose comment has the types.
_TYPED = "_typed"


def keep(
    session: Session, lineage: UUID, group: str, results: Sequence[tuple[str, RowSet]]
) -> list[str]:
    """Returns the table that holds each of these results, which come with their calls. Those of
    one `group`, which must be kept one after another, share a table: one for each call would
    overflow the lock table."""
    found, outputs = [], Counter[str]()
    queries: dict[tuple[Column, ...], tuple[str, str, list[str]]] = {}
    for call, rows in results:
        if rows.columns not in queries:
            ending = _TYPED if _own_types(rows.columns) else ""
            name = f"{lineage.hex}_{digest(group + repr(rows.columns), 24)}{ending}"
            listed = "".join(f", {session.text(_stored(column))}" for column in rows.columns)
            queries[rows.columns] = name, listed, []
        name, listed, selects = queries[rows.columns]
        order = f"{outputs[call] << _OUTPUT_BIT} + row_number() over ()"
        outputs[call] += 1
        selects.append(
            f"select '{UUID(call)}'::uuid as {_CALL_NAME}, {order} as {_ORDER_NAME}{listed} "
            f"from {session.text(rows.relation)}"
        )
        found.append(name)
    for columns, (name, _, selects) in queries.items():
        table = session.text(sql.Identifier(KEPT_SCHEMA, name))
        session.defer(
            f"create table if not exists {table} as {selects[0]} with no data",
            f"insert into {table} {' union all '.join(selects)}",
        )
        if types := _own_types(columns):
            comment = sql.SQL("comment on table {} is {}")
            session.defer(comment.format(sql.SQL(table), json.dumps(types)))
        _note_totals(session, name, columns)
    return found


def _note_totals(session: Session, name: str, columns: Sequence[Column]) -> None:
    """Roll-ups of different members share a table, which must know them all."""
    if any(column.parents for column in columns):
        _, _, *kept = catalog.columns(session, KEPT_SCHEMA, name) or []
        merged = (old.with_marks_of([new]) for old, new in zip(kept, columns, strict=True))
        columns = [column for column in merged if column not in kept]
    Workspace.of_project(session).note_totals(sql.Identifier(KEPT_SCHEMA, name), columns)


def _own_types(columns: Sequence[Column]) -> dict[str, str]:
    return {column.name: column.type for column in columns if "." in column.type}


def _stored(column: Column) -> sql.Composable:
    # Unlike a cast, concat runs none of the users' code.
    as_text = sql.SQL("case when num_nonnulls({0}) = 1 then concat({0}) end as {0}")
    return as_text.format(column.identifier) if _own_types([column]) else column.identifier


def _columns(session: Session, name: str) -> list[tuple[Column, Column]]:
    """Each as it waits in this table, and as its call gave it."""
    _, _, *columns = catalog.columns(session, KEPT_SCHEMA, name) or []
    types = {}
    if name.endswith(_TYPED):
        comment = sql.SQL("select obj_description({}::regclass, 'pg_class')::json")
        types = session.scalar(comment.format(sql.Identifier(KEPT_SCHEMA, name).as_string()))
    return [
        (c, replace(c, type=types[c.name], base_type=types[c.name]) if c.name in types else c)
        for c in columns
    ]


def gathered(session: Session, calls: Sequence[tuple[str, Sequence[str]]]) -> list[RowSet]:
    """The rows of these calls, each given with its tables, in this order."""
    places: dict[str, dict[str, int]] = {}
    for place, (call, tables) in enumerate(calls):
        for table in tables:
            places.setdefault(table, {})[call] = place
    found = []
    for name, own in places.items():
        pairs = _columns(session, name)
        cells = [
            sql.SQL('("macroportal place" << {0}) + {1} as {1}').format(_PLACE_BIT, ORDER),
            *(sql.SQL("{} as {}").format(cast(old, new), new.identifier) for old, new in pairs),
        ]
        relation = sql.SQL(
            "(select {cells} from {table} join unnest({calls}::uuid[], {places}::bigint[]) "
            'chosen ({call}, "macroportal place") using ({call})) waiting'
        ).format(
            cells=comma(cells),
            table=sql.Identifier(KEPT_SCHEMA, name),
            calls=list(own),
            places=list(own.values()),
            call=_CALL,
        )
        found.append(RowSet(relation, tuple(new for _, new in pairs), ordered=True))
    return found

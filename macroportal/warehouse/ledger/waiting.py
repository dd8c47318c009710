"""The results of calls that share a destination.

They wait here until all those calls have succeeded, and then stay, so that a later run can publish
the destination again after making only some of the calls.
"""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, digest
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import ORDER, RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace

_CALL = sql.Identifier("macroportal call")
_CALL_NAME, _ORDER_NAME = _CALL.as_string(), ORDER.as_string()
# A row's ORDER holds its own number, then from these bits its output's, and its call's place.
_OUTPUT_BIT, _PLACE_BIT = 32, 40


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
            name = f"{lineage.hex}_{digest(group + repr(rows.columns), 30)}"
            listed = "".join(f", {session.text(column.identifier)}" for column in rows.columns)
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
        _note_totals(session, name, columns)
    return found


def _note_totals(session: Session, name: str, columns: Sequence[Column]) -> None:
    """Roll-ups of different members share a table, which must know them all."""
    if any(column.parents for column in columns):
        _, _, *kept = catalog.columns(session, KEPT_SCHEMA, name) or []
        merged = (old.with_marks_of([new]) for old, new in zip(kept, columns, strict=True))
        columns = [column for column in merged if column not in kept]
    Workspace.of_project(session).note_totals(sql.Identifier(KEPT_SCHEMA, name), columns)


def gathered(session: Session, calls: Sequence[tuple[str, Sequence[str]]]) -> list[RowSet]:
    """The rows of these calls, each given with its tables, in this order."""
    places: dict[str, dict[str, int]] = {}
    for place, (call, tables) in enumerate(calls):
        for table in tables:
            places.setdefault(table, {})[call] = place
    found = []
    for name, own in places.items():
        _, _, *columns = catalog.columns(session, KEPT_SCHEMA, name) or []
        cells = [
            sql.SQL('("macroportal place" << {0}) + {1} as {1}').format(_PLACE_BIT, ORDER),
            *(column.identifier for column in columns),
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
        found.append(RowSet(relation, tuple(columns), ordered=True))
    return found

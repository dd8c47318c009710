"""The results of calls that share a destination.

They wait here until all those calls have succeeded, and then stay, so that a later run can publish
the destination again after making only some of the calls.
"""

from collections.abc import Sequence
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, digest
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.row_sets import ORDER, RowSet, comma

_CALL = sql.Identifier("macroportal call")


def keep(session: Session, lineage: UUID, group: str, call: str, rows: RowSet) -> str:
    """Returns the table that holds a call's rows. The calls of one `group`, which must be made one
    after another, share a table: one for each call would overflow the lock table."""
    name = f"{lineage.hex}_{digest(group + repr(rows.columns), 30)}"
    query = sql.SQL("select {}::uuid as {}, row_number() over () as {}, {} from {}").format(
        call, _CALL, ORDER, comma(column.identifier for column in rows.columns), rows.relation
    )
    statement = sql.SQL("create table if not exists {0} as {1} with no data; insert into {0} {1}")
    session.defer(statement.format(sql.Identifier(KEPT_SCHEMA, name), query))
    return name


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
            sql.SQL('("macroportal place" << 40) + {0} as {0}').format(ORDER),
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

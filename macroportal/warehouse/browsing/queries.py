"""A query that someone types to look at the tables. It has a workflow's rights, and can only read.

The transaction must end in a rollback.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, spare_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, NUMBERS
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.query_types import columns_of_query
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.sequences import hold_sequences
from macroportal.warehouse.tables.workspace import Workspace

# The rows that are fetched are held in memory.
MAX_CHARACTERS = 20_000_000

# It holds until the transaction, or its savepoint, has ended.
_READ_ONLY = "set local transaction_read_only = on"
# PostgreSQL 15 lets SQL reset that setting: the query itself, any function of the project, or a
# view, policy or constraint. Those are read as stored, since writing them out waits for tables.
_MAY_RESET = sql.SQL(
    """select exists (select from pg_proc where pronamespace = {schema}::regnamespace)
    or exists (select from (select {query} union all
        select (regexp_matches(tree::text, ':funcid ([0-9]+)', 'g'))[1]::oid::regproc::text
        from (select oid, ev_action from pg_rewrite union all select oid, polqual from pg_policy
            union all select oid, conbin from pg_constraint) stored (id, tree)
        where id >= 16384) texts (text)
        where text ~* 'set_config|_to_xml|ts_stat|ts_rewrite|u&')"""
)
# A value of any other type leaves the query as text.
_KEPT_TYPES = (*NUMBERS, *DATES, "boolean", "time without time zone")


@dataclass(frozen=True)
class Answer:
    columns: list[Column]
    rows: list[list[Cell]]
    has_more: bool


def first_rows(space: Workspace, query: sql.Composable, limit: int) -> Answer:
    _protect_sequences(space, query)
    columns = _columns(space, query)
    lines = sql.SQL(
        """select case when sum(length(line)) over (rows unbounded preceding) <= {} then line end
        from ({} limit {}) lines (line)"""
    ).format(MAX_CHARACTERS, _lines(query, columns), limit + 1)
    with _read_only(space):
        found = space.texts(lines, sql.SQL(STORED_ORDER))
    if None in found[:limit]:
        raise Problem("These rows hold too much text to show. Ask for less, or download them.")
    types = [column.base_type for column in columns]
    rows = [list(map(read_cell, types, json.loads(line or ""))) for line in found[:limit]]
    return Answer(columns, rows, len(found) > limit)


def copy_of(space: Workspace, query: sql.Composable) -> tuple[sql.Identifier, int]:
    """A table of all the rows, stored in their order, and its number of cells. Nothing more can be
    written after it."""
    _protect_sequences(space, query)
    columns = _columns(space, query)
    copy, row_type = (sql.Identifier(space.spare_schema, spare_name()) for _ in range(2))
    places = _places(columns)
    cells = (
        place + sql.SQL("::text" if column.base_type == "text" else "")
        for place, column in zip(places, columns, strict=True)
    )
    records = sql.SQL("select row({})::text from (\n{}\n) q ({})").format(
        comma(cells), query, comma(places)
    )
    lines = space.wrapped("fetch", records, sql.SQL(f"{_READ_ONLY}; {STORED_ORDER}"))
    declared = comma(column.identifier + sql.SQL(f" {column.base_type}") for column in columns)
    # The login role has begun to make the table by the time that writing is forbidden.
    made = space.session.execute(
        sql.SQL(
            "create type {0} as ({1}); create unlogged table {2} as select (cells).* "
            "from (select line::{0} from ({3}) l (line) offset 0) lines (cells)"
        ).format(row_type, declared, copy, lines)
    )
    return copy, made.rowcount * len(columns)


def _protect_sequences(space: Workspace, query: sql.Composable) -> None:
    """Runs wait for a sequence that is held, so that is done only where it may be needed."""
    session, asked = space.session, _MAY_RESET.format(query=query.as_string(), schema=space.schema)
    if session.connection.info.server_version < 160_000 and session.scalar(asked):
        session.defer(session.lock_timeout)
        hold_sequences(session)


@contextmanager
def _read_only(space: Workspace) -> Iterator[None]:
    with space.session.transaction():
        space.session.execute(_READ_ONLY)
        yield


def _columns(space: Workspace, query: sql.Composable) -> list[Column]:
    """A name that is repeated gets a number. The base type is the one in which cells are given."""
    with _read_only(space):
        found = columns_of_query(space, query)
    if not found:
        raise Problem("The query gives no column. Name some after SELECT.")
    given = {name for name, _ in found}
    columns: dict[str, Column] = {}
    for name, kind in found:
        if name in columns:
            stem = name.encode()[: MAX_NAME_BYTES - 5].decode(errors="ignore")
            numbered = (f"{stem}_{number}" for number in count(2))
            name = next(free for free in numbered if free not in given and free not in columns)
        columns[name] = Column(name, kind, kind if kind in _KEPT_TYPES else "text")
    return list(columns.values())


def _lines(query: sql.Composable, columns: list[Column]) -> sql.Composed:
    """Each row as a JSON list of texts."""
    places = _places(columns)
    return sql.SQL("select to_json(array[{}])::text from (\n{}\n) q ({})").format(
        comma(place + sql.SQL("::text") for place in places), query, comma(places)
    )


def _places(columns: list[Column]) -> list[sql.Identifier]:
    return [sql.Identifier(f"c{place}") for place in range(len(columns))]

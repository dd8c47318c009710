"""Looking at a project's table: pages of rows, sorted and filtered, and counts."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import psycopg
from psycopg import errors, sql

from macroportal.messages import Conflict, Invalid, Message, Problem
from macroportal.warehouse.browsing.cells import Cell, as_text, read_cell, sort_terms
from macroportal.warehouse.browsing.fetching import fetch
from macroportal.warehouse.browsing.remembering import remembered, state_of
from macroportal.warehouse.browsing.typed_filters import Filter
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column, TableEntry
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace

# Before a column's name, it names the parameter that holds the column's filter.
FILTER_PREFIX = "f."
# Sizes in PostgreSQL's 8 kB blocks. A table over EXACT_BLOCKS is described from a sample.
EXACT_BLOCKS = 1500
SAMPLE_BLOCKS = 200
# Up to these sizes, rows are counted without being asked: in the grid, and in the list of tables.
COUNTED_BLOCKS = 6000
LISTED_EXACT_BLOCKS = 100
# A large table is sorted once for the pages within this many rows.
SORTED_ROWS = 1001
# Whether the last count in `pg_class` can be trusted. Deletes and updates make it wrong, until
# PostgreSQL has cleaned up after them.
_IS_CURRENT = sql.SQL("reltuples > 0 and pg_stat_get_dead_tuples(oid) <= reltuples / 100")


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: list[Column]
    is_view: bool
    # None where the rows are kept elsewhere, as for a view or a partitioned table.
    blocks: int | None
    estimated_rows: int | None

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(PROJECT_SCHEMA, self.name)

    @property
    def is_large(self) -> bool:
        return (self.blocks or 0) > EXACT_BLOCKS

    @property
    def is_quick_to_count(self) -> bool:
        return self.blocks is not None and self.blocks <= COUNTED_BLOCKS

    @property
    def whole(self) -> sql.Composed:
        """For FROM, under the name `t`."""
        return sql.SQL("{} t").format(self.identifier)

    @property
    def sample(self) -> sql.Composed:
        percent = min(100 * SAMPLE_BLOCKS / (self.blocks or 1), 100)
        return sql.SQL("{} tablesample system ({}) repeatable (0)").format(self.whole, percent)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise Problem(
            "The table “%(table)s” has no column “%(name)s”.", table=self.name, name=name[:200]
        )


@dataclass(frozen=True, slots=True)
class GridQuery:
    sort: str = ""
    descending: bool = False
    # By column name, in standard notation: `text`, `~text`, `=text`, `<>text`, `>1`, `1..9`, and
    # `=` or `<>` alone for NULL.
    filters: Mapping[str, str] = field(default_factory=dict)

    def rewritten(self, table: Table, change: Callable[[str, str], str]) -> "GridQuery":
        """With each value in a filter as `change(type, text)` gives it, for another notation."""
        filters = {}
        for name, text in self.filters.items():
            with _blamed(name):
                typed = Filter.parse(table.column(name), text)
                filters[name] = text if typed.is_on_text else typed.rewritten(change)
        return replace(self, filters=filters)

    def condition(self, table: Table) -> sql.Composed:
        tests: list[sql.Composable] = [sql.SQL("true")]
        for name, text in self.filters.items():
            with _blamed(name):
                tests.append(Filter.parse(table.column(name), text).condition)
        return sql.SQL(" and ").join(tests)

    def order(self, table: Table) -> sql.Composed:
        """For ORDER BY. Rows that tie come as they are stored."""
        direction = sql.SQL(" desc nulls last" if self.descending else " asc nulls last")
        terms = sort_terms(table.column(self.sort)) if self.sort else []
        stored = sql.SQL("row_number() over ()" if table.is_view else "t.tableoid, t.ctid")
        return sql.SQL(", ").join([*(term + direction for term in terms), stored])


@dataclass(frozen=True, slots=True)
class Count:
    rows: int
    exact: bool


def open_table(session: Session, name: str) -> Table | None:
    """The table, which then keeps its columns until the transaction ends."""
    if not catalog.could_exist(name):
        return None
    identifier = sql.Identifier(PROJECT_SCHEMA, name)
    lock = sql.SQL("select from {} limit 0").format(identifier)
    entry = sql.SQL(" from pg_class where oid = to_regclass({}) and {}").format(
        identifier.as_string(), catalog.READABLE
    )
    size = sql.SQL(
        """select relkind = 'v',
            case when relkind in ('r', 'm') then pg_relation_size(oid) / 8192 end,
            case when {} then
                (reltuples / nullif(relpages, 0) * (pg_relation_size(oid) / 8192))::bigint end"""
    ).format(_IS_CURRENT)
    try:
        found = session.execute(
            session.lock_timeout,
            Workspace.of_project(session).wrapped("run", lock) + sql.SQL(" as locked") + entry,
            size + entry,
        ).fetchall()
    except errors.UndefinedTable:
        return None
    except errors.LockNotAvailable:
        raise Conflict(
            "A run is writing the table “%(name)s”. Try again when it has ended.", name=name
        ) from None
    if not (found and session.values_of("locked")):
        return None
    [(is_view, blocks, estimate)] = found
    columns = catalog.columns(session, PROJECT_SCHEMA, name) or []
    return Table(name, columns, is_view, blocks, estimate or None)


def figures(
    session: Session, table: Table, cells: list[sql.Composable], source: sql.Composable
) -> list[Any]:
    """The one row of aggregates over some of the table's rows."""
    query = comma([*cells, source])
    state = state_of(session, table.identifier) if table.is_large else None
    return remembered(session, state, query, lambda: fetch(session, cells, source)[0])


def rows(
    session: Session, table: Table, selection: GridQuery, limit: int, offset: int
) -> list[list[Cell]]:
    """A page of rows. While the table stays as it is, pages neither repeat nor miss a row."""
    source: sql.Composable = table.identifier
    condition = selection.condition(table)
    prefix = order = sql.Composed([])
    # Parallel scans, and plans chosen for one limit, would each give rows in another order. So
    # would a large scan that starts wherever the last one stopped.
    settings = ["max_parallel_workers_per_gather = 0"]
    if table.is_view:
        prefix = sql.SQL("with viewed as materialized (table {})").format(source)
        source = sql.SQL("viewed")
    elif selection.sort:
        settings = []
        if table.is_large:
            condition = _among_first(session, table, selection, offset + limit)
    else:
        settings += ["enable_indexscan = off", "enable_indexonlyscan = off"]
    if selection.sort:
        order = sql.SQL("order by {}").format(selection.order(table))
    # The casts stand outside, so that they cost one page of rows and not the whole table.
    page = sql.SQL("({} select * from {} t where {} {} limit {} offset {}) t").format(
        prefix, source, condition, order, limit, offset
    )
    cells = map(as_text, table.columns)
    found = fetch(session, cells, page, "synchronize_seqscans = off", *settings)
    types = [column.base_type for column in table.columns]
    return [list(map(read_cell, types, row)) for row in found]


def count(session: Session, table: Table, selection: GridQuery | None = None) -> int:
    source = sql.SQL("{} where {}").format(table.whole, (selection or GridQuery()).condition(table))
    return int(figures(session, table, [sql.SQL("count(*)")], source)[0])


def estimated_count(table: Table, selection: GridQuery) -> Count | None:
    """Filtered rows are never estimated. They often lie together, so a sample can be far out."""
    if table.blocks and table.estimated_rows and not selection.filters:
        return _estimate(table.estimated_rows)
    return None


def listed_counts(session: Session, entries: list[TableEntry]) -> dict[str, Count]:
    """Row counts for a list, without waiting for a writer or holding one up."""
    # Asking for a table's size would wait for its writer, so the statistics tell of its growth.
    estimates = sql.SQL(
        """select relname::text, reltuples::bigint from pg_class
        where relnamespace = to_regnamespace({}) and relname = any ({}::text[]) and {}
        and pg_stat_get_live_tuples(oid) <= reltuples * 1.05"""
    ).format(PROJECT_SCHEMA, [entry.name for entry in entries], _IS_CURRENT)
    counts = {name: _estimate(total) for name, total in session.execute(estimates)}
    parts = [
        sql.SQL(
            "select {}, (select count(*) from {}) where pg_relation_size({}) <= {} * 8192"
        ).format(entry.name, table, table.as_string(), LISTED_EXACT_BLOCKS)
        for entry in entries
        if not entry.is_view
        for table in [sql.Identifier(PROJECT_SCHEMA, entry.name)]
    ]
    if parts:
        with suppress(psycopg.Error):
            session.defer(
                "savepoint counting",
                "set local lock_timeout = '30ms'; set local statement_timeout = '1s'",
            )
            found = fetch(
                session,
                [sql.SQL("name, total")],
                sql.SQL("({}) counts (name, total)").format(sql.SQL(" union all ").join(parts)),
                "max_parallel_workers_per_gather = 0",
            )
            counts |= {name: Count(total, exact=True) for name, total in found}
        session.defer("rollback to counting")
    return counts


def _among_first(session: Session, table: Table, selection: GridQuery, wanted: int) -> sql.Composed:
    """A condition that at least the first `wanted` rows of the selection meet, and few others."""
    if wanted > SORTED_ROWS or state_of(session, table.identifier) is None:
        return _before_bound(table, selection, wanted)
    first = sql.SQL("(select t.ctid from {} where {} order by {} limit {}) first (place)").format(
        table.whole,
        _before_bound(table, selection, SORTED_ROWS),
        selection.order(table),
        SORTED_ROWS,
    )
    [places] = figures(session, table, [sql.SQL("array_agg(place)::text")], first)
    return sql.SQL("{} and t.ctid = any ({}::tid[])").format(selection.condition(table), places)


def _before_bound(table: Table, selection: GridQuery, wanted: int) -> sql.Composed:
    """Leave out of the sort the rows that come after the first `wanted` rows of a sample."""
    condition, value = selection.condition(table), sort_terms(table.column(selection.sort))[0]
    direction, sign = ("desc", ">=") if selection.descending else ("asc", "<=")
    bound = sql.SQL("(select {0} from {1} where {2} order by 1 {3} nulls last limit 1 offset {4})")
    return sql.SQL("{0} and ({1} is null or ({2}) {3} {1})").format(
        condition,
        bound.format(value, table.sample, condition, sql.SQL(direction), wanted),
        value,
        sql.SQL(sign),
    )


def _estimate(total: int) -> Count:
    """Two significant figures, so that it does not look exact."""
    return Count(round(total, 2 - len(str(total))), exact=False)


@contextmanager
def _blamed(column: str) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        said = Message("Filter on “%(name)s”: %(reason)s", name=column, reason=problem.message)
        raise Invalid([((FILTER_PREFIX + column,), said)]) from None

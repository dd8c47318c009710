"""The rows of a table that may be edited, and how a change finds the one that it is meant for."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from psycopg import sql

from macroportal.messages import Conflict, Problem
from macroportal.warehouse.browsing.cells import Cell, as_text, read_cell
from macroportal.warehouse.browsing.fetching import fetch
from macroportal.warehouse.browsing.grid import GridQuery, Table
from macroportal.warehouse.connection.failures import read_only_snapshot
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.sql.names import PROJECT_SCHEMA, digest
from macroportal.warehouse.tables.workspace import Workspace

MAX_ROWS = 10_000
MAX_CELLS = 1_000_000

# An edit writes every row again, which a trigger, a foreign key or the like would act on.
_KIND = """
    select relkind in ('v', 'm'), relkind <> 'r' or relrowsecurity or relhasrules
        or exists (select from pg_trigger where tgrelid = c.oid)
        or exists (select from pg_inherits where c.oid in (inhrelid, inhparent))
        or exists (select from pg_attribute where attrelid = c.oid and not attisdropped
            and (attgenerated <> '' or attidentity = 'a'))
    from pg_class c where oid = to_regclass({})"""


@dataclass(frozen=True, slots=True)
class StoredRow:
    # Made from its values, so it stands for as long as nobody changes this row.
    id: str
    # Its ctid, which holds only while the table is locked.
    place: str
    texts: list[str | None]
    is_selected: bool


def check_editable(session: Session, name: str) -> None:
    """It takes no lock."""
    query = sql.SQL(_KIND).format(sql.Identifier(PROJECT_SCHEMA, name).as_string())
    is_view, is_scripted = session.execute(query).fetchone() or (False, False)
    if records.by_reference(session, name):
        raise Conflict.of(read_only_snapshot(name).message)
    if is_view:
        raise Conflict("“%(name)s” is a view. Edit the tables that it reads.", name=name)
    if is_scripted:
        raise Conflict(
            "A script has given “%(name)s” triggers, links to other tables or columns that fill "
            "themselves, so it cannot be edited by hand. Use an Update rows step.",
            name=name,
        )


def too_large(table: Table) -> Conflict:
    return Conflict(
        "A table that is edited by hand has at most %(most)s rows. For “%(name)s”, upload a file "
        "that adds rows or updates them by key, or use an Update rows step.",
        most=most_rows(table),
        name=table.name,
    )


def most_rows(table: Table) -> int:
    return min(MAX_ROWS, MAX_CELLS // (len(table.columns) or 1))


class StoredRows:
    """All the rows as of one moment, in the selection's order."""

    def __init__(self, session: Session, table: Table, selection: GridQuery | None = None) -> None:
        self.table, selection, most = table, selection or GridQuery(), most_rows(table)
        first = sql.SQL("select from {} limit {}").format(table.identifier, most + 1)
        if Workspace.of_project(session).count(first) > most:
            raise too_large(table)
        selected = sql.SQL("({}) is true").format(selection.condition(table))
        found = fetch(
            session,
            [sql.SQL("t.ctid"), selected, *map(as_text, table.columns)],
            sql.SQL("{} order by {}").format(table.whole, selection.order(table)),
        )
        names = digest(json.dumps([column.name for column in table.columns]), 16)
        hashes = [digest(json.dumps([names, row[2:]]), 24) for row in found]
        # Rows that are alike are told apart by their rank, for as long as their number stays.
        alike, seen = Counter(hashes), Counter[str]()
        self.rows: list[StoredRow] = []
        for hashed, (place, is_selected, *texts) in zip(hashes, found, strict=True):
            seen[hashed] += 1
            id = f"{hashed}-{seen[hashed]}-{alike[hashed]}"
            self.rows.append(StoredRow(id, place, texts, is_selected))
        self._indexes: dict[tuple[str, ...], dict[tuple[Cell, ...], list[StoredRow]]] = {}

    @cached_property
    def by_id(self) -> dict[str, StoredRow]:
        return {row.id: row for row in self.rows}

    def having(self, values: Mapping[str, str | None]) -> StoredRow | None:
        """The one row with these values, by column."""
        names = tuple(values)
        columns = [self.table.column(name) for name in names]
        types = [column.base_type for column in columns]
        if names not in self._indexes:
            positions = [self.table.columns.index(column) for column in columns]
            index = self._indexes[names] = defaultdict(list)
            for row in self.rows:
                index[tuple(map(read_cell, types, (row.texts[n] for n in positions)))].append(row)
        found = self._indexes[names].get(tuple(map(read_cell, types, values.values())), [])
        if len(found) > 1:
            raise Problem("Several rows have these values. Add a column that tells them apart.")
        return found[0] if found else None

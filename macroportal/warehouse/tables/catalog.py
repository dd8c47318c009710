"""Tables and columns, as PostgreSQL's catalog lists them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from psycopg import sql
from pydantic import TypeAdapter, ValidationError

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import MAX_NAME_BYTES, PROJECT_SCHEMA
from macroportal.warehouse.tables.links import reached

READABLE = sql.SQL("relkind in ('r', 'p', 'v', 'm')")
# How a line of a column's comment starts, and the field of `Column` that follows as JSON.
_LISTS: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "Total rows: ": ("total_labels", TypeAdapter(tuple[str, ...])),
    "Parents: ": ("parents", TypeAdapter(tuple[tuple[str, str], ...])),
}
_TOTAL_COLUMN = "Total column"


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    # As it was declared, such as numeric(10,2).
    type: str
    # Without length or scale, so that a cast to it cuts and rounds nothing.
    base_type: str
    # The values with which it labels a pivot's total rows: see `total_rows`.
    total_labels: tuple[str, ...] = ()
    is_total_column: bool = False
    # For the members of a roll-up: each with its parent.
    parents: tuple[tuple[str, str], ...] = field(default=(), repr=False, hash=False)
    # Unless it is the type's own. It only tells a checksum that texts now sort in another way.
    collation: str | None = field(default=None, compare=False)

    @property
    def marks_totals(self) -> bool:
        return self.is_total_column or bool(self.total_labels or self.parents)

    def with_marks_of(self, others: Iterable["Column"]) -> "Column":
        """For a column that holds their rows too."""
        if not (marked := [c for c in (self, *others) if c.marks_totals]):
            return self
        return replace(
            self,
            total_labels=tuple(dict.fromkeys(one for c in marked for one in c.total_labels)),
            is_total_column=any(c.is_total_column for c in marked),
            parents=tuple(dict.fromkeys(pair for c in marked for pair in c.parents)),
        )

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.name)


class TableEntry(NamedTuple):
    name: str
    is_view: bool
    # None until PostgreSQL has analysed the table.
    estimated_rows: int | None
    column_count: int


def list_tables(session: Session, schema: str = PROJECT_SCHEMA) -> list[TableEntry]:
    """Without the snapshots."""
    query = sql.SQL(
        """select relname::text, relkind = 'v', nullif(reltuples, -1)::bigint, relnatts
        from pg_class where relnamespace = to_regnamespace({}) and {}
        and relname::text not in (select reference from macroportal.snapshots where {})
        order by relname::text collate "default" """
    ).format(sql.Identifier(schema).as_string(), READABLE, schema == PROJECT_SCHEMA)
    return list(map(TableEntry._make, session.execute(query).fetchall()))


def could_exist(name: str) -> bool:
    return "\0" not in name and 0 < len(name.encode(errors="replace")) <= MAX_NAME_BYTES


def columns(session: Session, schema: str, name: str) -> list[Column] | None:
    """The columns of a table or view in their order, or None where there is no such table."""
    if not could_exist(name):
        return None
    rows = session.execute(
        sql.SQL(
            """select attname::text, format_type(atttypid, atttypmod), format_type(atttypid, -1),
                description, case when attcollation not in (0, 100) then
                    attcollation::regcollation::text end, relkind = 'v'
            from pg_class c
            left join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
            left join pg_description on (objoid, classoid, objsubid) = (c.oid, c.tableoid, attnum)
            where c.oid = to_regclass({}) and {} order by attnum"""
        ).format(sql.Identifier(schema, name).as_string(), READABLE)
    ).fetchall()
    found = [_column(*row[:-1]) for row in rows if row[0]]
    # Worked out each time, since the tables under a view may gain or lose their totals.
    if rows and rows[0][-1] and schema == PROJECT_SCHEMA:
        known = views(session, with_queries=False)
        tables = under_views([name], known) - known.keys()
        return inheriting(found, marked_sources(session, schema, tables))
    return found if rows else None


def marked_sources(session: Session, schema: str, tables: Collection[str]) -> list[Column]:
    """All the columns of these tables, if one marks totals. A name may be that of no table."""
    query = sql.SQL(
        """select true from unnest({}::text[]) name join pg_class c on c.oid = to_regclass(name)
        where relkind = 'v' and {} or exists (select from pg_description where objoid = c.oid)
        limit 1"""
    ).format(
        [sql.Identifier(schema, name).as_string() for name in tables], schema == PROJECT_SCHEMA
    )
    # Hardly any table has a comment, and this is much quicker than listing the columns.
    if not (tables and session.scalar(query)):
        return []
    found = [c for name in sorted(tables) for c in columns(session, schema, name) or ()]
    return found if any(column.marks_totals for column in found) else []


def inheriting(made: Sequence[Column], sources: Sequence[Column]) -> list[Column]:
    """The columns that users' SQL has made, with the marks of the sources' of the same names. A
    column of labels or members that is gone may be any text under a new name."""
    before, after = {c.name for c in sources}, {c.name for c in made}
    marked = [column for column in sources if column.marks_totals]
    gone = [c for c in marked if c.name not in after and not c.is_total_column]
    return [
        column.with_marks_of(
            gone
            if column.name not in before and column.base_type == "text"
            else (c for c in marked if c.name == column.name)
        )
        for column in made
    ]


def _column(name: str, kind: str, base: str, comment: str | None, collation: str | None) -> Column:
    lists = {}
    for line in comment.split("\n") if comment and base == "text" else ():
        for start, (attribute, adapter) in _LISTS.items():
            if line.startswith(start):
                # A script may have written the comment.
                with suppress(ValidationError):
                    lists[attribute] = adapter.validate_json(line.removeprefix(start))
    return Column(
        name, kind, base, is_total_column=comment == _TOTAL_COLUMN, collation=collation, **lists
    )


def totals_comment(table: sql.Identifier, column: Column) -> sql.Composed:
    """The statement that stores what a column says of totals."""
    lines = [
        start + adapter.dump_json(listed).decode()
        for start, (attribute, adapter) in _LISTS.items()
        if (listed := getattr(column, attribute))
    ]
    comment = "\n".join(lines) or (_TOTAL_COLUMN if column.is_total_column else None)
    return sql.SQL("comment on column {}.{} is {}").format(table, column.identifier, comment)


def columns_with_default(session: Session, schema: str, name: str) -> set[str]:
    query = sql.SQL(
        """select attname::text from pg_attribute
        where attrelid = to_regclass({}) and (atthasdef or attidentity <> '')"""
    ).format(sql.Identifier(schema, name).as_string())
    return {column for (column,) in session.execute(query)}


def columns_by_table(session: Session) -> dict[str, list[str]]:
    """The column names of the project's tables and named snapshots, for pickers and completion."""
    query = sql.SQL(
        """select relname::text, array_agg(attname::text order by attnum)
        from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
        where relnamespace = to_regnamespace({}) and {} and relname::text not in (
            select reference from macroportal.snapshots where cause is not null)
        group by 1 order by 1"""
    ).format(PROJECT_SCHEMA, READABLE)
    return dict(session.execute(query).fetchall())


class View(NamedTuple):
    query: str
    # The tables and views that it reads directly.
    sources: list[str]


def views(session: Session, *, with_queries: bool = True) -> dict[str, View]:
    """Reading a view's query waits for whoever is replacing one of its tables."""
    # Most projects have none, and this is much quicker to plan.
    if not session.scalar("select true from pg_rewrite where oid >= 16384 limit 1"):
        return {}
    query = sql.SQL(
        """select v.relname::text,
            coalesce(case when {} then pg_get_viewdef(v.oid) end, ''), array(
            select distinct t.relname::text from pg_depend join pg_class t on t.oid = refobjid
            where classid = r.tableoid and objid = r.oid and refclassid = t.tableoid
                and t.oid <> v.oid)
        from pg_rewrite r join pg_class v on v.oid = ev_class
        where r.oid >= 16384 and v.relkind = 'v' and v.relnamespace = to_regnamespace({})"""
    ).format(with_queries, PROJECT_SCHEMA)
    return {name: View(*rest) for name, *rest in session.execute(query)}


def dependents(session: Session) -> dict[str, list[str]]:
    """By name: the views and materialized views that read it, and the tables that refer to it."""
    query = sql.SQL(
        """select t.relname::text, array_agg(distinct d.relname::text) from (
            select refobjid, ev_class from pg_rewrite r
            join pg_depend on (classid, objid) = (r.tableoid, r.oid)
            where r.oid >= 16384 and refclassid = 'pg_class'::regclass
            union all select confrelid, conrelid from pg_constraint where contype = 'f'
        ) link (needed, dependent)
        join pg_class t on t.oid = needed join pg_class d on d.oid = dependent
        where needed <> dependent and t.relnamespace = to_regnamespace({})
            and d.relnamespace = t.relnamespace
        group by 1"""
    ).format(PROJECT_SCHEMA)
    return dict(session.execute(query).fetchall())


def under_views(names: Iterable[str], known: Mapping[str, View]) -> set[str]:
    """These tables and views, and all that the views read."""
    return reached(names, lambda name: known[name].sources if name in known else ())


def snapshot(session: Session, names: Collection[str], *, seconds: int = 0) -> list[str]:
    """Begin the open transaction again, which must have written nothing, so that it sees these
    tables as of one moment.

    Returns the names that exist. The locks come first: a table that was replaced after the
    snapshot was taken would read as empty. It waits `seconds` for each; 0 is no limit.
    """
    query = sql.SQL(
        "select relname::text, relkind from pg_class where relnamespace = to_regnamespace({}) "
        "and relname = any ({}::text[]) and {} order by 1"
    ).format(PROJECT_SCHEMA, list(names), READABLE)
    found = session.execute(query).fetchall()
    lockable = [sql.Identifier(PROJECT_SCHEMA, name) for name, kind in found if kind != "m"]
    lock = sql.SQL("lock table {} in access share mode").format(sql.SQL(", ").join(lockable))
    session.execute(
        "commit; begin isolation level repeatable read",
        sql.SQL("set local lock_timeout = {}").format(seconds * 1000),
        *([lock] if lockable else []),
    )
    return [name for name, _ in found]

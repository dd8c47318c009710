"""A table that is made of PostgreSQL's own parts alone can be read without running users' code."""

from typing import NamedTuple

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session

_COLUMNS = """
    with recursive typed (number, type, modifier) as (
        select attnum, atttypid, atttypmod from pg_attribute
        where attrelid = {0}::regclass and attnum > 0 and not attisdropped
        union all select number, typbasetype, typtypmod from typed join pg_type t on t.oid = type
        where typtype = 'd')
    select attname::text, format_type(atttypid, atttypmod),
        case when type < 16384 then format_type(type, modifier) else 'text' end,
        case when attcollation between 1 and 16383 then 'collate ' || attcollation::regcollation
            else '' end
    from typed join pg_type t on t.oid = type and typtype <> 'd'
    join pg_attribute on attrelid = {0}::regclass and attnum = number order by number"""

_IS_BARE = """
    select relkind in ('r', 'm') and not (relrowsecurity or relhasindex or relhassubclass)
    from pg_class where oid = {}::regclass"""


class BuiltInColumn(NamedTuple):
    name: str
    own_type: str
    # For a domain the type under it, and for any other type of a script's making, text.
    built_in_type: str
    # A COLLATE clause, or nothing.
    collation: str


def built_in_columns(session: Session, table: sql.Identifier) -> list[BuiltInColumn]:
    rows = session.execute(sql.SQL(_COLUMNS).format(table.as_string()))
    return [BuiltInColumn(*row) for row in rows]


def is_built_in(session: Session, table: sql.Identifier) -> bool:
    return bool(session.scalar(sql.SQL(_IS_BARE).format(table.as_string()))) and all(
        column.own_type == column.built_in_type for column in built_in_columns(session, table)
    )

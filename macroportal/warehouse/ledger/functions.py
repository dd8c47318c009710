"""The project's own functions, types, operators and collations. SQL uses them without a lock."""

import hashlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.versions import content_of
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

_LISTED = sql.SQL(
    """select classid, objid from pg_depend where refclassid = 'pg_namespace'::regclass
    and refobjid = {}::regnamespace
    and classid = any ('{{pg_proc, pg_type, pg_operator, pg_collation}}'::regclass[])"""
).format(PROJECT_SCHEMA)
_DESCRIBED = sql.SQL(
    """with listed as ({}), found (class, oids, name, source, written) as (
        select tableoid, array[oid], proname, concat_ws(' ', pg_get_function_arguments(oid),
            pg_get_function_result(oid), proisstrict, proconfig, prosrc,
            pg_get_function_sqlbody(oid),
            (select a::text from pg_aggregate a where aggfnoid = p.oid)), xmin
        from pg_proc p where (tableoid, oid) in (table listed)
        union all
        select tableoid, array[oid, typarray], typname, concat_ws(' ',
            format_type(typbasetype, typtypmod), typnotnull, typdefault,
            array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder),
            array(select pg_get_constraintdef(oid) from pg_constraint where contypid = t.oid
                order by 1),
            array(select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
                where attrelid = typrelid order by attnum)), xmin
        from pg_type t where (tableoid, oid) in (table listed)
        union all
        select tableoid, array[oid], oprname, oprcode::regprocedure::text, xmin
        from pg_operator where (tableoid, oid) in (table listed)
        union all
        select tableoid, array[oid], collname,
            (to_jsonb(c) - array['oid', 'collnamespace', 'collowner', 'collversion'])::text, xmin
        from pg_collation c where (tableoid, oid) in (table listed))
    select name::text, source, written::text, array(
        select (select relname::text from pg_class where relkind <> 'c' and oid = case classid
            when 'pg_trigger'::regclass then (select tgrelid from pg_trigger where oid = objid)
            when 'pg_attrdef'::regclass then (select adrelid from pg_attrdef where oid = objid)
            when 'pg_class'::regclass then objid end)
        from pg_depend where refclassid = class and refobjid = any (oids) and deptype = 'n'
            and classid <> 'pg_rewrite'::regclass)
    from found order by 1, 2"""
).format(_LISTED)


class Function(NamedTuple):
    content: int = 0
    source: str = ""
    # Changes with every write, even one that leaves it the same.
    written: str = ""
    # The tables whose columns, defaults or triggers use it, so that no SQL need name it. None
    # stands for another such user, as an operator is.
    users: frozenset[str | None] = frozenset()

    def comes_with(self, used: Collection[Item]) -> bool:
        return None in self.users or any(item.name in self.users for item in used)


def have_own_functions(tables: Collection[Item], known: Mapping[Item, Function]) -> bool:
    """Whether a trigger, a default or a column of one of these tables uses any."""
    return any(item.name in function.users for function in known.values() for item in tables)


def functions(session: Session) -> dict[Item, Function]:
    """Those of one name are taken together."""
    found: dict[Item, Function] = {}
    rows = session.execute(_LISTED).fetchall() and session.execute(_DESCRIBED).fetchall()
    for name, source, written, users in rows:
        other = found.get(Item.function(name), Function())
        source = f"{other.source} {source}"
        found[Item.function(name)] = Function(
            content_of(hashlib.sha256(source.encode()).digest()),
            source,
            f"{other.written} {written} {source}",
            other.users.union(users),
        )
    return found

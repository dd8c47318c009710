"""A table that a run replaces or drops is kept until the run has succeeded, for a retry to go
back to."""

from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, PROJECT_SCHEMA

# Of `pg_class c`: a table that nothing would follow if it were moved, and that would not keep
# a type of the project from being dropped.
STANDS_ALONE = sql.SQL(
    """relkind = 'r' and not exists (
    select from pg_depend where refclassid in (c.tableoid, 'pg_type'::regclass)
        and refobjid in (c.oid, reltype) and deptype <> 'i'
    union all select from pg_depend
        where classid = c.tableoid and objid = c.oid and refclassid = 'pg_type'::regclass
    union all select from pg_inherits where inhrelid = c.oid)"""
)


def aside_name(lineage: UUID, version: int | str) -> str:
    return f"{lineage.hex}_v{version}"


def is_unkept(lineage: UUID) -> sql.Composed:
    """Of a row of `versions`: that the run did not write it, and has not kept it yet."""
    test = sql.SQL("lineage is distinct from {} and to_regclass(format({}, version)) is null")
    return test.format(lineage, sql.Identifier(KEPT_SCHEMA, aside_name(lineage, "%s")).as_string())


def set_aside(session: Session, name: str) -> bool:
    """False for a table that the run wrote itself, and for one with an index, a view or anything
    else that would follow it (see `kept_copies`). The caller holds its lock."""
    if session.lineage is None:
        return False
    table = sql.Identifier(PROJECT_SCHEMA, name)
    version = session.scalar(
        sql.SQL(
            """select version from macroportal.versions
            where item = {} and {} and relation = {}::regclass
            and (select {} from pg_class c where oid = relation)"""
        ).format(str(Item.table(name)), is_unkept(session.lineage), table.as_string(), STANDS_ALONE)
    )
    if version is None:
        return False
    kept = aside_name(session.lineage, version)
    session.defer(
        sql.SQL("alter table {} rename to {}; alter table {} set schema {}").format(
            table,
            sql.Identifier(kept),
            sql.Identifier(PROJECT_SCHEMA, kept),
            sql.Identifier(KEPT_SCHEMA),
        )
    )
    return True

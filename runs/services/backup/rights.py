"""Who owns and may use what in a project's database.

A dump would name the roles, and a restored project has roles of its own. So the dump is made
without them, and the owners and grants travel beside it.
"""

from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import sql

from macroportal.launcher.errors import LaunchError
from macroportal.warehouse.database import ProjectDatabase
from runs.services.backup.archive import Dump, Right

# PostgreSQL's own schemas, and those that serve a call or its retry.
UNSAVED_SCHEMAS = "^(pg_|information_schema$|macroportal_kept$|macro(run|wait|stage)_)"

# Names are looked up as they are now, not in the snapshot. A table that was dropped since is a mere
# “relation”, and was of an unsaved schema, as the others are locked.
# A sequence that belongs to a table has already followed it when its turn comes.
OWNERS = """
    select 'alter ' || replace(o.type, 'statistics object', 'statistics') || ' ' || o.identity
        || ' owner to', array[pg_get_userbyid(s.refobjid)::text]
    from pg_shdepend s, pg_identify_object(s.classid, s.objid, 0) o
    where s.dbid = (select oid from pg_database where datname = current_database())
        and s.deptype = 'o' and pg_get_userbyid(s.refobjid) <> current_user
        and o.type not in ('default acl', 'relation') and coalesce(o.schema, '') !~ %(unsaved)s
        and not exists (select from pg_depend d where d.classid = s.classid
            and d.objid = s.objid and d.objsubid = 0 and d.deptype = 'i')
    order by o.type = 'sequence', 1
"""

# Schemas come first, since nothing can be named in one that its owner may not use.
GRANTS = """
    with objects (kind, class, id, columns, owner, acl) as (
        select 'schema', tableoid, oid, '', nspowner, nspacl from pg_namespace
        union all select case relkind when 'S' then 'sequence' else 'table' end,
            tableoid, oid, '', relowner, relacl from pg_class
        union all select 'table', 'pg_class'::regclass, attrelid, format('(%%I)', attname), null,
            attacl from pg_attribute where not attisdropped
        union all select 'routine', tableoid, oid, '', proowner, proacl from pg_proc
        union all select 'type', tableoid, oid, '', typowner, typacl from pg_type
        union all select 'large object', 'pg_largeobject'::regclass, oid, '', lomowner, lomacl
            from pg_largeobject_metadata
    ), named as (
        select format('%%s on %%s %%s', columns, kind, o.identity) as target, kind, owner, acl
        from objects, pg_identify_object(class, id, 0) o
        where acl is not null and coalesce(o.schema, o.identity) !~ %(unsaved)s
    )
    select statement, roles from (
        select kind, 1, format('revoke all%%s from', target),
            array['public', pg_get_userbyid(owner)::text]
        from named where owner is not null
        union all select kind, 2, format('grant %%s%%s to', privilege_type, target),
            array[case grantee when 0 then 'public' else pg_get_userbyid(grantee)::text end]
        from named, aclexplode(acl)
        union all select 'policy', 3,
            format('alter policy %%I on %%I.%%I to', policyname, schemaname, tablename),
            roles::text[]
        from pg_policies
    ) rights (kind, turn, statement, roles) order by kind <> 'schema', turn, statement
"""


def read(connection: psycopg.Connection[Any], database: ProjectDatabase, query: str) -> list[Right]:
    """Grants to roles outside the project are left out."""
    ours = {name: role for role, name in _role_names(database).items()}
    rows = connection.execute(query, {"unsaved": UNSAVED_SCHEMAS}).fetchall()
    if any(statement is None for statement, _ in rows):
        raise LaunchError("a run dropped a function or a type meanwhile")
    return [
        Right.model_validate({"statement": statement, "roles": roles})
        for statement, names in rows
        if (roles := [ours[name] for name in names if name in ours])
    ]


def apply(connection: psycopg.Connection[Any], database: ProjectDatabase, dump: Dump) -> list[str]:
    """Give a freshly loaded database its owners and grants. Returns the errors."""
    names = _role_names(database)
    query = "select quote_ident(nspname) from pg_namespace where nspname !~ %s"
    schemas = ", ".join(name for (name,) in connection.execute(query, [UNSAVED_SCHEMAS]))

    def errors() -> Iterator[str]:
        for right in (
            # A role can be given an object only where it could have made it.
            Right(statement=f"grant create on schema {schemas} to", roles=["flow", "macro"]),
            *dump.owners,
            Right(statement=f"revoke create on schema {schemas} from", roles=["flow", "macro"]),
            *dump.grants,
        ):
            roles = sql.SQL(", ").join(sql.Identifier(names[role]) for role in right.roles)
            try:
                connection.execute(sql.SQL("{} {}").format(sql.SQL(right.statement), roles))
            except (psycopg.ProgrammingError, psycopg.NotSupportedError) as error:
                yield f"{right.statement} {', '.join(right.roles)}: {error}"

    return list(errors())


def _role_names(database: ProjectDatabase) -> dict[str, str]:
    login = database.name
    return {"login": login, "flow": f"{login}_flow", "macro": f"{login}_macro", "public": "public"}

"""Copies of what a run is about to throw away and cannot move aside, for a retry to go back to.

A copy is a table of built-in types, so that it is in nobody's way. Its comment is the recipe.
"""

from collections.abc import Collection, Mapping, Sequence
from graphlib import TopologicalSorter

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.dimensions import loading
from macroportal.warehouse.dimensions.members import MEMBERS
from macroportal.warehouse.sql.names import KEPT_SCHEMA, PROJECT_SCHEMA
from macroportal.warehouse.tables import materialized_views
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.recipes import Recipe, recipes
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.set_aside import STANDS_ALONE, aside_name, is_unkept
from macroportal.warehouse.tables.workspace import Workspace

# A table's views and partitions may go with it. Dropping it also changes those that it refers to.
_UNKEPT = """
    with recursive going (name, id, is_moved) as (
        select item, relation, item <> all ({discarded}::text[]) from macroportal.versions
        where item = any ({items}::text[]) and content <> 0
        union select null, follower, false from going, lateral (
            select ev_class from pg_depend
            join pg_rewrite r on (r.tableoid, r.oid) = (classid, objid)
            where refclassid = 'pg_class'::regclass and refobjid = id
            union all select confrelid from pg_constraint where conrelid = id and contype = 'f'
            union all select inhrelid from pg_inherits where inhparent = id) f (follower))
    select distinct item, version from going, lateral (
        select * from macroportal.versions where item = name
        union all select * from macroportal.versions where relation = id and name is null) v
    where {unkept}
        and (starts_with(item, 'dimension:')
            or exists (select from pg_class c where oid = id and not (is_moved and {alone})))"""


def unmovable(session: Session, names: Collection[str]) -> set[Item]:
    """Those of these tables that `set_aside` would not take."""
    query = sql.SQL(
        """select relname::text from pg_class c
        where relnamespace = {}::regnamespace and relname = any ({}::name[]) and not ({})"""
    ).format(PROJECT_SCHEMA, list(names), STANDS_ALONE)
    return {Item.table(name) for (name,) in session.execute(query)}


def keep_copies(
    session: Session, replaced: Collection[Item] = (), discarded: Collection[Item] = ()
) -> None:
    """Of those `replaced` items that `set_aside` will not take, and of all that are `discarded`.

    It reads them, so it must not share a transaction with a job that makes them anew.
    """
    lineage, space = session.lineage, Workspace.of_project(session)
    if lineage is None or not (replaced or discarded):
        return
    query = sql.SQL(_UNKEPT).format(
        items=[*map(str, replaced), *map(str, discarded)],
        discarded=[*map(str, discarded)],
        unkept=is_unkept(lineage),
        alone=STANDS_ALONE,
    )
    for text, version in session.execute(query).fetchall():
        item, name = Item(text), aside_name(lineage, version)
        with session.transaction():
            # Two branches may come to the same view.
            space.reserve([name])
            if session.scalar(sql.SQL("select to_regclass({})").format(_kept(name).as_string())):
                continue
            if item.kind == "dimension":
                copy = sql.SQL("create table {} as select * from {} where dimension = {}")
                session.defer(copy.format(_kept(name), MEMBERS, item.name))
                continue
            for recipe in recipes(space, [item.name]):
                _copy(space, recipe, name)


def _copy(space: Workspace, recipe: Recipe, name: str) -> None:
    spare = sql.Identifier(space.spare_schema, name)
    cells = (
        sql.Identifier(column) + sql.SQL("" if is_built_in else "::text")
        for column, _, is_built_in in recipe.cells
    )
    rows = sql.SQL("select {} from only {}").format(comma(cells), space.table(recipe.name))
    copy = sql.SQL("create table {} as {}").format(
        spare, rows if recipe.is_filled else sql.SQL("select")
    )
    hiding = [recipe] if recipe.hides_rows else []
    statements = [STORED_ORDER, *_forcing(space, hiding, "no force"), copy.as_string()]
    space.run(sql.SQL(";".join([*statements, *_forcing(space, hiding, "force")])))
    space.session.defer(
        sql.SQL("comment on table {0} is {1}; alter table {0} set schema {2}").format(
            spare, recipe.to_json(), sql.Identifier(KEPT_SCHEMA)
        )
    )


def kept_recipes(session: Session, names: Collection[str]) -> dict[str, Recipe]:
    """Of those of these kept tables that are copies."""
    query = sql.SQL(
        """select relname::text, description from pg_class c
        join pg_description on (classoid, objoid, objsubid) = (c.tableoid, c.oid, 0)
        where relnamespace = {}::regnamespace and relname = any ({}::name[])
            and starts_with(description, '{{"name": ')"""
    ).format(KEPT_SCHEMA, list(names))
    return {name: Recipe.from_json(text) for name, text in session.execute(query).fetchall()}


def put_dimension_back(session: Session, name: str, kept: str) -> None:
    loading.replace_members(session, name, [])
    session.defer(sql.SQL("insert into {0} table {1}; drop table {1}").format(MEMBERS, _kept(kept)))


def put_back(space: Workspace, copies: Mapping[str, Recipe]) -> None:
    """`copies` are by their kept tables' names. A table that is still there is filled again."""
    tables = {kept: recipe for kept, recipe in copies.items() if recipe.kind in "rp"}
    moved = materialized_views.move_away(space, [recipe.name for recipe in copies.values()])
    # Each view with the table of its rows, if it is materialized.
    views = {recipe.name: (recipe, materialized_views.moved(space, recipe)) for recipe in moved}
    views |= {recipe.name: (recipe, _kept(kept)) for kept, recipe in copies.items()}
    views = {name: found for name, found in views.items() if found[0] not in tables.values()}
    for recipe in (recipe for recipe in copies.values() if recipe.is_materialized):
        space.drop_table(recipe.name, missing_ok=True)
    now = {recipe.name: recipe for recipe in recipes(space, [r.name for r in tables.values()])}
    refilled = [r for r in tables.values() if _stays(space, r, now.get(r.name))]
    made = [recipe for recipe in tables.values() if recipe not in refilled]
    reactions = _triggers_and_rules(space, [recipe.name for recipe in refilled])
    filled = {kept: recipe for kept, recipe in tables.items() if recipe.kind == "r"}
    emptied = [sql.SQL("only ") + space.table(r.name) for r in refilled if r.kind == "r"]
    order = TopologicalSorter({name: view.uses for name, (view, _) in views.items()}).static_order()
    statements = [
        *(text for recipe in made for text in recipe.making),
        *_forcing(space, refilled, "no force"),
        *(f"alter table {table} disable {one}" for table, one in reactions),
        *([f"truncate {comma(emptied).as_string()}"] if emptied else []),
        *([_filling(space, filled), "set constraints all immediate"] if filled else []),
        *(f"alter table {table} enable {one}" for table, one in reactions),
        *(text for recipe in made for text in recipe.finishing),
        *(text for recipe in tables.values() for text in recipe.counting),
        *(text for name in order if name in views for text in _making(space, *views[name])),
        *(text for recipe in copies.values() if recipe not in refilled for text in recipe.linking),
        *_forcing(space, [recipe for recipe in tables.values() if recipe.hides_rows], "force"),
    ]
    for statement in statements:
        space.run(sql.SQL(statement))
    materialized_views.drop_moved(space, moved)
    space.session.defer(*(sql.SQL("drop table {}").format(_kept(kept)) for kept in copies))


def _making(space: Workspace, view: Recipe, rows: sql.Identifier) -> list[str]:
    return materialized_views.making(space, view, rows) if view.is_materialized else view.making


def _forcing(space: Workspace, tables: Sequence[Recipe], how: str) -> list[str]:
    names = (space.table(recipe.name).as_string() for recipe in tables)
    return [f"alter table {name} {how} row level security" for name in names]


def _stays(space: Workspace, recipe: Recipe, now: Recipe | None) -> bool:
    """Drops the table that has the recipe's name, unless it is to be filled again."""
    space.exclude_readers(in_use := space.reserve([recipe.name]))
    if in_use and now and now.defines_alike(recipe):
        return True
    space.drop_table(recipe.name, missing_ok=True)
    return False


def _triggers_and_rules(space: Workspace, names: Sequence[str]) -> list[tuple[str, str]]:
    """Those that are enabled, each with its table."""
    query = sql.SQL(
        """select tgrelid::regclass::text, 'trigger ' || quote_ident(tgname) from pg_trigger
        where tgrelid = any ({0}::regclass[]) and not tgisinternal and tgenabled = 'O'
        union all select ev_class::regclass::text, 'rule ' || quote_ident(rulename) from pg_rewrite
        where ev_class = any ({0}::regclass[]) and ev_enabled = 'O'"""
    ).format([space.table(name).as_string() for name in names])
    return space.session.execute(query).fetchall()


def _filling(space: Workspace, tables: Mapping[str, Recipe]) -> str:
    """One statement, so that foreign keys are checked once all rows are there."""
    inserts = (
        sql.SQL("{} as (insert into {} ({}) overriding system value select {} from {})").format(
            sql.Identifier(kept),
            space.table(recipe.name),
            comma(sql.Identifier(name) for name, _, _ in recipe.cells),
            comma(sql.Identifier(name) + sql.SQL(f"::{kind}") for name, kind, _ in recipe.cells),
            _kept(kept),
        )
        for kept, recipe in tables.items()
    )
    return f"{STORED_ORDER}; with {comma(inserts).as_string()} select"


def _kept(name: str) -> sql.Identifier:
    return sql.Identifier(KEPT_SCHEMA, name)

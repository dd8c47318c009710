"""Making a materialized view again with the rows that it had.

PostgreSQL fills one only from its query. So the query gets a second branch, which gives the rows
that a setting holds. That is set only while the view is made, and a refresh reads the first branch.
"""

from collections.abc import Collection

from psycopg import sql

from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.recipes import Recipe, recipes
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace

_WITH_ROWS = """{stored_order};
    select from set_config('macroportal.rows',
        (select coalesce(json_agg(array[{texts}]::text[]), '[]') from {rows})::text, true);
    create materialized view {name} as
    select * from ({query}) own where nullif(current_setting('macroportal.rows', true), '') is null
    union all select {cells} from json_array_elements(
        nullif(current_setting('macroportal.rows', true), '')::json) put_back"""
_WITH_FOLLOWERS = """
    with recursive found (id, is_materialized) as (
        select oid, true from pg_class
        where relnamespace = {}::regnamespace and relname = any ({}::name[]) and relkind = 'm'
        union select ev_class, relkind = 'm' from found
        join pg_depend on refclassid = 'pg_class'::regclass and refobjid = id
        join pg_rewrite r on (r.tableoid, r.oid) = (classid, objid)
        join pg_class c on c.oid = ev_class where is_materialized)
    select relname::text from found join pg_class on oid = id"""


def move_away(space: Workspace, names: Collection[str]) -> list[Recipe]:
    """Move those of these names to the spare schema, with the ones that read them. Returns their
    recipes, and those of the views that read them and have to be pointed at the new ones."""
    found = space.session.execute(sql.SQL(_WITH_FOLLOWERS).format(PROJECT_SCHEMA, list(names)))
    reached = [name for (name,) in found]
    before = recipes(space, space.reserve(reached)) if reached else []
    for recipe in (recipe for recipe in before if recipe.is_materialized):
        move = sql.SQL("alter materialized view {} set schema {}")
        space.run(move.format(space.table(recipe.name), sql.Identifier(space.spare_schema)))
    return before


def moved(space: Workspace, recipe: Recipe) -> sql.Identifier:
    return sql.Identifier(space.spare_schema, recipe.name)


def making(space: Workspace, recipe: Recipe, rows: sql.Identifier) -> list[str]:
    statement = _WITH_ROWS
    if not recipe.is_filled:
        statement = "create materialized view {name} as {query} with no data"
    made = sql.SQL(statement).format(
        stored_order=sql.SQL(STORED_ORDER),
        texts=comma(sql.Identifier(name) + sql.SQL("::text") for name, _, _ in recipe.cells),
        rows=rows,
        name=space.table(recipe.name),
        query=sql.SQL(recipe.query),
        cells=comma(
            sql.SQL(f"(put_back ->> {place})::{kind}")
            for place, (_, kind, _) in enumerate(recipe.cells)
        ),
    )
    return [made.as_string(), *recipe.finishing]


def drop_moved(space: Workspace, before: Collection[Recipe]) -> None:
    """Each one's version goes on to the one that has taken its name."""
    if old := [recipe for recipe in before if recipe.is_materialized]:
        hand_over = sql.SQL(
            "update macroportal.versions set relation = to_regclass({}) "
            "where relation = {}::regclass"
        )
        space.session.defer(
            *(
                hand_over.format(space.table(r.name).as_string(), moved(space, r).as_string())
                for r in old
            )
        )
        space.run(sql.SQL("drop materialized view {}").format(comma(moved(space, r) for r in old)))

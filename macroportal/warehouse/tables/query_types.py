"""The types of a query's columns, found without running it."""

from psycopg import sql

from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace


def types_of_query(space: Workspace, query: sql.Composable) -> dict[str, str]:
    """By name. Of two columns with one name the last counts, as in `Workspace.rows`."""
    return dict(columns_of_query(space, query))


def columns_of_query(space: Workspace, query: sql.Composable) -> list[tuple[str, str]]:
    """Their names and types. It makes no table, so it serves where nothing may be written."""
    nulls = sql.SQL(
        "(select q.* from (select) one left join (select * from (\n{}\n) q limit 0) q on true)"
    ).format(query)
    keys = sql.SQL("select json_object_keys(row_to_json(nulls.*)) from {} nulls").format(nulls)
    names = [name or "" for name in space.texts(keys)]
    if not names:
        return []
    places = [sql.Identifier(f"c{place}") for place in range(len(names))]
    types = sql.SQL("select unnest(array[{}]) from {} nulls ({})").format(
        comma(sql.SQL("format_type(pg_typeof({}), null)").format(place) for place in places),
        nulls,
        comma(places),
    )
    return [(name, kind or "") for name, kind in zip(names, space.texts(types), strict=True)]

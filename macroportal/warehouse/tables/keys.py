"""Matching rows by the values of some of their columns."""

from collections.abc import Iterable, Mapping, Sequence

from psycopg import sql

from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import RowSet, comma, common_columns
from macroportal.warehouse.tables.workspace import Workspace


def same(left: sql.Composable, right: sql.Composable, *, null_matches: bool) -> sql.Composed:
    """Equality of two values of one type."""
    # Arrays take NULL to equal NULL and can be hashed, which IS NOT DISTINCT FROM cannot.
    return sql.SQL("array[{}] = array[{}]" if null_matches else "{} = {}").format(left, right)


def shared_type(space: Workspace, name: str, sources: Sequence[tuple[RowSet, Column]]) -> Column:
    """A column of this name whose type holds the values of all these columns."""
    renamed = [
        RowSet(
            sql.SQL("(select {} as {} from {}) row_set").format(
                column.identifier, sql.Identifier(name), row_set.relation
            ),
            (Column(name, column.type, column.base_type),),
        )
        for row_set, column in sources
    ]
    return common_columns(space, renamed)[0]


def first_repeated(row_set: RowSet, keys: Sequence[str]) -> sql.Composed:
    """The query for a key that several rows share."""
    listed = comma(comparable(row_set.column(key)).identifier for key in keys)
    query = sql.SQL("select {0} from {1} group by {0} having count(*) > 1 order by {0} limit 1")
    return query.format(listed, row_set.relation)


def spelled_out(row: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {'NULL' if v is None else v}" for name, v in row.items())[:300]


def spelled_out_in_sql(row: Mapping[str, sql.Composable]) -> sql.Composed:
    """What `spelled_out` gives for the first of these cells."""
    pair = sql.SQL("{} || coalesce({}::text, 'NULL')")
    pairs = [pair.format(f"{name} = ", cell) for name, cell in row.items()][:12]
    return sql.SQL("left(concat_ws(', ', {}), 300)").format(comma(pairs or [sql.NULL]))


def row_spelled_out(columns: Iterable[Column], *alias: str) -> sql.Composed:
    return spelled_out_in_sql({c.name: sql.Identifier(*alias, c.name) for c in columns})

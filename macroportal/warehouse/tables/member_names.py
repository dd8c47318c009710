"""The names in a table that a dimension is loaded from."""

import json
from collections.abc import Sequence

from psycopg import sql

from macroportal.warehouse.dimensions import hierarchies
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace


def read_names(space: Workspace, table: RowSet, columns: Sequence[str]) -> list[hierarchies.Row]:
    """The distinct rows of these columns as text, with None for a blank."""
    cells = comma(
        sql.SQL("case when {} then {}::text end").format(is_filled(cell), cell)
        for cell in (table.column(name).identifier for name in columns)
    )
    query = sql.SQL('select distinct to_json(array[{}])::text collate "C" from {} limit {}')
    rows = space.texts(query.format(cells, table.relation, hierarchies.MAX_MEMBERS + 1))
    if len(rows) > hierarchies.MAX_MEMBERS:
        raise hierarchies.too_many_members()
    return [json.loads(row) for row in sorted(filter(None, rows))]

"""Reading a table for a page. A view or a cast may run a user's function, so the rows are read with
the rights of a workflow's SQL and no more."""

import json
from collections.abc import Iterable
from typing import Any

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace


def fetch(
    session: Session, cells: Iterable[sql.Composable], source: sql.Composable, *settings: str
) -> list[list[Any]]:
    """The rows of `select cells from source`, as JSON gives their values."""
    query = sql.SQL("select to_json(row({}))::text from {}").format(comma(cells), source)
    first = sql.SQL("; ".join(f"set local {setting}" for setting in settings))
    found = Workspace.of_project(session).texts(query, first)
    return [list(row.values()) for row in json.loads(f"[{','.join(map(str, found))}]")]

"""What a table remembers of its last file, for the next upload over it."""

from contextlib import suppress
from typing import NamedTuple

from psycopg import sql
from pydantic import ValidationError

from macroportal.files.limits import MAX_COLUMNS
from macroportal.files.remembered import ColumnType, OnChange, Remembered
from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.workspace import Workspace

_LOOKED_AT_ROWS = 10_000
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("smallint", "integer", "bigint"), "bigint"),
    **dict.fromkeys(("numeric", "real", "double precision"), "numeric"),
    **dict.fromkeys(("text", "character varying"), "text"),
    "boolean": "boolean",
    "date": "date",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
}


class EarlierFile(NamedTuple):
    remembered: Remembered | None = None
    on_change: OnChange = OnChange.FAIL


def earlier_file(project: Project, name: str, *, fresh: bool, accept_changes: bool) -> EarlierFile:
    """An import leaves what it remembers as the table's comment, which goes with the table."""
    with sessions.reading(project.database) as session:
        if fresh or not (columns := catalog.columns(session, PROJECT_SCHEMA, name)):
            return EarlierFile()
        table = sql.Identifier(PROJECT_SCHEMA, name).as_string()
        query = sql.SQL("select obj_description(to_regclass({}), 'pg_class')").format(table)
        comment = session.scalar(query)
        with suppress(ValidationError):
            on_change = OnChange.WARN if accept_changes else OnChange.FAIL_IF_SIMILAR
            return EarlierFile(Remembered.model_validate_json(comment or ""), on_change)
        # Nobody has confirmed a file for this table, so its columns guide the import, no more.
        return EarlierFile(_from_columns(session, name, columns), OnChange.WARN)


def _from_columns(session: Session, name: str, columns: list[Column]) -> Remembered | None:
    is_view = any(table.is_view and table.name == name for table in catalog.list_tables(session))
    if is_view or len(columns) > MAX_COLUMNS:
        return None
    space = Workspace.of_project(session)
    counts = sql.SQL(", ").join(sql.SQL("count({0}) as {0}").format(c.identifier) for c in columns)
    query = sql.SQL("select {} from (table {} limit {}) t")
    [filled] = space.rows(query.format(counts, space.table(name), _LOOKED_AT_ROWS))
    types = {column.name: _TYPES.get(column.base_type, "any") for column in columns}
    # An empty column may be text only because nothing showed its type.
    blank = [name for name, kind in types.items() if kind == "text" and not filled[name]]
    return Remembered(columns=types | dict.fromkeys(blank, "any"))

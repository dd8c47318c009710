"""Rows of built-in types, carried from one transaction to another in a file."""

from typing import BinaryIO

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import SPARE_SCHEMA, spare_name
from macroportal.warehouse.tables.built_in import BuiltInColumn
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.row_sets import comma

CHUNK_BYTES = 1024**2


def copy_out(session: Session, query: sql.Composable, file: BinaryIO) -> None:
    with session.execute(STORED_ORDER).copy(sql.SQL("copy ({}) to stdout").format(query)) as copy:
        file.writelines(copy)


def copy_in(
    session: Session, columns: list[BuiltInColumn], file: BinaryIO
) -> tuple[sql.Identifier, int]:
    """Returns a new spare table, which holds the rows in their order, and their number."""
    table = sql.Identifier(SPARE_SCHEMA, spare_name())
    declared = comma(sql.Identifier(c.name) + sql.SQL(f" {c.built_in_type}") for c in columns)
    cursor = session.execute(sql.SQL("create unlogged table {} ({})").format(table, declared))
    file.seek(0)
    with cursor.copy(sql.SQL("copy {} from stdin").format(table)) as copy:
        while chunk := file.read(CHUNK_BYTES):
            copy.write(chunk)
    return table, cursor.rowcount

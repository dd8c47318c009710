"""The rows to export, their order, and their columns grouped by how they are written."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import psycopg
from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.tables.plain_copies import STORED_ORDER

Family: TypeAlias = Literal[
    "integer", "decimal", "float", "boolean", "date", "timestamp", "timestamptz", "time", "text"
]

_FAMILIES: dict[str, Family] = {
    "int2": "integer",
    "int4": "integer",
    "int8": "integer",
    "numeric": "decimal",
    "money": "decimal",
    "float4": "float",
    "float8": "float",
    "bool": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
    "time": "time",
}
# By exact oid, since psycopg's registry also answers for a type's array.
_BY_OID = {psycopg.postgres.types[name].oid: family for name, family in _FAMILIES.items()}


@dataclass(frozen=True)
class ExportColumn:
    name: str
    family: Family

    @property
    def value(self) -> sql.Composed:
        """The value, in a type whose output suits a file."""
        casts = {"decimal": "::numeric", "boolean": "::text", "text": "::text"}
        return sql.Identifier("t", self.name) + sql.SQL(casts.get(self.family, ""))


@dataclass(frozen=True)
class Written:
    rows: int
    warnings: tuple[Message, ...] = ()


@dataclass(frozen=True)
class Rows:
    """The rows of a table that meet a condition. Both it and `order` call the table `t`."""

    table: sql.Identifier
    condition: sql.Composable | None = None
    # What follows ORDER BY. Without it, rows come as the table stores them.
    order: sql.Composable | None = None

    def select(self, *cells: sql.Composable) -> sql.Composed:
        query = sql.SQL("SELECT {} FROM {} t").format(sql.SQL(", ").join(cells), self.table)
        return query + sql.SQL(" WHERE {}").format(self.condition) if self.condition else query

    def in_order(self, *cells: sql.Composable) -> sql.Composed:
        query = self.select(*cells)
        return query + sql.SQL(" ORDER BY {}").format(self.order) if self.order else query

    def prepare(self, cursor: psycopg.Cursor[Any]) -> list[ExportColumn]:
        """List the columns, and set the open transaction up to read them."""
        cursor.execute(f"SET LOCAL DateStyle = ISO; {STORED_ORDER}", prepare=False)
        cursor.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(self.table), prepare=False)
        if not cursor.description:
            raise Problem("The table has no columns, so there is nothing to export.")
        return [ExportColumn(c.name, _BY_OID.get(c.type_code, "text")) for c in cursor.description]

"""The columns of a table to export, with their types grouped by how they are written."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import psycopg
from psycopg import sql

from macroportal.messages import Problem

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
        return sql.Identifier(self.name) + sql.SQL(casts.get(self.family, ""))


def prepare_export(cursor: psycopg.Cursor[Any], table: sql.Identifier) -> list[ExportColumn]:
    """List the table's columns, and make sure that dates are written in ISO form."""
    if not (cursor.connection.info.parameter_status("DateStyle") or "").startswith("ISO"):
        cursor.execute("SET DateStyle = ISO", prepare=False)
    cursor.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(table), prepare=False)
    if not cursor.description:
        raise Problem("The table has no columns, so there is nothing to export.")
    return [ExportColumn(c.name, _BY_OID.get(c.type_code, "text")) for c in cursor.description]

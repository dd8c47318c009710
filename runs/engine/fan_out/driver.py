"""The driver table of a fan-out or a loop."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.placeholders import Variables, fill
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import IN_ORDER
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.inputs import select
from workflows.definition.bindings import DriverTable
from workflows.definition.calling import MAX_DRIVER_ROWS


@dataclass(frozen=True)
class Driver:
    columns: list[Column]
    rows: list[list[str | None]]

    def variables(self, index: int) -> dict[str, Value]:
        cells = zip(self.columns, self.rows[index], strict=True)
        return {column.name: Value(column.base_type, text) for column, text in cells}

    @cached_property
    def keys(self) -> list[str]:
        """What tells each row from the others, wherever it stands in the driver."""
        shape = repr([(column.name, column.base_type) for column in self.columns])
        seen, found = Counter[str](), []
        for row in self.rows:
            seen[text := repr(row)] += 1
            found.append(digest(f"{shape} {text} {seen[text]}", 24))
        return found

    def to_json(self) -> dict[str, Any]:
        return {"columns": [astuple(column) for column in self.columns], "rows": self.rows}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Driver":
        return cls([Column(*column) for column in data["columns"]], data["rows"])


def read_driver(space: Workspace, table: DriverTable, scope: Variables) -> Driver:
    """Needs an open transaction."""
    name = fill(table.table, scope)
    query, columns = select(RowSet.of_table(space, name), table, scope, space, {})
    cells = comma(sql.SQL("{}::text").format(column.identifier) for column in columns)
    as_json = sql.SQL("select to_json(array[{}]::text[])::text from ({} limit {}) driver")
    rows = space.texts(as_json.format(cells, query, MAX_DRIVER_ROWS + 1), IN_ORDER)
    if len(rows) > MAX_DRIVER_ROWS:
        raise Problem(
            "The driver “%(name)s” selects more than 100,000 rows, which is the limit. Nothing "
            "was run. Narrow it with a filter.",
            name=name,
        )
    return Driver(list(columns), [json.loads(row or "") for row in rows])

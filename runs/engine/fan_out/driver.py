"""The driver table of a fan-out or a loop."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.ledger.row_order import is_as_added
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.placeholders import Variables, fill
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import IN_ORDER
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.inputs import select
from workflows.definition.bindings import DriverTable, LoopTable
from workflows.definition.calling import MAX_DRIVER_ROWS
from workflows.definition.sorting import selected

# An index that serves the filter would give the rows in its own order.
_NO_INDEX = sql.SQL("; set local enable_indexscan = off")


@dataclass(frozen=True)
class Driver:
    columns: list[Column]
    rows: list[list[str | None]]
    # False for a loop with no sort, whose table has lost the order in which it was made.
    is_in_order: bool = True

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
        columns = [(column.name, column.type, column.base_type) for column in self.columns]
        return {"columns": columns, "rows": self.rows, "is_in_order": self.is_in_order}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Driver":
        return cls(
            [Column(*column) for column in data["columns"]], data["rows"], data["is_in_order"]
        )


def read_driver(space: Workspace, table: DriverTable, scope: Variables) -> Driver:
    """Needs an open transaction."""
    name = fill(table.table, scope)
    source, sort = RowSet.of_table(space, name), table.sort if isinstance(table, LoopTable) else []
    query, columns = select(source, table, scope, space, {})
    if sort:
        whole = select(source, table.model_copy(update={"columns": []}), scope, space, {})
        kept = RowSet(sql.SQL("({}) filtered").format(whole.query), whole.columns)
        query = selected(kept, source.picked(table.renamings), sort)
    cells = comma(sql.SQL("{}::text").format(column.identifier) for column in columns)
    as_json = sql.SQL("select to_json(array[{}]::text[])::text from ({} limit {}) driver")
    rows = space.texts(as_json.format(cells, query, MAX_DRIVER_ROWS + 1), IN_ORDER + _NO_INDEX)
    if len(rows) > MAX_DRIVER_ROWS:
        raise Problem(
            "The driver “%(name)s” selects more than 100,000 rows, which is the limit. Nothing "
            "was run. Narrow it with a filter.",
            name=name,
        )
    relies_on_order = isinstance(table, LoopTable) and not sort and len(rows) > 1
    is_in_order = not relies_on_order or is_as_added(space.session, name)
    return Driver(list(columns), json.loads(f"[{','.join(map(str, rows))}]"), is_in_order)

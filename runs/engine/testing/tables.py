"""A test's rows on their way into the database, and a table's rows on their way out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.dimensions.members import StandIn
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.cell_types import CellType
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.testing.outcomes import Row
from workflows.definition.macro_tests import (
    MAX_CHARACTERS,
    MAX_ROWS,
    MacroTest,
    PortData,
    declared_types,
)
from workflows.definition.ports import Port

# More than a test can expect, so that the rows that are too many can be shown.
MOST_READ = 2 * MAX_ROWS


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column] = ()
    count: int = 0
    # None where they are too many or too long to read.
    rows: Sequence[Row] | None = ()


def read(space: Workspace, source: RowSet) -> Table:
    texts = comma(sql.SQL("{}::text").format(column.identifier) for column in source.columns)
    cells = sql.SQL("array[{}]::text[]").format(texts)
    [size] = space.rows(
        sql.SQL(
            "select count(*), coalesce(sum(length(array_to_string({}, ''))), 0) as length from {}"
        ).format(cells, source.relation)
    )
    if size["count"] > MOST_READ or size["length"] > 2 * MAX_CHARACTERS:
        return Table(source.columns, size["count"], None)
    rows = space.texts(sql.SQL("select to_json({})::text from {}").format(cells, source.relation))
    return Table(source.columns, size["count"], [json.loads(row or "") for row in rows])


def create_input(space: Scratch, port: Port, data: PortData) -> None:
    """A table of the port's name. With no rows, it has at least the port's declared columns."""
    types = data.types_for(port)
    if not data.rows:
        types = declared_types(port) | types
    selected = []
    for name, declared in types.items():
        cells = data.cells(name)
        kind = declared or _evident_type(name, cells)
        array = sql.Literal([kind.standard(cell.text) for cell in cells])
        selected.append(
            sql.SQL("unnest({}::text[])::{} as {}").format(
                array, sql.SQL(kind.sql_type), sql.Identifier(name)
            )
        )
    if selected:
        space.replace_table(port.name, sql.SQL("select {}").format(comma(selected)))
    else:
        count = len(data.rows or ())
        space.replace_table(port.name, sql.SQL("select from generate_series(1, {})").format(count))


def _evident_type(name: str, cells: list[Value]) -> CellType:
    found = {
        CellType.STRING if cell.type == UNTYPED else CellType(cell.as_cell.type_name or "")
        for cell in cells
        if cell.text is not None
    }
    if found == {CellType.INTEGER, CellType.DECIMAL}:
        return CellType.DECIMAL
    if len(found) > 1:
        raise Problem(
            "The column “%(name)s” holds values of several types. Choose its type.", name=name
        )
    return found.pop() if found else CellType.STRING


def create_members(space: Scratch, test: MacroTest) -> StandIn:
    """Only the login role can read it, and no port can have its name."""
    table = StandIn(space.schema, "test members")
    table.dimensions = set(test.dimensions)
    rows = [
        [name, one.member, one.parent, one.depth, one.is_leaf, one.path]
        for name in test.dimensions
        for one in test.members(name)
    ]
    keys = ("dimension", "member", "parent", "depth", "is_leaf", "path")
    as_json = json.dumps([dict(zip(keys, row, strict=True)) for row in rows])
    space.session.execute(
        sql.SQL("create table {} as select * from json_populate_recordset(null::{}, {})").format(
            table, space.caller.members, as_json
        )
    )
    return table

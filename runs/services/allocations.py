"""The way back from an allocated amount to its source row, its driver and its share.

A row of the result holds all three. What it cannot say is which of its columns came from which
table, and whether those tables have changed. The run that made it tells that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from psycopg import sql

from macroportal.projects.models import Project
from macroportal.warehouse.browsing.cells import Cell, as_text, read_cell
from macroportal.warehouse.browsing.fetching import fetch
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import origins, versions
from macroportal.warehouse.ledger.origins import Origin
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.sql.placeholders import could_be
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.publishing import Mode
from runs.models import Run
from workflows.definition.calling import Calling, Loop, MacroCall
from workflows.definition.document import Document
from workflows.definition.library import Library, reference
from workflows.definition.step import Step
from workflows.steps.allocate import Allocate

PARTS_SHOWN = 200


@dataclass(frozen=True)
class Allocation:
    """The step that made a table, at whatever depth of macros."""

    step: Allocate
    # What the outermost step calls the two tables. None for one that a macro made or reshaped.
    source: str | None
    drivers: str | None


@dataclass(frozen=True)
class Made:
    table: Table
    version: int
    origin: Origin
    run: Run
    allocation: Allocation


@dataclass(frozen=True)
class Input:
    """The source table or the driver table."""

    name: str
    # Today's. There are none if it has been deleted.
    columns: list[str]
    has_changed: bool


@dataclass(frozen=True)
class Parts:
    """All the rows that one source row, and any that are identical to it, were split into."""

    rows: list[list[Cell]]
    count: int
    share: Decimal
    allocated: Decimal | None


@dataclass(frozen=True)
class Trace:
    source: Input | None
    drivers: Input | None
    # By their names in those tables. Where neither table is known, all count as the source's.
    source_row: dict[str, Cell]
    driver_row: dict[str, Cell]
    # The columns that tell the parts apart, then the share and the part.
    part_columns: list[Column]
    parts: Parts | None


def made_by_allocation(project: Project, session: Session, table: Table) -> Made | None:
    """If an Allocate step wrote the whole table, and nothing has changed it since."""
    item = Item.table(table.name)
    origin = origins.of_items(session, [item]).get(item)
    run = origin and project.runs.filter(id=origin.run).first()
    if not origin or not run or not (step := _step_at(origin.step, run.document, run.library)):
        return None
    found = _allocation(step, table.name, run.library)
    names = {column.name for column in table.columns}
    if not found or not {found.step.share_to, found.step.allocated_to} <= names:
        return None
    return Made(table, versions.current(session, [item])[item].number, origin, run, found)


def _step_at(path: str, document: Document, library: Library) -> Step | None:
    name, _, rest = path.partition("/")
    step = document.steps_by_name.get(name)
    if not rest or not isinstance(step, Calling) or isinstance(step, MacroCall):
        return step
    callee = library(reference(step))
    # A turn's number follows the name of its loop.
    rest = rest.partition("/")[2] if isinstance(step, Loop) else rest
    return _step_at(rest, callee.document, library) if callee else None


def _allocation(step: Step, table: str, library: Library) -> Allocation | None:
    if isinstance(step, Allocate):
        return Allocation(step, step.source, step.drivers) if could_be(step.target, table) else None
    if not isinstance(step, MacroCall) or not (callee := library(reference(step))):
        return None
    outputs = [(p, b) for p, b in step.outputs.items() if b.table and could_be(b.table, table)]
    if len(outputs) != 1 or outputs[0][1].mode is not Mode.REPLACE:
        return None
    port, steps = outputs[0][0], [one for one in callee.document.ordered_steps if not one.disabled]
    writers = [one for one in steps if port in one.writes]
    inner = _allocation(writers[0], port, library) if len(writers) == 1 else None

    def outside(name: str | None) -> str | None:
        binding = step.inputs.get(name or "")
        if not binding or any(name in one.writes for one in steps):
            return None
        return None if any(old != new for old, new in binding.renamings) else binding.table

    return inner and replace(inner, source=outside(inner.source), drivers=outside(inner.drivers))


def trace(session: Session, made: Made, row: Mapping[str, Cell]) -> Trace:
    step, names = made.allocation.step, list(row)
    source = _input(session, made, made.allocation.source)
    drivers = _input(session, made, made.allocation.drivers)
    copied = names[: names.index(step.share_to)]
    merged = [key.left for key in step.keys if key.left == key.right]
    if source and source.columns and (known := {*source.columns} & {*copied}):
        count = 1 + max(map(copied.index, known))
    elif drivers and drivers.columns:
        count = len(copied) - len({*drivers.columns} - {*merged})
    else:
        return Trace(source, drivers, {name: row[name] for name in copied}, {}, [], None)
    own, theirs = copied[:count], copied[count:]
    driver_row: dict[str, Cell] = {name: row[name] for name in merged}
    for name in theirs:
        plain = name.removesuffix(step.suffix)
        driver_row[plain if plain in own else name] = row[name]
    shown = [made.table.column(name) for name in (*theirs, step.share_to, step.allocated_to)]
    # The others are the source's columns, and the tags of a call.
    same = {name: cell for name, cell in row.items() if made.table.column(name) not in shown}
    parts = _parts(session, made.table, same, shown)
    return Trace(source, drivers, {name: row[name] for name in own}, driver_row, shown, parts)


def _input(session: Session, made: Made, written: str | None) -> Input | None:
    """The table that the step read under a name that may hold variables."""
    own = Item.table(made.table.name)
    read = [item for item in map(Item, made.origin.read) if item.kind == "table"]
    fitting = [item for item in read if written and could_be(written, item.name)]
    if not fitting and written and could_be(written, own.name):
        return Input(own.name, [], has_changed=True)
    if len(fitting) != 1:
        return None
    [item] = fitting
    now = versions.current(session, [item, own])
    # The origin has the contents at the end of the run, and so misses the run's own later writes.
    is_rewritten = now[item].lineage == now[own].lineage and now[item].number > now[own].number
    has_changed = is_rewritten or made.origin.sources.get(item) != now[item].content
    columns = catalog.columns(session, PROJECT_SCHEMA, item.name) or []
    return Input(item.name, [column.name for column in columns], has_changed)


def _parts(
    session: Session, table: Table, same: Mapping[str, Cell], shown: Sequence[Column]
) -> Parts:
    tests = (_holds(table.column(name), cell) for name, cell in same.items())
    rows = sql.SQL("{} where {} limit {}").format(
        table.whole, sql.SQL(" and ").join(tests), PARTS_SHOWN
    )
    sums = (sql.SQL("(sum({}) over ())::text").format(column.identifier) for column in shown[-2:])
    found = fetch(session, [*map(as_text, shown), sql.SQL("count(*) over ()"), *sums], rows)
    *_, count, share, allocated = found[0]
    types = [column.base_type for column in shown]
    cells = [list(map(read_cell, types, texts)) for texts in found]
    return Parts(cells, count, Decimal(share), allocated and Decimal(allocated))


def _holds(column: Column, cell: Cell) -> sql.Composed:
    if cell is None or isinstance(cell, str):
        return sql.SQL("{} is not distinct from {}").format(as_text(column), cell)
    return sql.SQL("{} = {}").format(column.identifier, str(cell))

"""A checksum of the rows that each call is given, so that a change to other rows can spare it."""

from contextlib import suppress

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA, digest
from macroportal.warehouse.staging.packing import SIZE, STRETCH, SUM
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.row_sets import comma
from runs.engine.fan_out.staging.slicing import Slicing
from runs.engine.fan_out.staging.stage import Stage

CALLS_AT_ONCE = 200


def slice_sums(session: Session, stage: Stage, slicings: list[Slicing]) -> dict[int, str]:
    """By driver row. A call whose filter fails has none, and reports that itself."""
    if stage.is_volatile:
        return {}
    found: dict[int, list[str | None]] = {}
    for slicing in slicings:
        for index, one in zip(slicing.calls, _sums(session, stage, slicing), strict=True):
            found.setdefault(index, []).append(one)
    return {index: digest(repr(sums)) for index, sums in found.items() if None not in sums}


def _sums(session: Session, stage: Stage, slicing: Slicing) -> list[str | None]:
    staged, calls = stage.staged(slicing.port, slicing.table), slicing.calls
    varies = slicing.binding.table and slicing.binding.table.variables & slicing.plan.varying
    if varies and not slicing.parts and len(stage.reads[slicing.table]) == 1:
        # A table that a call has to itself, and takes whole, is not worth reading twice.
        return [repr(stage.contents_read([slicing.table]))] * len(calls)
    where = (stage.schema, staged.copy.name) if staged else (PROJECT_SCHEMA, slicing.table)
    checksum = slicing.checksum(catalog.columns(session, *where) or [])
    reader = stage.reader(session)
    start = _summing(stage, slicing, checksum).as_string()
    # The parts that all calls share were applied in making the copy, unless that failed.
    is_narrowed = staged and staged.source_rows is not None and not staged.exact
    parts = slicing.own if is_narrowed else slicing.parts

    def of(batch: list[int]) -> list[str | None]:
        with suppress(Problem), session.transaction():
            tests = (slicing.test(parts, reader, index) for index in batch)
            return [*checksum.take(reader, [f"{start} where {test}" for test in tests])]
        half = len(batch) // 2
        return of(batch[:half]) + of(batch[half:]) if half else [None]

    if not slicing.splits:
        return of(calls[:1]) * len(calls)
    starts = range(0, len(calls), CALLS_AT_ONCE)
    return [one for first in starts for one in of(calls[first : first + CALLS_AT_ONCE])]


def _summing(stage: Stage, slicing: Slicing, checksum: Checksum) -> sql.Composed:
    """The query for `Checksum.take`, up to its WHERE."""
    staged, table = stage.staged(slicing.port, slicing.table), slicing.table
    if staged is None:
        return checksum.query(sql.Identifier(PROJECT_SCHEMA, table))
    copy = staged.copy
    if copy.packs is None:
        return checksum.query(stage.relation(copy.name, table))
    order = comma([*map(sql.Identifier, copy.keys), STRETCH])
    query = sql.SQL("select string_agg({} || ' ' || {}, ' ' order by {}) from {}")
    return query.format(SIZE, SUM, order, stage.relation(copy.packs, table))

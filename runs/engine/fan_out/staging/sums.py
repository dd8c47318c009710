"""A checksum of the rows that each call is given, so that a change to other rows can spare it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.staging.packing import SIZE, STRETCH, SUM
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.fan_out.plan import Plan
from runs.engine.fan_out.staging.live_reads import LiveReads
from runs.engine.fan_out.staging.slicing import Slicing, all_of, slicings
from runs.engine.fan_out.staging.stage import Stage

CALLS_AT_ONCE = 200


class SliceSums:
    """For one session. `reader` is the stage's."""

    def __init__(self, reader: Workspace, stage: Stage, plan: Plan) -> None:
        self._reader, self._stage, self._plan = reader, stage, plan
        self._inputs: dict[tuple[str, str], InputSums] = {}

    def of(self, rows: list[int]) -> dict[int, str]:
        """By driver row. A call whose filter fails has none, and reports that itself."""
        if self._stage.is_volatile or not rows:
            return {}
        found: dict[int, list[str | None]] = {}
        for slicing in slicings(self._plan, rows):
            new = InputSums(self._reader, self._stage, slicing)
            sums = self._inputs.setdefault((slicing.port, slicing.table), new).of(slicing.calls)
            for index, one in zip(slicing.calls, sums, strict=True):
                found.setdefault(index, []).append(one)
        return {index: digest(repr(sums)) for index, sums in found.items() if None not in sums}

    def with_reads(self, rows: list[int]) -> tuple[dict[int, str], dict[int, dict[Item, int]]]:
        """Outside any transaction. Also gives what each call's inputs read besides the stage."""
        if not self._stage.may_read_more:
            return self.of(rows), {}
        session, sums, reads = self._reader.session, dict[int, str](), {}
        live_reads = LiveReads(session, self._stage)
        for index in rows:
            with session.transaction():
                session.defer("set transaction isolation level repeatable read")
                sums |= self.of([index])
                live = live_reads.of_transaction()
                seen = versions.current(session, live.tables)
            reads[index] = {
                item: version.content for item, version in seen.items()
            } | live.functions
            if live.is_volatile:
                sums.pop(index, None)
        return sums, reads


class InputSums:
    """Of what one port takes from one table."""

    def __init__(self, reader: Workspace, stage: Stage, slicing: Slicing) -> None:
        self._reader, self._stage, self._slicing = reader, stage, slicing
        self._staged = stage.staged(slicing.port, slicing.table)

    def of(self, calls: Sequence[int]) -> list[str | None]:
        stage, slicing, name = self._stage, self._slicing, self._slicing.binding.table
        varies = name and name.variables & slicing.plan.varying
        is_alone = len(stage.reads[slicing.table]) == 1 and not stage.may_read_more
        if varies and is_alone and not slicing.parts:
            # A table that a call has to itself, and takes whole, is not worth reading twice.
            return [repr(stage.contents_read([slicing.table]))] * len(calls)
        if self._staged and self._staged.checksum:
            return [self._staged.checksum] * len(calls)
        starts = range(0, len(calls), CALLS_AT_ONCE)
        return [one for first in starts for one in self._take(calls[first : first + CALLS_AT_ONCE])]

    def _take(self, calls: Sequence[int]) -> list[str | None]:
        slicing, staged = self._slicing, self._staged
        # The parts that all calls share were applied in making the copy, unless that failed.
        is_narrowed = staged and staged.source_rows is not None and not staged.exact
        parts = slicing.own if is_narrowed else slicing.parts
        with suppress(Problem), self._reader.session.transaction():
            tests = (all_of(parts, self._reader, slicing.plan.call(index)) for index in calls)
            return [*self._checksum.take(self._reader, [f"{self._query} where {t}" for t in tests])]
        half = len(calls) // 2
        return self._take(calls[:half]) + self._take(calls[half:]) if half else [None]

    @cached_property
    def _checksum(self) -> Checksum:
        staged, slicing = self._staged, self._slicing
        return slicing.checksum(staged.columns if staged else self._reader.columns(slicing.table))

    @cached_property
    def _query(self) -> str:
        """The one for `Checksum.take`, up to its WHERE."""
        stage, table = self._stage, self._slicing.table
        if self._staged is None:
            return self._checksum.query(self._reader.table(table)).as_string()
        copy = self._staged.copy
        if copy.packs is None:
            return self._checksum.query(stage.relation(copy.name, table)).as_string()
        # As a call is given them.
        order = comma([STRETCH, *map(sql.Identifier, copy.keys)])
        query = sql.SQL("select string_agg({} || ' ' || {}, ' ' order by {}) from {}")
        return query.format(SIZE, SUM, order, stage.relation(copy.packs, table)).as_string()

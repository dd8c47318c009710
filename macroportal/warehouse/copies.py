"""Two ways to copy a source so that many calls can each take their slice of it quickly.

A *plain* copy is a table, with an index if that pays. A *packed* copy has one row for each value
of the columns that the calls differ in, with the other columns as arrays, under a view that
unpacks them. It takes one pass and no sort, and a slice then lies in one place on disk.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.catalog import Column
from macroportal.warehouse.column_types import NUMBERS, TEXTS
from macroportal.warehouse.names import spare_name
from macroportal.warehouse.pieces import comma
from macroportal.warehouse.values import INTEGER_TYPES
from macroportal.warehouse.workspace import Workspace

SIZE = sql.Identifier("macroportal rows")
# Below this, reading the whole copy for each call is as quick as anything else.
SMALL_ROWS = 500
# Packing holds one stretch of the source in memory at a time: 32 MB of it.
STRETCH_PAGES = 4096
LEAST_ROWS_PER_PACK = 8
SAMPLE_ROWS = 30_000

_TIMES = ("date", "timestamp without time zone", "timestamp with time zone")
# Types whose equal values are the same value, unlike 1.0 and 1.00: grouping by them loses nothing.
_KEY_TYPES = (*INTEGER_TYPES, *_TIMES, "text", "character varying", "boolean", "uuid")
_PACKABLE_TYPES = (*_KEY_TYPES, *NUMBERS, *TEXTS, "time without time zone", "interval", "jsonb")


@dataclass(frozen=True)
class Copy:
    # In the stage's schema: what the calls read.
    name: str
    # For a packed copy, the table under it, with the key columns and SIZE.
    packs: str | None
    rows: int


@dataclass(frozen=True)
class Copier:
    space: Workspace
    schema: str
    table: str
    columns: Sequence[Column]
    # The rows to keep.
    where: sql.Composable

    def plain(self, index: Sequence[str] = (), name: str | None = None) -> Copy:
        name = name or spare_name()
        copy = sql.Identifier(self.schema, name)
        rows = self.space.run(
            sql.SQL("create unlogged table {} as select {} {}").format(
                copy, comma(column.identifier for column in self.columns), self._source()
            )
        )
        self._prepare(copy, rows, index)
        return Copy(name, None, rows)

    def can_pack(self, keys: Sequence[str], calls: int) -> bool:
        """Whether packing is exact for these types, values are small and slices are large."""
        if not keys or any(
            column.base_type not in (_KEY_TYPES if column.name in keys else _PACKABLE_TYPES)
            for column in self.columns
        ):
            return False
        query = sql.SQL(
            """select relkind = 'r' and not relhassubclass
                and coalesce(pg_relation_size(reltoastrelid), 0) <= pg_relation_size(c.oid)
                and not exists (
                select from pg_attribute join pg_collation on pg_collation.oid = attcollation
                where attrelid = c.oid and not collisdeterministic)
            from pg_class c where oid = {}::regclass"""
        ).format(self.space.table(self.table).as_string())
        if not self.space.session.scalar(query):
            return False
        [found] = self.space.rows(
            sql.SQL(
                """select coalesce(sum(n), 0)::int as rows, count(*) as groups from (
                    select count(*) as n from (select {0} from {1} limit {2}) sample group by {0}
                ) grouped"""
            ).format(comma(map(sql.Identifier, keys)), self.space.table(self.table), SAMPLE_ROWS)
        )
        few = max(found["rows"] / LEAST_ROWS_PER_PACK, calls)
        return bool(found["rows"] >= SMALL_ROWS and found["groups"] <= few)

    def packed(self, keys: Sequence[str], index: Sequence[str]) -> Copy:
        name, packs_name = spare_name(), spare_name()
        packs = sql.Identifier(self.schema, packs_name)
        arrays = [column.identifier for column in self.columns if column.name not in keys]
        cells = [sql.SQL("array_agg({0}) as {0}").format(array) for array in arrays]
        grouped = comma(map(sql.Identifier, keys))

        def packing(*stretch: sql.Composable) -> sql.Composed:
            return sql.SQL("select {} {} group by {}").format(
                comma([grouped, sql.SQL("count(*)::int as {}").format(SIZE), *cells]),
                self._source(*stretch),
                grouped,
            )

        self.space.run(
            sql.SQL("create unlogged table {} as {} with no data").format(packs, packing())
        )
        if arrays:
            uncompressed = (sql.SQL("alter {} set storage external").format(a) for a in arrays)
            self.space.run(sql.SQL("alter table {} {}").format(packs, comma(uncompressed)))
        count = sum(
            self.space.run(
                sql.SQL(
                    "set local work_mem = '128MB'; set local enable_sort = off; "
                    "set local max_parallel_workers_per_gather = 0; insert into {} {}"
                ).format(packs, packing(stretch))
            )
            for stretch in self._stretches()
        )
        rows = int(
            self.space.session.scalar(sql.SQL("select sum({}) from {}").format(SIZE, packs)) or 0
        )
        self._prepare(packs, count, index, grouped)
        self._unpack(
            sql.Identifier(self.schema, name), packs, keys, math.ceil((rows + 1) / (count + 1))
        )
        return Copy(name, packs_name, rows)

    def _source(self, *more: sql.Composable) -> sql.Composed:
        conditions = sql.SQL(" and ").join([*more, self.where])
        return sql.SQL("from {} where {}").format(self.space.table(self.table), conditions)

    def _stretches(self) -> list[sql.Composable]:
        size = sql.SQL("select pg_relation_size({}) / current_setting('block_size')::int")
        pages = self.space.session.scalar(size.format(self.space.table(self.table).as_string()))
        return [
            sql.SQL("ctid >= {} and ctid < {}").format(f"({page},0)", f"({page + STRETCH_PAGES},0)")
            for page in range(0, pages, STRETCH_PAGES)
        ]

    def _unpack(
        self, view: sql.Identifier, packs: sql.Identifier, keys: Sequence[str], size: int
    ) -> None:
        cells = [
            column.identifier
            if column.name in keys
            else sql.SQL("unnest({0}) as {0}").format(column.identifier)
            for column in self.columns
        ]
        if len(keys) == len(self.columns):
            cells.append(sql.SQL("generate_series(1, {0}) as {0}").format(SIZE))
        typed = (
            sql.SQL("{0}::{1} as {0}").format(column.identifier, sql.SQL(column.type))
            for column in self.columns
        )
        # The planner takes any array for ten rows, and would join large slices by nested loops.
        # It believes this function's ROWS instead, which adds no row to the result.
        self.space.run(
            sql.SQL(
                """create function {view}() returns setof int rows {size}
                    language plpgsql stable parallel safe as 'begin end';
                create view {view} as select {typed}
                from (select {cells}, {view}() as "macroportal estimate" from {packs}) unpacked"""
            ).format(view=view, size=size, typed=comma(typed), cells=comma(cells), packs=packs)
        )

    def _prepare(
        self,
        copy: sql.Identifier,
        rows: int,
        index: Sequence[str],
        only: sql.Composable | None = None,
    ) -> None:
        if index and rows >= SMALL_ROWS:
            statement = sql.SQL("set local maintenance_work_mem = '256MB'; create index on {} ({})")
            # Some types, and very long values, cannot be indexed. Calls then read the whole copy.
            with suppress(Problem), self.space.session.transaction():
                self.space.run(statement.format(copy, comma(map(sql.Identifier, index))))
        self.space.analyze(sql.SQL("{} ({})").format(copy, only) if only else copy, rows, least=0)

"""A *packed* copy has rows for each value of the *keys*, the columns that the calls differ in.

The other columns are arrays there, under a view that unpacks them. It takes one pass and no sort,
and a slice then lies in few places on disk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from psycopg import sql

from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.sql.values import INTEGER_TYPES
from macroportal.warehouse.staging.copies import SMALL_ROWS, Copier, Copy
from macroportal.warehouse.staging.parallel_readers import ParallelReaders
from macroportal.warehouse.tables.column_types import DATES, NUMBERS, TEXTS
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace

# The column that says how many of the source's rows a pack holds.
SIZE = sql.Identifier("macroportal rows")
# The column with the checksum of those rows.
SUM = sql.Identifier("macroportal sum")
# The view's column that says which pack a row is from.
PACK = sql.Identifier("macroportal pack")
# A session holds one stretch of the source in memory at a time: 8 MB of it.
STRETCH_PAGES = 1024
LEAST_ROWS_PER_PACK = 8
SAMPLE_ROWS = 30_000

STRETCH = sql.Identifier("macroportal stretch")
# Types whose equal values are the same value, unlike 1.0 and 1.00: grouping by them loses nothing.
_KEY_TYPES = (*INTEGER_TYPES, *DATES, "text", "character varying", "boolean", "uuid")
_PACKABLE_TYPES = (*_KEY_TYPES, *NUMBERS, *TEXTS, "time without time zone", "interval", "jsonb")
_BY_HASHING = sql.SQL(
    "set local work_mem = '128MB'; set local enable_sort = off; "
    "set local max_parallel_workers_per_gather = 0"
)


@dataclass(frozen=True)
class Packer:
    copier: Copier
    keys: Sequence[str]

    def suits(self, calls: int) -> bool:
        """Whether packing is exact for these types, values are small and slices are large."""
        space, source = self.copier.space, self.copier.source
        if not self.keys or any(
            column.base_type not in (_KEY_TYPES if column.name in self.keys else _PACKABLE_TYPES)
            for column in self.copier.columns
        ):
            return False
        query = sql.SQL(
            """select relkind = 'r' and not relhassubclass
                and coalesce(pg_relation_size(reltoastrelid), 0) <= pg_relation_size(c.oid)
                and not exists (
                select from pg_attribute join pg_collation on pg_collation.oid = attcollation
                where attrelid = c.oid and not collisdeterministic)
            from pg_class c where oid = {}::regclass"""
        ).format(source.as_string())
        if not space.session.scalar(query):
            return False
        [found] = space.rows(
            sql.SQL(
                """select coalesce(sum(n), 0)::int as rows, count(*) as groups from (
                    select count(*) as n from (select {0} from {1} limit {2}) sample group by {0}
                ) grouped"""
            ).format(self._keys, source, SAMPLE_ROWS)
        )
        few = max(found["rows"] / LEAST_ROWS_PER_PACK, calls)
        return bool(found["rows"] >= SMALL_ROWS and found["groups"] <= few)

    @cached_property
    def pages(self) -> int:
        size = sql.SQL("select pg_relation_size({}) / current_setting('block_size')::int")
        return int(self.copier.space.session.scalar(size.format(self.copier.source.as_string())))

    @property
    def is_large(self) -> bool:
        """Whether parallel readers would pack it sooner than one session."""
        return self.pages > 2 * STRETCH_PAGES

    def pack(self, index: Sequence[str], readers: ParallelReaders | None = None) -> Copy:
        space, schema, source = self.copier.space, self.copier.schema, self.copier.source
        name, packs_name = spare_name(), spare_name()
        packs = sql.Identifier(schema, packs_name)
        create = partial(self._create, packs)
        jobs = [partial(self._insert, packs, page) for page in range(0, self.pages, STRETCH_PAGES)]
        if readers:
            readers.share(source, [create])
            counts = readers.share(source, jobs)
        else:
            create(space)
            counts = [job(space) for job in jobs]
        made, rows = map(sum, zip(*counts, strict=True))
        self.copier.index(packs, made, index)
        space.analyze(sql.SQL("{} ({})").format(packs, self._keys), made, least=0)
        self._unpack(sql.Identifier(schema, name), packs, math.ceil((rows + 1) / (made + 1)))
        return Copy(name, packs_name, rows, list(self.keys))

    @property
    def _keys(self) -> sql.Composable:
        return comma(map(sql.Identifier, self.keys))

    @property
    def _arrays(self) -> list[sql.Identifier]:
        return [column.identifier for column in self.copier.columns if column.name not in self.keys]

    def _packing(self, page: int) -> sql.Composed:
        cells = [
            self._keys,
            sql.SQL("{}::bigint as {}, count(*)::int as {}").format(page, STRETCH, SIZE),
            sql.SQL("{} as {}").format(self.copier.checksum.of_part, SUM),
            *(sql.SQL("array_agg({0}) as {0}").format(array) for array in self._arrays),
        ]
        return sql.SQL(
            "select {} from {} where ctid >= {} and ctid < {} and {} group by {}"
        ).format(
            comma(cells),
            self.copier.source,
            f"({page},0)",
            f"({page + STRETCH_PAGES},0)",
            self.copier.where,
            self._keys,
        )

    def _create(self, packs: sql.Identifier, space: Workspace) -> None:
        space.run(
            sql.SQL("create unlogged table {} as {} with no data").format(packs, self._packing(0))
        )
        if self._arrays:
            uncompressed = (
                sql.SQL("alter {} set storage external").format(a) for a in self._arrays
            )
            space.run(sql.SQL("alter table {} {}").format(packs, comma(uncompressed)))

    def _insert(self, packs: sql.Identifier, page: int, space: Workspace) -> tuple[int, int]:
        """Pack the stretch that begins at this page. Returns how many packs and rows it gave."""
        statement = sql.SQL(
            """with made as (insert into {0} {1} returning {2})
            select concat_ws(' ', count(*), coalesce(sum({2}), 0)) from made"""
        ).format(packs, self._packing(page), SIZE)
        [counts] = space.texts(statement, _BY_HASHING)
        made, rows = map(int, str(counts).split())
        return made, rows

    def _unpack(self, view: sql.Identifier, packs: sql.Identifier, size: int) -> None:
        columns = self.copier.columns
        cells = [
            column.identifier
            if column.name in self.keys
            else sql.SQL("unnest({0}) as {0}").format(column.identifier)
            for column in columns
        ]
        if not self._arrays:
            cells.append(sql.SQL("generate_series(1, {0}) as {0}").format(SIZE))
        typed = (
            sql.SQL("{0}::{1} as {0}").format(column.identifier, sql.SQL(column.type))
            for column in columns
        )
        # Parallel readers write packs in no fixed order, and the calls' rows must come in one.
        ordered = sql.SQL("(select *, ctid as {} from {} order by {}, {}) packs").format(
            PACK, packs, STRETCH, self._keys
        )
        # The planner takes any array for ten rows, and would join large slices by nested loops.
        # It believes this function's ROWS instead, which adds no row to the result.
        self.copier.space.run(
            sql.SQL(
                """create function {view}() returns setof int rows {size}
                    language plpgsql stable parallel safe as 'begin end';
                create view {view} as select {typed}
                from (select {cells}, {view}() as "macroportal estimate" from {packs}) unpacked"""
            ).format(
                view=view,
                size=size,
                typed=comma([*typed, PACK]),
                cells=comma([*cells, PACK]),
                packs=ordered,
            )
        )

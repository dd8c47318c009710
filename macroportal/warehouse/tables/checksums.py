"""A checksum of some rows, which shows that a call's slice has not changed.

Each row gives a 64-bit hash. These are added up, or where their order counts they are joined by
PostgreSQL's array hash, a polynomial in 31. Either way the sums of consecutive parts can be put
together, wherever the rows were cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.values import INTEGER_TYPES
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace

_SIZE = 2**64
# The expression nests once for each column.
_MOST_COLUMNS = 100
IN_ORDER = sql.SQL(STORED_ORDER)

# Each takes a cell and the hash so far. PostgreSQL's hashes serve equality: they miss part of a
# bigint, which therefore goes into the seed, and a decimal's sign and scale, so that is hashed as
# text. NULL stands as a value that was drawn at random.
_HASHES = {
    **dict.fromkeys(INTEGER_TYPES, "hashint4extended(0, {1} # coalesce({0}, 6402177318659521843))"),
    "date": "hashint4extended(0, {1} # hash_array_extended(array[{0}], 1))",
}
_AS_TEXT = """hashtextextended(coalesce({0}::text, 'e1b7c04a9d5f3862') collate "C", {1})"""


@dataclass(frozen=True)
class Checksum:
    columns: Sequence[Column] = ()
    in_order: bool = False

    @property
    def of_part(self) -> sql.Composed:
        """The aggregate that gives the sum of one part."""
        row: sql.Composable = sql.SQL("1::bigint")
        if len(self.columns) > _MOST_COLUMNS:
            cells = comma(column.identifier for column in self.columns)
            row = sql.SQL("hashtextextended(row({})::text, 1)").format(cells)
        else:
            for column in self.columns:
                hashed = sql.SQL(_HASHES.get(column.base_type, _AS_TEXT))
                row = hashed.format(column.identifier, row)
        joined = "hash_array_extended(array_agg({}), 0)" if self.in_order else "sum({})"
        return sql.SQL(joined).format(row)

    def query(self, relation: sql.Composable) -> sql.Composed:
        """The one, for `take`, that sums these rows as one part."""
        query = sql.SQL("select concat_ws(' ', count(*), {}) from {}")
        return query.format(self.of_part, relation)

    def of(self, space: Workspace, relation: sql.Composable) -> str:
        """Of all these rows."""
        [found] = self.take(space, [self.query(relation).as_string()])
        return found

    def take(self, space: Workspace, queries: Sequence[str]) -> list[str]:
        """Each query gives one text: each part's row count and sum, with spaces between."""
        shape, distinct = repr([list(self.columns), self.in_order]), list(dict.fromkeys(queries))
        cells = sql.SQL(", ".join(f"({query})" for query in distinct))
        first = [IN_ORDER] if self.in_order else []
        texts = space.texts(sql.SQL("select unnest(array[{}])").format(cells), *first)
        found = {
            q: digest(f"{shape} {self._joined(text)}")
            for q, text in zip(distinct, texts, strict=True)
        }
        return [found[query] for query in queries]

    def _joined(self, parts: str | None) -> tuple[int, int]:
        numbers, count, total = list(map(int, (parts or "").split())), 0, 1
        for rows, part in zip(numbers[::2], numbers[1::2], strict=False):
            before = (total - 1) * pow(31, rows, _SIZE) if self.in_order else total
            count, total = count + rows, (before + part) % _SIZE
        return count, total

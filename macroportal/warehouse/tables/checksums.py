"""A checksum of some rows in their order, which shows that a call's slice has not changed.

Each row gives a 64-bit hash, and PostgreSQL's array hash joins them. That is a polynomial in 31,
so the sums of consecutive parts can be joined wherever the rows were cut.
"""

from collections.abc import Iterable, Sequence

from psycopg import sql

from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace

_SIZE = 2**64
# The expression nests once for each column.
_MOST_COLUMNS = 100
IN_ORDER = sql.SQL(
    "set local max_parallel_workers_per_gather = 0; set local synchronize_seqscans = off"
)

# Each takes a cell and the hash so far. PostgreSQL's hashes serve equality, and so miss a number's
# sign and scale and part of a bigint: those go into the seed.
_SMALL = "coalesce({0}, 0), {1} # case when {0} is null then 1 << 24 else 0 end"
_HASHES = {
    "smallint": f"hashint4extended({_SMALL})",
    "integer": f"hashint4extended({_SMALL})",
    "bigint": "hashint8extended(coalesce({0}, 0), {1} # coalesce({0} >> 32, 1::bigint << 40))",
    "numeric": (
        "hash_numeric_extended(coalesce({0}, 0), {1} # (coalesce(scale({0}) * 2 + ({0} < 0)::int, "
        "-1 - length({0}::text), -1)::bigint << 24))"
    ),
    "date": "hashint4extended(0, {1} # hash_array_extended(array[{0}], 1))",
}
_AS_TEXT = """hashtextextended(coalesce({0}::text, '') collate "C", {1} # ({0} is null)::int)"""


def summed(columns: Sequence[Column]) -> sql.Composed:
    """The aggregate that gives the sum of one part."""
    row: sql.Composable = sql.SQL("1")
    if len(columns) > _MOST_COLUMNS:
        cells = comma(column.identifier for column in columns)
        row = sql.SQL("hashtextextended(row({})::text, 1)").format(cells)
    else:
        for column in columns:
            row = sql.SQL(_HASHES.get(column.base_type, _AS_TEXT)).format(column.identifier, row)
    return sql.SQL("hash_array_extended(array_agg({}::bigint), 0)").format(row)


def one_part(rows: RowSet) -> sql.Composed:
    """The query, for `checksums`, that sums all these rows."""
    return sql.SQL("select concat_ws(' ', count(*), {}) from {}").format(
        summed(rows.columns), rows.relation
    )


def checksums(space: Workspace, columns: Sequence[Column], queries: Sequence[str]) -> list[str]:
    """Each query gives one text: the row count and the sum of each part, with spaces between."""
    shape, distinct = repr(list(columns)), list(dict.fromkeys(queries))
    found: dict[str, str] = {}
    cells = sql.SQL(", ".join(f"({query})" for query in distinct))
    texts = space.texts(sql.SQL("select unnest(array[{}])").format(cells), IN_ORDER)
    for query, text in zip(distinct, texts, strict=True):
        numbers = list(map(int, (text or "").split()))
        parts = zip(numbers[::2], numbers[1::2], strict=False)
        found[query] = digest(f"{shape} {_joined(parts)}")
    return [found[query] for query in queries]


def _joined(parts: Iterable[tuple[int, int]]) -> tuple[int, int]:
    count, total = 0, 1
    for rows, part in parts:
        count, total = count + rows, ((total - 1) * pow(31, rows, _SIZE) + part) % _SIZE
    return count, total

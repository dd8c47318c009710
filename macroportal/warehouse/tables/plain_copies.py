"""A copy of users' rows that the login role can read without running any of their code."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import sql

from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.tables.column_types import DATES, NUMBERS, TEXTS
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace

# Any other type may be a script's own, with a cast to text that runs as whoever reads it.
_BUILT_IN = (*NUMBERS, *TEXTS, *DATES, "boolean", "time without time zone")

# Otherwise several processes share the scan of a large table, or it starts where another stopped.
STORED_ORDER = "set local max_parallel_workers_per_gather = 0; set local synchronize_seqscans = off"
# A plain copy is only ever added to, so a row's address is its rank.
COPY_ORDER = sql.SQL("t.ctid")


@contextmanager
def plain_copy(space: Workspace, row_set: RowSet) -> Iterator[sql.Identifier]:
    """The rows, stored in the order in which they come.

    Needs an open transaction: after an error, its rollback is what removes the copy.
    """
    table = sql.Identifier(space.spare_schema, spare_name())
    cells = (
        sql.SQL("{0}::{1} as {0}").format(
            column.identifier, sql.SQL(column.type if column.base_type in _BUILT_IN else "text")
        )
        for column in row_set.columns
    )
    space.run(
        sql.SQL("{}; create table {} as select {} from {}").format(
            sql.SQL(STORED_ORDER), table, comma(cells), row_set.relation
        )
    )
    yield table
    space.run(sql.SQL("drop table {}").format(table))

"""A copy of a source, from which many calls can each take their slice quickly."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace

# Below this, reading the whole copy for each call is as quick as anything else.
SMALL_ROWS = 500


@dataclass(frozen=True)
class Copy:
    # In the stage's schema: what the calls read.
    name: str
    # For a packed copy, the table under it.
    packs: str | None
    rows: int
    # The columns that it is packed by.
    keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Copier:
    space: Workspace
    schema: str
    table: str
    columns: Sequence[Column]
    # Of what the calls take, for each pack.
    checksum: Checksum = field(default_factory=Checksum)
    # The rows to keep.
    where: sql.Composable = field(default_factory=lambda: sql.SQL("true"))
    # The columns in the calls' filter. The planner sees no other statistics through one.
    filtered: Sequence[str] = ()

    @property
    def source(self) -> sql.Identifier:
        return self.space.table(self.table)

    def plain(self, index: Sequence[str] = (), name: str | None = None) -> Copy:
        """A table, with an index on these columns if that pays."""
        name = name or spare_name()
        copy = sql.Identifier(self.schema, name)
        rows = self.space.run(
            sql.SQL("create unlogged table {} as select {} from {} where {}").format(
                copy, comma(column.identifier for column in self.columns), self.source, self.where
            )
        )
        self.index(copy, rows, index)
        listed = sql.SQL(" ({})" if self.filtered else "")
        self.space.analyze(
            copy + listed.format(comma(map(sql.Identifier, self.filtered))), rows, least=0
        )
        return Copy(name, None, rows)

    def index(self, copy: sql.Identifier, rows: int, columns: Sequence[str]) -> None:
        if columns and rows >= SMALL_ROWS:
            statement = sql.SQL("set local maintenance_work_mem = '256MB'; create index on {} ({})")
            # Some types, and very long values, cannot be indexed. Calls then read the whole copy.
            with suppress(Problem), self.space.session.transaction():
                self.space.run(statement.format(copy, comma(map(sql.Identifier, columns))))

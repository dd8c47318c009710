"""Making a table from a file, or showing what it would be."""

import os
import selectors
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any, BinaryIO

import psycopg
from psycopg import sql

from macroportal.files import changes, limits
from macroportal.files.cells.rows import Findings
from macroportal.files.cells.spool import Cells, Spool
from macroportal.files.layout.table import spool_table
from macroportal.files.options import ImportOptions
from macroportal.files.reading.delimited import read_delimited
from macroportal.files.reading.sheets import is_workbook, read_sheet
from macroportal.files.remembered import OnChange, Remembered
from macroportal.files.totals.finding import find_totals, result_lines
from macroportal.files.totals.reporting import ask_about, check_footer, check_last_row, tell_skipped
from macroportal.files.typing.column_types import choose_conversions
from macroportal.files.typing.conversions import Conversion
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

PREVIEW_ROWS = 20
# Up to this many cells of any type fit the 8,160 bytes that PostgreSQL has for a row.
_SURE_COLUMNS = 300

_COPY_ESCAPES = ((b"\\", b"\\\\"), (b"\t", b"\\t"), (b"\n", b"\\n"), (b"\r", b"\\r"))


@dataclass(frozen=True)
class PreviewColumn:
    name: str
    type: ScalarType | None  # None while the column has a problem.
    sql_type: str


@dataclass(frozen=True)
class Outcome:
    """What an import did, or would do."""

    settings: ImportOptions
    sheets: list[str] = field(default_factory=list)
    columns: list[PreviewColumn] = field(default_factory=list)
    # The first ones: dates in ISO form, decimals with a point.
    rows: list[tuple[str | None, ...]] = field(default_factory=list)
    row_count: int = 0
    notes: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    problem: Message | None = None
    # What was used of the earlier file.
    recalled: Remembered = field(default_factory=Remembered)
    recalled_notes: list[Message] = field(default_factory=list)
    # What to keep of this one. None if it has a problem other than its changes.
    remembered: Remembered | None = None

    def check(self) -> None:
        if self.problem and self.recalled_notes:
            raise Problem("%(reason)s %(notes)s", reason=self.problem, notes=self.recalled_notes)
        if self.problem:
            raise Problem.of(self.problem)


@dataclass(frozen=True)
class Table:
    """Converted rows, which can be gone through once."""

    # Each one's SQL type.
    columns: dict[str, str]
    # A chunk for each column.
    batches: Iterator[Sequence[bytes]]

    def first_rows(self) -> list[tuple[str | None, ...]]:
        rows = (row for chunks in self.batches for row in _rows(chunks))
        return [tuple(cell.decode() or None for cell in row) for row in islice(rows, PREVIEW_ROWS)]

    def copy(self, cursor: psycopg.Cursor[Any], target: sql.Identifier) -> None:
        columns = sql.SQL(", ").join(
            sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(sql_type))
            for name, sql_type in self.columns.items()
        )
        try:
            cursor.execute(sql.SQL("CREATE TABLE {} ({})").format(target, columns), prepare=False)
            _copy(cursor, target, self.batches)
        except psycopg.errors.ProgramLimitExceeded:
            raise Problem.of(_too_wide(len(self.columns))) from None


@dataclass(frozen=True)
class Examined:
    outcome: Outcome
    cells: list[Cells]
    conversions: list[Conversion]

    @property
    def table(self) -> Table:
        pairs = list(zip(self.cells, self.conversions, strict=True))
        batches = zip(*(map(to.convert, cells.chunks()) for cells, to in pairs), strict=True)
        return Table({cells.name: to.sql_type for cells, to in pairs}, batches)


def new_store() -> IO[bytes]:
    """For the cells of one file or of several."""
    return tempfile.SpooledTemporaryFile(8 * limits.MEGABYTE)


@dataclass(frozen=True)
class Import:
    file: BinaryIO
    filename: str
    options: ImportOptions
    remembered: Remembered | None = None
    on_change: OnChange = OnChange.FAIL
    # No SQL runs while the file is examined, so cancelling a query cannot stop that part.
    # This is called many times a second, and can raise to do so.
    checkpoint: Callable[[], object] = lambda: None

    def load(self, cursor: psycopg.Cursor[Any], target: sql.Identifier) -> Outcome:
        """Create `target` from the file, inside the caller's transaction."""
        with new_store() as store:
            examined = self.examine(store)
            examined.outcome.check()
            examined.table.copy(cursor, target)
        return examined.outcome

    def preview(self) -> Outcome:
        with new_store() as store:
            examined = self.examine(store)
            if (width := len(examined.cells)) > _SURE_COLUMNS:
                note = Message("The import may yet fail: %(reason)s", reason=_too_wide(width))
                examined.outcome.notes.append(note)
            return replace(examined.outcome, rows=examined.table.first_rows())

    def examine(self, store: IO[bytes]) -> Examined:
        """Read the file into the store. The result needs that to stay open, and not the file."""
        start = store.seek(0, os.SEEK_END)
        for recalled in changes.ways_to_read(self.remembered):
            store.truncate(start)
            options = changes.with_recalled(self.options, recalled)
            findings, spool = Findings(options, recalled), Spool(store, self.checkpoint)
            table, conversions = list[Cells](), list[Conversion]()
            try:
                table, conversions = self._examine(spool, findings)
            except Problem as problem:
                findings.problems.append(problem.message)
            if not changes.is_another_file(table, findings, self.on_change):
                break
        recalled_notes = changes.recalled_options(self.options, findings)
        refusal = changes.report(
            self.options, self.remembered, table, conversions, findings, self.on_change
        )
        types = findings.settings.types or {}
        outcome = Outcome(
            findings.settings,
            findings.sheets,
            [
                PreviewColumn(cells.name, types.get(cells.name), conversion.sql_type)
                for cells, conversion in zip(table, conversions, strict=True)
            ],
            row_count=spool.rows,
            notes=recalled_notes + findings.notes,
            warnings=findings.warnings,
            problem=next(iter(findings.problems), refusal),
            recalled=recalled,
            recalled_notes=recalled_notes,
            remembered=changes.to_remember(options, table, conversions, findings),
        )
        return Examined(outcome, table, conversions)

    def _examine(self, spool: Spool, findings: Findings) -> tuple[list[Cells], list[Conversion]]:
        limits.check_file_size(self.file)
        skipped: set[int] = set()
        if findings.settings.totals == "skip":
            # Find totals in a first pass, so that their labels do not affect the columns' types.
            with new_store() as store:
                first_pass = Findings(findings.settings, findings.remembered)
                read = self._read(Spool(store, self.checkpoint), first_pass)
                totals = find_totals(*read, first_pass)
                tell_skipped(totals, result_lines(*read, totals), findings)
            skipped = {*(row.line for row in totals.summing), *totals.notes}
        table, conversions = self._read(spool, findings, skipped)
        totals = find_totals(table, conversions, findings)
        ask_about(totals, findings)
        check_last_row(table, conversions, totals, findings)
        check_footer(table, conversions, findings, is_asked=self.options.footer_rows is not None)
        if not spool.rows:
            findings.warnings.append(Message("The file has a header and no rows."))
        return table, conversions

    def _read(
        self, spool: Spool, findings: Findings, skipped_lines: Collection[int] = ()
    ) -> tuple[list[Cells], list[Conversion]]:
        if is_workbook(self.file):
            batches = read_sheet(self.file, self.filename, findings)
        else:
            batches = read_delimited(self.file, findings)
        table = spool_table(batches, spool, findings, skipped_lines)
        return table, choose_conversions(table, findings)


def _too_wide(columns: int) -> Message:
    return Message(
        "PostgreSQL stores 8,160 bytes in a row, which is about 1,000 integers or dates, 700 "
        "decimals or 300 texts, and this file has %(columns)s columns. Split them over several "
        "files.",
        columns=columns,
    )


def _rows(chunks: Sequence[bytes]) -> Iterator[tuple[bytes, ...]]:
    return zip(*(chunk.split(b"\0") for chunk in chunks), strict=True)


def _escaped(chunk: bytes) -> bytes:
    for character, escape in _COPY_ESCAPES:
        chunk = chunk.replace(character, escape)
    return chunk


def _copy(
    cursor: psycopg.Cursor[Any], target: sql.Identifier, batches: Iterator[Sequence[bytes]]
) -> None:
    statement = sql.SQL("COPY {} FROM STDIN (NULL '', ENCODING 'UTF8')").format(target)
    connection = cursor.connection.pgconn
    with cursor.copy(statement) as copy, selectors.DefaultSelector() as socket:
        socket.register(connection.socket, selectors.EVENT_WRITE)
        for chunks in batches:
            copy.write(b"\n".join(map(b"\t".join, _rows(tuple(map(_escaped, chunks))))) + b"\n")
            # libpq would otherwise keep in memory all that a slower server has yet to take.
            while connection.flush():
                socket.select(1)

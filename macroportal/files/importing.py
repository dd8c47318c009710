"""Making a table from a file, or showing what it would be."""

import selectors
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import psycopg
from psycopg import sql

from macroportal.files import limits
from macroportal.files.cells.rows import Findings
from macroportal.files.cells.spool import Cells, Spool
from macroportal.files.layout.table import spool_table
from macroportal.files.options import ImportOptions
from macroportal.files.reading.delimited import read_delimited
from macroportal.files.reading.sheets import is_workbook, read_sheet
from macroportal.files.totals.finding import ask_about, find_totals
from macroportal.files.typing.column_types import choose_conversions
from macroportal.files.typing.conversions import Conversion
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

PREVIEW_ROWS = 20

_COPY_ESCAPES = ((b"\\", b"\\\\"), (b"\t", b"\\t"), (b"\n", b"\\n"), (b"\r", b"\\r"))


@dataclass(frozen=True)
class Loaded:
    rows: int
    settings: ImportOptions
    notes: list[Message]


@dataclass(frozen=True)
class PreviewColumn:
    name: str
    type: ScalarType | None  # None while the column has a problem.
    sql_type: str


@dataclass(frozen=True)
class Preview:
    settings: ImportOptions
    sheets: list[str]
    columns: list[PreviewColumn]
    rows: list[tuple[str | None, ...]]  # The first ones: dates in ISO form, decimals with a point.
    row_count: int
    notes: list[Message]
    problem: Message | None


def load_table(
    cursor: psycopg.Cursor[Any],
    target: sql.Identifier,
    file: BinaryIO,
    filename: str,
    options: ImportOptions,
    *,
    checkpoint: Callable[[], object] = lambda: None,
) -> Loaded:
    """Create `target` from the file, inside the caller's transaction.

    No SQL runs while the file is examined, so cancelling a query cannot stop that part.
    `checkpoint` is called many times a second, and can raise to do so.
    """
    findings = Findings(options)
    with _spool(checkpoint) as spool:
        try:
            table, conversions = _examine(file, filename, spool, findings)
        except Problem as problem:
            findings.problems.append(problem.message)
        if findings.problems:
            raise Problem.of(findings.problems[0])
        try:
            _copy(cursor, target, table, conversions)
        except psycopg.errors.ProgramLimitExceeded:
            raise Problem(
                "A row has more values than PostgreSQL can store together. Remove some columns."
            ) from None
        return Loaded(spool.rows, findings.settings, findings.notes)


def preview(
    file: BinaryIO,
    filename: str,
    options: ImportOptions,
    *,
    checkpoint: Callable[[], object] = lambda: None,
) -> Preview:
    """What `load_table` would do with the same arguments."""
    findings = Findings(options)
    columns: list[PreviewColumn] = []
    rows: list[tuple[str | None, ...]] = []
    with _spool(checkpoint) as spool:
        try:
            table, conversions = _examine(file, filename, spool, findings)
        except Problem as problem:
            findings.problems.append(problem.message)
        else:
            types = findings.settings.types or {}
            columns = [
                PreviewColumn(cells.name, types.get(cells.name), conversion.sql_type)
                for cells, conversion in zip(table, conversions, strict=True)
            ]
            every_row = (
                tuple(cell.decode() or None for cell in row)
                for chunks in _converted(table, conversions)
                for row in _rows(chunks)
            )
            rows = list(islice(every_row, PREVIEW_ROWS))
    first = next(iter(findings.problems), None)
    return Preview(
        findings.settings, findings.sheets, columns, rows, spool.rows, findings.notes, first
    )


@contextmanager
def _spool(checkpoint: Callable[[], object]) -> Iterator[Spool]:
    with tempfile.SpooledTemporaryFile(8 * limits.MEGABYTE) as file:
        yield Spool(file, checkpoint)


def _examine(
    file: BinaryIO, filename: str, spool: Spool, findings: Findings
) -> tuple[list[Cells], list[Conversion]]:
    limits.check_file_size(file)
    skipped: list[int] = []
    if findings.settings.totals == "skip":
        # Find totals in a first pass, so that their labels do not affect the columns' types.
        with _spool(spool.checkpoint) as first:
            first_pass = Findings(findings.settings)
            totals = find_totals(*_read(file, filename, first, first_pass), first_pass.sum_lines)
        skipped = [row.line for row in totals.summing]
    table, conversions = _read(file, filename, spool, findings, set(skipped))
    if skipped:
        findings.notes.append(
            Message(
                "Total rows skipped: %(count)s, first on line %(line)s.",
                count=len(skipped),
                line=skipped[0],
            )
        )
    ask_about(find_totals(table, conversions, findings.sum_lines), findings)
    return table, conversions


def _read(
    file: BinaryIO,
    filename: str,
    spool: Spool,
    findings: Findings,
    skipped_lines: Collection[int] = (),
) -> tuple[list[Cells], list[Conversion]]:
    if is_workbook(file):
        batches = read_sheet(file, filename, findings)
    else:
        batches = read_delimited(file, findings)
    table = spool_table(batches, spool, findings, skipped_lines)
    return table, choose_conversions(table, findings)


def _converted(table: list[Cells], conversions: list[Conversion]) -> Iterator[tuple[bytes, ...]]:
    columns = zip(table, conversions, strict=True)
    return zip(*(map(to.convert, cells.chunks()) for cells, to in columns), strict=True)


def _rows(chunks: tuple[bytes, ...]) -> Iterator[tuple[bytes, ...]]:
    return zip(*(chunk.split(b"\0") for chunk in chunks), strict=True)


def _escaped(chunk: bytes) -> bytes:
    for character, escape in _COPY_ESCAPES:
        chunk = chunk.replace(character, escape)
    return chunk


def _copy(
    cursor: psycopg.Cursor[Any],
    target: sql.Identifier,
    table: list[Cells],
    conversions: list[Conversion],
) -> None:
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(cells.name), sql.SQL(conversion.sql_type))
        for cells, conversion in zip(table, conversions, strict=True)
    )
    cursor.execute(sql.SQL("CREATE TABLE {} ({})").format(target, columns), prepare=False)
    statement = sql.SQL("COPY {} FROM STDIN (NULL '', ENCODING 'UTF8')").format(target)
    connection = cursor.connection.pgconn
    with cursor.copy(statement) as copy, selectors.DefaultSelector() as socket:
        socket.register(connection.socket, selectors.EVENT_WRITE)
        for chunks in _converted(table, conversions):
            copy.write(b"\n".join(map(b"\t".join, _rows(tuple(map(_escaped, chunks))))) + b"\n")
            # libpq would otherwise keep in memory all that a slower server has yet to take.
            while connection.flush():
                socket.select(1)

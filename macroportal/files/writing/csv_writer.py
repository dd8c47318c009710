"""Writing a table as delimited text. PostgreSQL does the formatting."""

import codecs
import csv
import io
from collections.abc import Callable
from typing import Any, BinaryIO

import psycopg
from psycopg import sql

from macroportal.files.cells.formula_guard import guard, guard_sql
from macroportal.files.options import ExportOptions
from macroportal.files.writing.rows import ExportColumn, Rows, Written
from macroportal.messages import Problem

_CHUNK_BYTES = 128 * 1024


def write_csv(
    cursor: psycopg.Cursor[Any], rows: Rows, file: BinaryIO, options: ExportOptions
) -> Written:
    columns = rows.prepare(cursor)
    delimiter = options.delimiter or (";" if options.conventions == "french" else ",")
    names = [column.name if options.raw else guard(column.name) for column in columns]
    # Quotes tell a reader which of the likely separators is the real one.
    quote_all = any(character in name for name in names for character in ",;|\t")
    header = io.StringIO()
    csv.writer(
        header, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    ).writerow(names)
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv, ENCODING 'UTF8', DELIMITER {}{})").format(
        rows.in_order(*(_expression(cursor, rows, column, options) for column in columns)),
        delimiter,
        sql.SQL(", FORCE_QUOTE *" if [c.family for c in columns] == ["text"] else ""),
    )
    encode = _encoder(options)
    chunk = bytearray(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    with cursor.copy(statement) as copy:
        for row in copy:
            chunk += row
            if len(chunk) >= _CHUNK_BYTES:
                file.write(encode(chunk))
                chunk.clear()
    file.write(encode(chunk))
    return Written(cursor.rowcount)


def _encoder(options: ExportOptions) -> Callable[[bytearray], bytes]:
    """From whole lines of UTF-8 to the file's encoding."""
    # Excel takes a file without a byte order mark for cp1252.
    encoding = options.encoding or ("utf-8-sig" if options.conventions == "french" else "utf-8")
    encoder = codecs.getincrementalencoder(encoding)()

    def encode(lines: bytearray) -> bytes:
        try:
            return encoder.encode(lines.decode())
        except UnicodeEncodeError as error:
            raise Problem(
                "The character “%(character)s” does not exist in %(encoding)s. "
                "Export with the encoding utf-8 (encoding).",
                character=error.object[error.start],
                encoding=encoding,
            ) from None

    return bytes if encoding == "utf-8" else encode


def _expression(
    cursor: psycopg.Cursor[Any], rows: Rows, column: ExportColumn, options: ExportOptions
) -> sql.Composable:
    value, french = column.value, options.conventions == "french"
    if column.family == "text" and not options.raw:
        return guard_sql(value)
    if column.family in ("decimal", "float"):
        if not options.raw and _passes_for_thousands(cursor, rows, value):
            value = sql.SQL(
                "CASE WHEN strpos({0}::text, '.') > 0 THEN {0}::text || '0' ELSE {0}::text END"
            ).format(value)
        return sql.SQL("replace({}::text, '.', ',')").format(value) if french else value
    if french and column.family in ("date", "timestamp"):
        day = sql.SQL("to_char({}::timestamp, 'DD/MM/YYYY')").format(value)
        if column.family == "timestamp":
            day += sql.SQL(" || substr({}::text, 11)").format(value)
        return sql.SQL(
            "CASE WHEN {0} >= '0001-01-01' AND {0} < '10000-01-01' THEN {1} ELSE {0}::text END"
        ).format(value, day)
    return value


def _passes_for_thousands(cursor: psycopg.Cursor[Any], rows: Rows, value: sql.Composable) -> bool:
    """Whether every fraction is like 1.234. A fourth decimal then shows what the mark means."""
    fractions = sql.SQL("SELECT FROM ({}) texts (v) WHERE strpos(v, '.') > 0").format(
        rows.select(sql.SQL("{}::text").format(value))
    )
    cursor.execute(
        sql.SQL("SELECT NOT EXISTS ({0} AND v !~ {1}) AND EXISTS ({0})").format(
            fractions, r"^-?[1-9]\d{0,2}\.\d{3}$"
        ),
        prepare=False,
    )
    return cursor.fetchone() == (True,)

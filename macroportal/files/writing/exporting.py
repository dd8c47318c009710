"""Writing a table to a file."""

from pathlib import PurePosixPath
from typing import Any, BinaryIO

import psycopg

from macroportal.files.options import ExportOptions
from macroportal.files.writing.csv_writer import write_csv
from macroportal.files.writing.rows import Rows, Written
from macroportal.files.writing.workbook_writer import write_workbook
from macroportal.messages import Problem


def write_table(
    cursor: psycopg.Cursor[Any],
    rows: Rows,
    file: BinaryIO,
    filename: str,
    options: ExportOptions,
) -> Written:
    """Write in the format that the name's extension stands for."""
    extension = PurePosixPath(filename).suffix.lower()
    if extension == ".xlsx":
        return write_workbook(cursor, rows, file, options)
    if extension not in (".csv", ".tsv", ".txt"):
        raise Problem(
            "“%(file)s” must end in .xlsx, .csv, .tsv or .txt, which decides its format.",
            file=filename,
        )
    if options.sheet_per:
        raise Problem(
            "“%(file)s” cannot have several sheets (sheet_per). Export to an .xlsx file.",
            file=filename,
        )
    if extension == ".tsv" and not options.delimiter:
        options = options.model_copy(update={"delimiter": "\t"})
    return write_csv(cursor, rows, file, options)

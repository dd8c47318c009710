import io
from dataclasses import dataclass

import pytest
from psycopg import sql

from macroportal.files.importing import Import
from macroportal.files.options import ExportOptions, ImportOptions
from macroportal.files.remembered import OnChange, Remembered
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows
from macroportal.messages import Problem


@dataclass
class Table:
    types: dict
    rows: list
    settings: ImportOptions
    notes: str
    warnings: str
    remembered: Remembered

    def column(self, name):
        return [row[list(self.types).index(name)] for row in self.rows]


@pytest.fixture
def load(connection):
    """Import a file's content, and return the table without keeping it.

    `after` is the table of an earlier file, which is remembered.
    """

    def run(content, after=None, on_change="fail", **options):
        file = io.BytesIO(content.encode() if isinstance(content, str) else content)
        with connection.transaction(force_rollback=True), connection.cursor() as cursor:
            cursor.execute("SET LOCAL search_path = pg_catalog")
            target = sql.Identifier("public", "loaded")
            earlier = after and after.remembered
            reading = Import(file, "upload", ImportOptions(**options), earlier, OnChange(on_change))
            loaded = reading.load(cursor, target)
            rows = cursor.execute("TABLE public.loaded").fetchall()
            assert loaded.row_count == len(rows)
            types = {column.name: column.type_display for column in cursor.description}
        notes, warnings = (" ".join(map(str, said)) for said in (loaded.notes, loaded.warnings))
        return Table(types, rows, loaded.settings, notes, warnings, loaded.remembered)

    return run


@pytest.fixture
def refusal(load):
    """The message with which a file is refused."""

    def run(content, **options):
        with pytest.raises(Problem) as raised:
            load(content, **options)
        return str(raised.value.message)

    return run


@pytest.fixture
def export(connection):
    """The bytes of a query's result, exported to a file of the given name."""

    def run(query, filename, **options):
        file = io.BytesIO()
        with connection.transaction(force_rollback=True), connection.cursor() as cursor:
            height = cursor.execute(f"CREATE TABLE source AS {query}").rowcount
            source = Rows(sql.Identifier("public", "source"))
            written = write_table(cursor, source, file, filename, ExportOptions(**options))
            assert written.rows == height
        return file.getvalue()

    return run

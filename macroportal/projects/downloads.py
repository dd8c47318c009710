"""Tables and documents as files, for pages and the API alike.

Every answer states its length, which is how a client tells a cut download from a whole one,
whatever proxy is in between.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO

from django.conf import settings
from django.http import FileResponse, Http404
from django.utils.translation import gettext as _
from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.tables import get_table
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import SPARE_SCHEMA, spare_name
from macroportal.warehouse.tables.built_in import built_in_columns, is_built_in
from macroportal.warehouse.tables.plain_copies import STORED_ORDER
from macroportal.warehouse.tables.workspace import Workspace
from macroportal.web.responses import as_attachment

CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
BYTES = "application/octet-stream"


def table_file(
    project: Project,
    name: str,
    kind: str,
    options: ExportOptions,
    rows_of: Callable[[Table], Rows] = lambda table: Rows(table.identifier),
) -> FileResponse:
    return rows_file(project, name, kind, options, partial(table_rows, name, rows_of))


def rows_file(
    project: Project,
    name: str,
    kind: str,
    options: ExportOptions,
    rows_in: Callable[[Session], Rows],
) -> FileResponse:
    """The file is written before it is sent, so a slow client holds no lock.

    The login role reads the rows that `rows_in` gives, so they must run no user's code.
    """
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        with downloading(project) as session:
            rows = rows_in(session)
            write_table(session.cursor, rows, file, f"table.{_ending(kind)}", options)
        file.seek(0)
        on_failure.pop_all()
    return attached(file, name, kind)


@contextmanager
def downloading(project: Project) -> Iterator[Session]:
    """A transaction in which rows can be copied. It is rolled back."""
    with (
        sessions.limited(project.database, settings.LONG_QUERY_SECONDS) as session,
        session.transaction(commit=False),
    ):
        yield session


def table_rows(name: str, rows_of: Callable[[Table], Rows], session: Session) -> Rows:
    """A view or a cast may run a user's function. Such rows are first copied, with the rights of a
    workflow's SQL, and read only, as on the table's page."""
    table = get_table(session, name)
    rows = rows_of(table)
    if is_built_in(session, table.identifier):
        return rows
    cells = (
        sql.SQL("t.{0}::{1} as {0}").format(sql.Identifier(c.name), sql.SQL(c.built_in_type))
        for c in built_in_columns(session, table.identifier)
    )
    copy = sql.Identifier(SPARE_SCHEMA, spare_name())
    # The condition is tested once the table is there and before any row is read. What it sets
    # holds until the savepoint has ended.
    copying = sql.SQL(
        """{}; create table {} as select * from ({}) q
        where (select pg_catalog.set_config('transaction_read_only', 'on', true)) = 'on'"""
    ).format(sql.SQL(STORED_ORDER), copy, rows.in_order(*cells))
    with session.transaction():
        Workspace.of_project(session).run(copying)
    return Rows(copy)


def attached(file: IO[bytes], name: str, kind: str) -> FileResponse:
    content_type = XLSX if kind == "xlsx" else f"{CSV}; charset=utf-8"
    return as_attachment(FileResponse(file, content_type=content_type), f"{name}.{_ending(kind)}")


def _ending(kind: str) -> str:
    return "xlsx" if kind == "xlsx" else "csv"


def check_document(project: Project, path: str) -> Documents:
    documents = Documents(project)
    if not documents.exists(path):
        raise Http404(_("The project has no document “%(path)s”.") % {"path": path})
    return documents


def document_file(project: Project, path: str) -> FileResponse:
    documents = check_document(project, path)
    response = FileResponse(documents.open(path), content_type=BYTES)
    if "Content-Length" not in response:
        # Django cannot measure a file that a storage gives as a stream.
        response["Content-Length"] = str(documents.entry(path).size)
    return as_attachment(response, path.rpartition("/")[2])

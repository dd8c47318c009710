"""Tables and documents as files, for pages and the API alike.

Every answer states its length, which is how a client tells a cut download from a whole one,
whatever proxy is in between.
"""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack

from django.http import FileResponse, Http404
from django.utils.translation import gettext as _

from macroportal.files.options import ExportOptions
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.tables import reading_table
from macroportal.warehouse.browsing.grid import Table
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
    """The file is written before it is sent, so a slow client holds no lock on the table."""
    ending, content_type = ("xlsx", XLSX) if kind == "xlsx" else ("csv", f"{CSV}; charset=utf-8")
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        with reading_table(project, name, seconds=0) as (session, table):
            write_table(session.cursor, rows_of(table), file, f"table.{ending}", options)
        file.seek(0)
        on_failure.pop_all()
    return as_attachment(FileResponse(file, content_type=content_type), f"{name}.{ending}")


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

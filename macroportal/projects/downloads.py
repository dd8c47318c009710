"""Tables and documents as files, for pages and the API alike."""

import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import BinaryIO, cast

from django.http import FileResponse, Http404, StreamingHttpResponse
from django.utils.translation import gettext as _

from macroportal.files.options import ExportOptions
from macroportal.files.writing.exporting import csv_chunks, write_workbook
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.tables import reading_table
from macroportal.web.responses import as_attachment

CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
BYTES = "application/octet-stream"


def table_file(
    project: Project, name: str, kind: str, options: ExportOptions
) -> StreamingHttpResponse:
    if kind == "xlsx":
        workbook = FileResponse(_workbook(project, name, options), content_type=XLSX)
        return as_attachment(workbook, f"{name}.xlsx")
    chunks = _csv(project, name, options)
    next(chunks)
    response = StreamingHttpResponse(chunks, content_type=f"{CSV}; charset=utf-8")
    return as_attachment(response, f"{name}.csv")


def check_document(project: Project, path: str) -> Documents:
    documents = Documents(project)
    if not documents.exists(path):
        raise Http404(_("The project has no document “%(path)s”.") % {"path": path})
    return documents


def document_file(project: Project, path: str) -> FileResponse:
    response = FileResponse(check_document(project, path).open(path), content_type=BYTES)
    return as_attachment(response, path.rpartition("/")[2])


def _csv(project: Project, name: str, options: ExportOptions) -> Iterator[bytes]:
    """Yields b"" once the first rows are read, so that an early error can still set the status."""
    with reading_table(project, name, seconds=0) as (session, table):
        chunks = csv_chunks(session.cursor, table.identifier, options)
        try:
            first = list(islice(chunks, 2))
            yield b""
            yield from first
            yield from chunks
        finally:
            # When the client leaves, the COPY must end before the session can roll back.
            cast(Generator[bytes, None, None], chunks).close()


def _workbook(project: Project, name: str, options: ExportOptions) -> BinaryIO:
    with ExitStack() as on_failure:
        file = cast(BinaryIO, on_failure.enter_context(tempfile.TemporaryFile()))
        with reading_table(project, name, seconds=0) as (session, table):
            write_workbook(session.cursor, table.identifier, file, options)
        on_failure.pop_all()
    file.seek(0)
    return file

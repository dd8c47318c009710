"""A table's download as a large workbook, which takes minutes, so a worker builds it."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO

from django.conf import settings
from django.db.models import QuerySet
from django.http import FileResponse
from django.utils import timezone
from django_q.brokers import get_broker
from django_q.tasks import async_task
from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows
from macroportal.messages import Conflict, Message, Problem
from macroportal.projects import downloads
from macroportal.projects.access import Actor
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Workbook
from macroportal.projects.selections import rows_to_download
from macroportal.projects.tables import get_table
from macroportal.warehouse.browsing.grid import GridQuery, Table
from macroportal.warehouse.connection import clients, sessions
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.built_in import built_in_columns
from macroportal.warehouse.tables.spooling import copy_in, copy_out
from macroportal.warehouse.tables.workspace import Workspace
from macroportal.web import places
from macroportal.web.request_stop import RequestStop

# About a second's work. Up to this, the web request builds the workbook itself.
LARGE_CELLS = 100_000
TICK_SECONDS = 0.5
# After this long without a worker, a request that waits builds it itself.
NO_WORKER_SECONDS = 10
# A browser polls only once a minute from a tab that is out of sight.
ABANDONED_AFTER = timedelta(minutes=3)
DEAD_AFTER = timedelta(seconds=30)
KEPT_FOR = timedelta(hours=1)
CUT_SHORT = Message("The workbook was not finished. Download it again.")


def order_if_large(
    user: Actor, project: Project, name: str, selection_of: Callable[[Table], GridQuery]
) -> Workbook | None:
    with sessions.reading(project.database, settings.LONG_QUERY_SECONDS) as session:
        table = get_table(session, name)
        selection, most = selection_of(table), LARGE_CELLS // max(len(table.columns), 1)
        rows = sql.SQL("{} limit {}").format(rows_to_download(table, selection).select(), most + 1)
        if Workspace.of_project(session).count(rows) <= most:
            return None
    workbook = Workbook.objects.create(
        project=project, user_id=user.pk, table=name, selection=asdict(selection)
    )
    broker = get_broker()
    # As `runs.extra_workers` reads it.
    broker.task_key = f"workbook:{project.pk}"
    async_task(f"{__name__}.build", str(workbook.pk), broker=broker)
    return workbook


def look(workbook: Workbook) -> None:
    """Bring it up to date, and tell its worker that it is still wanted. Raises what went wrong."""
    Workbook.objects.filter(pk=workbook.pk).update(wanted_at=timezone.now())
    workbook.refresh_from_db()
    if workbook.error:
        failure = Conflict if workbook.is_conflict else Problem
        raise failure.of(Message.from_json(workbook.error))
    if workbook.heartbeat_at and not workbook.token and not _being_built().contains(workbook):
        workbook.refresh_from_db()
        if not workbook.token:
            raise Conflict.of(CUT_SHORT)


def finished_file(workbook: Workbook) -> FileResponse:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        with Documents(workbook.project).open_held(workbook.token) as held, places.aside():
            shutil.copyfileobj(held, file)
        file.seek(0)
        on_failure.pop_all()
    return downloads.attached(file, workbook.table, "xlsx")


def awaited_file(workbook: Workbook) -> FileResponse:
    """For the API, whose answer is the file itself."""
    client = clients.current()
    stop = StopSignal(client.stop if client else None, settings.LONG_QUERY_SECONDS)
    alone = StopSignal(seconds=NO_WORKER_SECONDS)
    try:
        while not stop.is_set:
            look(workbook)
            if workbook.token:
                return finished_file(workbook)
            if alone.is_set and not workbook.heartbeat_at and not _being_built().exists():
                build(str(workbook.pk), stop)
            with places.aside():
                time.sleep(TICK_SECONDS / 5)
        raise Conflict.of((client and client.stop.reason) or CUT_SHORT)
    finally:
        _discard(workbook)


def build(workbook_id: str, outer: StopSignal | None = None) -> None:
    """The worker's task. It stops once nobody has looked at the workbook for a while."""
    this = Workbook.objects.filter(pk=workbook_id)
    if not this.filter(heartbeat_at=None).update(heartbeat_at=timezone.now()):
        return
    workbook = this.select_related("project__server").get()
    builder, stop = _Builder(workbook), RequestStop()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(builder.build, stop)
        try:
            while not wait([future], TICK_SECONDS).done:
                now = timezone.now()
                wanted = this if outer else this.filter(wanted_at__gt=now - ABANDONED_AFTER)
                progress = {"rows": builder.rows, "rows_written": builder.rows_written()}
                if not wanted.update(heartbeat_at=now, **progress) or (outer and outer.is_set):
                    stop.set(CUT_SHORT)
        finally:
            stop.set(CUT_SHORT)
    try:
        workbook.token = future.result()
    except Problem as problem:
        this.update(error=problem.message.to_json(), is_conflict=isinstance(problem, Conflict))
    else:
        if not this.update(token=workbook.token):
            _discard(workbook)


def expire() -> None:
    for workbook in Workbook.objects.filter(wanted_at__lt=timezone.now() - KEPT_FOR):
        _discard(workbook)


class _Builder:
    def __init__(self, workbook: Workbook) -> None:
        self._workbook = workbook
        self._database = workbook.project.database
        self._pid = self._written = 0
        self.rows: int | None = None

    def build(self, stop: StopSignal) -> str:
        """Returns the token of the held file."""
        seconds = settings.LONG_QUERY_SECONDS
        with clients.serving(clients.Client(seconds, seconds, stop)), TemporaryFile() as file:
            self._write(file)
            file.seek(0)
            return Documents(self._workbook.project).hold(_group(self._workbook), file)

    def _write(self, file: BinaryIO) -> None:
        rows_of = partial(rows_to_download, selection=GridQuery(**self._workbook.selection))
        # By way of a file, so that the table is locked only while it is read.
        with TemporaryFile() as spool:
            with downloads.downloading(self._workbook.project) as session:
                rows = downloads.table_rows(self._workbook.table, rows_of, session)
                columns = built_in_columns(session, rows.table)
                copy_out(session, rows.in_order(sql.SQL("t.*")), spool)
            with downloads.downloading(self._workbook.project) as session:
                copy, self.rows = copy_in(session, columns, spool)
                self._pid = session.pid
                write_table(session.cursor, Rows(copy), file, "table.xlsx", ExportOptions())

    def rows_written(self) -> int:
        """PostgreSQL counts the rows that it has sent, and sends them as fast as they are read."""
        query = sql.SQL("select tuples_processed from pg_stat_progress_copy where pid = {}")
        with suppress(Problem), sessions.connected(self._database) as session:
            sent = session.scalar(query.format(self._pid))
            self._written = sent or (self._written and self.rows) or 0
        return self._written


def _being_built() -> QuerySet[Workbook]:
    alive = Workbook.objects.filter(heartbeat_at__gt=timezone.now() - DEAD_AFTER)
    return alive.filter(token="", error__isnull=True)


def _group(workbook: Workbook) -> str:
    return f"workbook-{workbook.pk.hex}"


def _discard(workbook: Workbook) -> None:
    Workbook.objects.filter(pk=workbook.pk).delete()
    Documents(workbook.project).discard_group(_group(workbook))

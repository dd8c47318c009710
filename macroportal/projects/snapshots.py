"""A project's snapshots, as pages, the API and uploads all use them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.conf import settings
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.messages import Conflict
from macroportal.projects.models import Project
from macroportal.projects.tables import no_such_table
from macroportal.warehouse.browsing.comparison import Comparison
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.clients import PATIENCE_SECONDS
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.snapshots.automatic import Keeping
from macroportal.warehouse.snapshots.records import Cause, Snapshot
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace


def keeping(cause: Cause, username: str) -> Keeping:
    return Keeping(cause, username, settings.AUTOMATIC_SNAPSHOT_MB)


def snapshots_of(session: Session, table: str) -> list[Snapshot]:
    """The table may have been dropped since they were taken."""
    found = records.listed(session, table)
    if not found and catalog.columns(session, PROJECT_SCHEMA, table) is None:
        raise no_such_table(table)
    return found


def get_snapshot(session: Session, table: str, id_or_name: str) -> Snapshot:
    found = records.find(session, table, id_or_name)
    if found is None:
        text = _("The table “%(table)s” has no snapshot “%(name)s”.")
        raise Http404(text % {"table": table, "name": id_or_name})
    return found


@contextmanager
def comparing(project: Project, snapshot: Snapshot, keys: Sequence[str]) -> Iterator[Comparison]:
    """The snapshot and today's table, of which every query sees the same rows."""
    with sessions.reading(project.database) as session:
        names = [snapshot.reference, snapshot.table]
        if snapshot.table not in catalog.snapshot(session, names, seconds=PATIENCE_SECONDS):
            raise Conflict(
                "The table “%(name)s” no longer exists, so there is nothing to compare with.",
                name=snapshot.table,
            )
        session.execute("set transaction read only")
        space = Workspace.of_project(session)
        before, after = (RowSet.of_table(space, name) for name in names)
        yield Comparison(space, before, after, keys)

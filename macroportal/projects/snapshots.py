"""A project's snapshots, as pages, the API and uploads all use them."""

from django.conf import settings
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.projects.tables import require_table
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.snapshots.automatic import Keeping
from macroportal.warehouse.snapshots.records import Cause, Snapshot


def keeping(cause: Cause, username: str) -> Keeping:
    return Keeping(cause, username, settings.AUTOMATIC_SNAPSHOT_MB)


def snapshots_of(session: Session, table: str) -> list[Snapshot]:
    """The table may have been dropped since they were taken."""
    found = records.listed(session, table)
    if not found:
        require_table(session, table)
    return found


def get_snapshot(session: Session, table: str, id_or_name: str) -> Snapshot:
    found = records.find(session, table, id_or_name)
    if found is None:
        text = _("The table “%(table)s” has no snapshot “%(name)s”.")
        raise Http404(text % {"table": table, "name": id_or_name})
    return found

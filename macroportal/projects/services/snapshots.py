from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from macroportal.projects.snapshots import get_snapshot, keeping
from macroportal.projects.tables import require_table
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.snapshots import records, restoring, storing, taking
from macroportal.warehouse.snapshots.automatic import KeepingWorkspace
from macroportal.warehouse.snapshots.records import Cause, Snapshot, checked_snapshot_name
from macroportal.web.errors import at_field


def take_snapshot(user: Actor, project: Project, table: str, name: str) -> Snapshot:
    require(user, project, Role.EDITOR)
    with at_field("name"):
        name = checked_snapshot_name(name)
    with sessions.writing(project.database) as session:
        require_table(session, table)
        taken = taking.take(session, table, name, user.get_username())
    said = Message("Took the snapshot “%(name)s” of “%(table)s”.", name=name, table=table)
    audit.record(user, project, audit.CHANGE, said)
    return taken


def restore_snapshot(
    user: Actor, project: Project, table: str, id_or_name: str, *, whole_run: bool = False
) -> tuple[list[Snapshot], list[Message]]:
    """Returns those restored, and a warning for each table whose earlier rows were not kept."""
    require(user, project, Role.EDITOR)
    warnings: list[Message] = []
    with changing(project.database) as session:
        chosen = _chosen(session, table, id_or_name, whole_run)
        space = KeepingWorkspace(session, keeping(Cause.RESTORE, user.get_username()), warnings)
        restoring.restore(space, chosen)
    for one in chosen:
        said = Message(
            "Restored “%(table)s” from the snapshot “%(name)s”.", name=one.name, table=one.table
        )
        audit.record(user, project, audit.CHANGE, said)
    return chosen, warnings


def delete_snapshot(
    user: Actor, project: Project, table: str, id_or_name: str, *, whole_run: bool = False
) -> None:
    require(user, project, Role.EDITOR)
    with sessions.writing(project.database) as session:
        chosen = _chosen(session, table, id_or_name, whole_run)
        for one in chosen:
            if not storing.drop(session, one, wait=True):
                raise Conflict(
                    "The snapshot “%(name)s” cannot be deleted while a view or a table depends on "
                    "it. Drop that first.",
                    name=one.reference,
                )
    for one in chosen:
        said = Message(
            "Deleted the snapshot “%(name)s” of “%(table)s”.", name=one.name, table=one.table
        )
        audit.record(user, project, audit.CHANGE, said)


def _chosen(session: Session, table: str, id_or_name: str, whole_run: bool) -> list[Snapshot]:
    snapshot = get_snapshot(session, table, id_or_name)
    return records.taken_with(session, snapshot) if whole_run else [snapshot]

"""Keeping all the tables that a run wrote under one name."""

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.snapshots import taking
from macroportal.warehouse.snapshots.records import Snapshot, checked_snapshot_name
from macroportal.warehouse.snapshots.taking import RunTables
from macroportal.web.errors import at_field
from runs.models import Run, State


def take_run_snapshot(
    user: Actor, run: Run, name: str, *, skip_changed: bool = False
) -> tuple[list[Snapshot], RunTables]:
    require(user, run.project, Role.EDITOR)
    with at_field("name"):
        name = checked_snapshot_name(name)
    if run.state != State.SUCCEEDED or run.is_test:
        raise Conflict("Only a run that has succeeded, and is not a test run, can be kept.")
    with sessions.writing(run.project.database) as session:
        taken, tables = taking.take_run(
            session, run.id, run.results, name, user.get_username(), skip_changed=skip_changed
        )
    said = Message("Took the snapshot “%(name)s” of the run %(run)s.", name=name, run=str(run))
    audit.record(user, run.project, audit.CHANGE, said)
    return taken, tables

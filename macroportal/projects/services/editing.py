from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID, uuid4

from macroportal.messages import Conflict, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from macroportal.projects.snapshots import keeping
from macroportal.projects.tables import get_table
from macroportal.warehouse.editing import history
from macroportal.warehouse.editing.changes import Change, Reader, row_edits
from macroportal.warehouse.editing.history import Kind
from macroportal.warehouse.editing.rewriting import rewrite
from macroportal.warehouse.editing.stored_rows import StoredRows, check_editable
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.snapshots.automatic import KeepingWorkspace
from macroportal.warehouse.snapshots.records import Cause


@dataclass(frozen=True)
class Edited:
    added: int
    changed: int
    deleted: int
    warnings: list[Message]


def edit_table(
    user: Actor,
    project: Project,
    name: str,
    changes: Sequence[Change],
    *,
    read: Reader = lambda kind, text: text,
    save: UUID | None = None,
) -> Edited:
    """Make all the changes or none. Those that are sent again with the same `save` are refused."""
    require(user, project, Role.EDITOR)
    warnings: list[Message] = []
    with changing(project.database) as session:
        space = KeepingWorkspace(session, keeping(Cause.EDIT, user.get_username()), warnings)
        in_use = space.reserve([name])
        check_editable(session, name)
        # Before the rows are read, since a script writes without reserving the name.
        space.exclude_readers(in_use)
        if save and history.is_saved(session, save):
            raise Conflict("This page has saved its changes already. Open the table again.")
        stored = StoredRows(session, get_table(session, name))
        edits = row_edits(stored, changes, read)
        if not edits:
            return Edited(0, 0, 0, [])
        space.keep(name)
        warnings += rewrite(space, stored.table, edits)
        columns = space.columns(name)
        rows = [(edit.kind, edit.cells(columns)) for edit in edits]
        history.record(session, name, user.get_username(), save or uuid4(), rows)
    audit.record(user, project, audit.CHANGE, Message("Edited the table “%(name)s”.", name=name))
    counts = Counter(edit.kind for edit in edits)
    return Edited(counts[Kind.ADDED], counts[Kind.CHANGED], counts[Kind.DELETED], warnings)

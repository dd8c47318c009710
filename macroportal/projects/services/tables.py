from macroportal.messages import Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from macroportal.projects.tables import require_table
from macroportal.warehouse.editing import history
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.tables.workspace import Workspace


def delete_table(user: Actor, project: Project, name: str) -> None:
    require(user, project, Role.EDITOR)
    with changing(project.database) as session:
        require_table(session, name)
        Workspace.of_project(session).drop_table(name)
        history.forget(session, name)
    audit.record(user, project, audit.CHANGE, Message("Deleted the table “%(name)s”.", name=name))

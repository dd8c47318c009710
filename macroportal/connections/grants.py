"""The connections that a project may use."""

from django.db.models import QuerySet

from macroportal.connections.models import Connection
from macroportal.messages import Message, Problem
from macroportal.outside.database import OutsideDatabase
from macroportal.projects.models import Project
from macroportal.web.lookups import lookup


@lookup
def _granted(project: int) -> QuerySet[Connection]:
    return Connection.objects.filter(projects=project)


class Grants:
    """As they are now. It needs no further query, so any thread may use it."""

    def __init__(self, project: Project) -> None:
        self._connections = {found.name: found for found in _granted(project.pk)}

    def database(self, name: str) -> OutsideDatabase:
        if name not in self._connections:
            raise Problem.of(not_granted(name))
        return self._connections[name].database


def not_granted(name: str) -> Message:
    """The same whether or not another project has it."""
    return Message(
        "The project has no connection “%(name)s”. An administrator can grant it one.", name=name
    )

"""What a test gets in place of its project."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import IO, NoReturn
from uuid import uuid4

from django.core.files.storage import FileSystemStorage

from macroportal.connections.grants import Grants
from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.run.environment import Environment
from runs.engine.testing import tables
from workflows.definition.macro_tests import MacroTest
from workflows.definition.scopes import Scope


class _NoDocuments(Documents):
    def open(self, path: str) -> IO[bytes]:
        raise Problem(
            "A test does not see the project’s documents, such as “%(path)s”. Import the file in "
            "the caller, and give its rows to an input.",
            path=path,
        )


class _NoConnections(Grants):
    def database(self, name: str) -> NoReturn:
        raise Problem(
            "A test does not use connections, such as “%(name)s”. Import the query in the caller, "
            "and give its rows to an input.",
            name=name,
        )


@contextmanager
def stand_in(environment: Environment, test: MacroTest, stop: StopSignal) -> Iterator[Scratch]:
    """The caller's space, in a transaction that is rolled back, with the test's variables and
    dimensions."""
    with (
        TemporaryDirectory() as folder,
        environment.session(stop) as session,
        session.transaction(commit=False),
        Scratch(Workspace.of_project(session), uuid4()).created() as given,
    ):
        environment.scope = Scope(test.variables)
        environment.documents = _NoDocuments(environment.run.project, FileSystemStorage(folder))
        environment.grants = _NoConnections(environment.run.project)
        given.members = tables.create_members(given, test)
        yield given

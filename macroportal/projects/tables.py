"""A project's tables, as pages and the API both read them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.projects.models import Project
from macroportal.warehouse.browsing import grid
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables import catalog


@contextmanager
def reading_table(project: Project, name: str) -> Iterator[tuple[Session, Table]]:
    with sessions.reading(project.database) as session:
        yield session, get_table(session, name)


def get_table(session: Session, name: str) -> Table:
    table = grid.open_table(session, name)
    if table is None:
        raise _no_such_table(name)
    return table


def check_exists(project: Project, name: str) -> None:
    """It does not wait for a writer."""
    with sessions.reading(project.database) as session:
        require_table(session, name)


def require_table(session: Session, name: str) -> None:
    if not has_table(session, name):
        raise _no_such_table(name)


def has_table(session: Session, name: str) -> bool:
    return catalog.columns(session, PROJECT_SCHEMA, name) is not None


def _no_such_table(name: str) -> Http404:
    return Http404(_("The project has no table “%(name)s”.") % {"name": name})

"""Comparing two of a project's tables or snapshots, for pages and the API alike."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from macroportal.messages import Conflict
from macroportal.projects.models import Project
from macroportal.warehouse.browsing.comparison import Comparison
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.clients import PATIENCE_SECONDS
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace


@contextmanager
def comparing(
    project: Project,
    names: tuple[str, str],
    keys: Sequence[str],
    columns: Sequence[str] = (),
) -> Iterator[Comparison]:
    """Every query sees the same rows. With no `columns`, all are compared."""
    with sessions.reading(project.database) as session:
        present = catalog.snapshot(session, [*map(checked_name, names)], seconds=PATIENCE_SECONDS)
        for name in (name for name in names if name not in present):
            raise Conflict(
                "The table “%(name)s” does not exist, so there is nothing to compare with.",
                name=name,
            )
        session.execute("set transaction read only")
        space = Workspace.of_project(session)
        before, after = (RowSet.of_table(space, name) for name in names)
        yield Comparison(space, before, after, keys, chosen=columns)

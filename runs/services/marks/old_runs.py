"""What has become of the tables and documents that a run wrote."""

from contextlib import suppress
from functools import cached_property

from macroportal.messages import Problem
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.accesses import Item
from runs.models import Run
from runs.services.marks.contents import contents, document_content


class Since:
    """It looks only when it is asked, and reads only the documents that it is asked about."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def new_content(self, item: Item) -> int | None:
        """None where the item is as the run left it, or that is not known."""
        if item not in self._run.results:
            return None
        is_document = item.kind == "document"
        now = document_content(self._run.project, item.name) if is_document else self._now.get(item)
        return None if now == self._run.results[item] else now

    @cached_property
    def _now(self) -> dict[Item, int]:
        project = self._run.project
        tables = [item for item in map(Item, self._run.results) if item.kind == "table"]
        # A run's page must open even while its project's database is out of reach.
        with suppress(Problem), sessions.reading(project.database) as session:
            return contents(project, session, tables)
        return {}

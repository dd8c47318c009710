"""The exports of a run, or of a call, that no step has used yet, and so no export may replace."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.sql.placeholders import Variables
from workflows.definition.calling import Calling
from workflows.definition.exports import exported_over, handled_paths
from workflows.definition.library import Library, called_by
from workflows.definition.paths import WildcardPath, could_read, fill_path, fill_wildcard
from workflows.definition.step import Effect, Step


class UnusedExports:
    def __init__(self, library: Library) -> None:
        self._library = library
        # By a document's path, the path of the step that exported it.
        self._exporters: dict[str, str] = {}
        self._lock = threading.Lock()

    def note(self, step: Step, path: str, reads: Iterable[Item], written: Iterable[str]) -> None:
        """For work that is kept, or is about to commit. `path` is the step's, in the run."""
        with self._lock:
            for item in reads:
                if item.kind == "document":
                    self._exporters.pop(item.name, None)
            for document in written:
                if step.effect is Effect.DOCUMENTS:
                    # A copy or a rename overwrites only where it was asked to.
                    self._exporters.pop(document, None)
                elif (first := self._exporters.setdefault(document, path)) != path:
                    raise Problem.of(exported_over(document, first))

    def leave_to(self, step: Step, variables: Variables) -> None:
        """Count as used the exports that are meant for a step, whether or not it runs."""
        if not self._exporters:
            return
        own, wildcards = set(), []
        for text in handled_paths(step):
            with suppress(Problem):
                own.add(Documents.checked_path(fill_path(text, variables)))
                if isinstance(text, WildcardPath):
                    wildcards.append(fill_wildcard(text, variables))
        callees = called_by(step, self._library).values() if isinstance(step, Calling) else ()
        texts = (text for c in callees for s in c.document.steps for text in handled_paths(s))
        # Their variables are not known, and a path such as `{file}` would fit every document.
        inside = {text for text in texts if not text.endswith("}")}
        self._drop(
            lambda name, _: (
                name in own
                or any(wildcard.matches(name) for wildcard in wildcards)
                or any(could_read(text, name) for text in inside)
            )
        )

    def failed(self, path: str) -> None:
        """For a step that failed, or whose turn did, with all inside it. The run shows as much."""
        self._drop(lambda _, exporter: f"{exporter}/".startswith(f"{path}/"))

    def _drop(self, test: Callable[[str, str], bool]) -> None:
        with self._lock:
            for document in [name for name, by in self._exporters.items() if test(name, by)]:
                del self._exporters[document]

"""A revision's number means nothing in another project, so an import finds it by its content."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from macroportal.messages import Message, Problem
from workflows.definition.calling import Calling
from workflows.definition.document import Document
from workflows.definition.library import Reference, calling, calling_steps, missing, reference
from workflows.models import Revision, Workflow, stored
from workflows.services.consequences import Consequence
from workflows.services.references import as_today

# A workflow's name and a revision's number.
Pin: TypeAlias = tuple[str, int]


class Repinning:
    """Turns the numbers of a file into those of a project, which has the `present` workflows."""

    def __init__(
        self, present: Mapping[str, Workflow], in_file: list[Document], pinned: dict[Pin, Document]
    ) -> None:
        self._present = present
        self._in_file: dict[str, Document] = {document.name: document for document in in_file}
        self._numbers: dict[Pin, int] = {}
        # The revisions that the project lacks. They get their numbers if saved first, in order.
        self.added: list[Document] = []
        self.doubts: list[Consequence] = []
        graph = {pin: pinned.keys() & set(_pins(document)) for pin, document in pinned.items()}
        try:
            for pin in TopologicalSorter(graph).static_order():
                self._numbers[pin] = self._number(self.repinned(pinned[pin]), pin[1])
        except CycleError as error:
            chain = " → ".join(name for name, _ in error.args[1])
            raise Problem("These call each other in a cycle: %(chain)s.", chain=chain) from None

    def repinned(self, document: Document) -> Document:
        steps = [self._step(s, document) if isinstance(s, Calling) else s for s in document.steps]
        return document.changed(steps=steps)

    def _step(self, step: Calling, holder: Document) -> Calling:
        name, number = reference(step)
        if number is None or not (name in self._present or name in self._in_file):
            return step
        if (name, number) in self._numbers:
            return calling(step, name, self._numbers[name, number])
        # Left as it is, it would run whichever revision has that number, now or later.
        broken = calling(step, missing(f"{name} #{number}"), None)
        if name not in self._present or number > self._present[name].revision:
            return broken
        was = self._callee_before(step, holder)
        if was == reference(step):
            return step
        # The first import of this file may have made the revision that now has the number.
        if was == reference(broken) and name in self._in_file:
            return broken
        if name in self._in_file:
            said = Message(
                "It pins revision %(number)s of “%(name)s”, which the file does not hold, and this "
                "project’s revision of that number may be another. Export the file again, or open "
                "the step after the import and choose what it calls.",
                name=name,
                number=number,
            )
            self.doubts.append(Consequence(holder.name, step.name, said))
            return broken
        said = Message(
            "It pins revision %(number)s of “%(name)s”, which the file does not hold. It will "
            "run this project’s revision of that number: check that it is the one meant.",
            name=name,
            number=number,
        )
        self.doubts.append(Consequence(holder.name, step.name, said))
        return step

    def _callee_before(self, step: Calling, holder: Document) -> Reference | None:
        """What the project's own version of this step calls."""
        old = self._present.get(holder.name)
        was = old.document.steps_by_name.get(step.name) if old else None
        return reference(was) if isinstance(was, Calling) else None

    def _number(self, document: Document, usual: int) -> int:
        workflow, wanted = self._present.get(document.name), _work(document)
        if workflow:
            revisions = workflow.revisions.order_by("number")
            usual_first = sorted(revisions, key=lambda revision: revision.number != usual)
            if same := next(revisions_like(document, usual_first), None):
                return same.number
        added = [_work(other) for other in self.added if other.name == document.name]
        if wanted not in added:
            self.added.append(document)
            added.append(wanted)
        return (workflow.revision if workflow else 0) + added.index(wanted) + 1


def revisions_like(document: Document, revisions: Iterable[Revision]) -> Iterator[Revision]:
    wanted = _work(document)
    return (revision for revision in revisions if _work(as_today(revision)) == wanted)


def _pins(document: Document) -> Iterator[Pin]:
    return ((step.callee, step.revision) for step in calling_steps(document) if step.revision)


def _work(document: Document) -> str:
    """All but the places on the canvas, which change without a revision."""
    steps = [step.model_copy(update={"position": None}) for step in document.steps]
    return stored(document.model_copy(update={"steps": steps}))

"""The enabled steps of a workflow, with those of the workflows that it runs, in one list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from macroportal.warehouse.sql.placeholders import Variables
from workflows.definition.calling import SubWorkflow
from workflows.definition.document import Document
from workflows.definition.fingerprints import Fingerprints
from workflows.definition.library import Library, Reference, reference
from workflows.definition.step import Step

SHORT_PRINT = 10


@dataclass(frozen=True, eq=False)
class UnfoldedStep:
    # Its name, after those of the steps that run it.
    names: tuple[str, ...]
    step: Step
    fingerprint: str
    # The variables of its workflow, and under those the ones of the workflows that run it.
    stored: Variables

    @property
    def short_print(self) -> str:
        return self.fingerprint[:SHORT_PRINT]


def unfolded(document: Document, library: Library) -> list[UnfoldedStep]:
    prints = Fingerprints(library)

    def walk(
        document: Document, outer: UnfoldedStep | None, inside: tuple[Reference, ...]
    ) -> Iterator[UnfoldedStep]:
        names, stored = outer.names if outer else (), outer.stored if outer else {}
        stored = {**stored, **document.variables}
        for step in (step for step in document.ordered_steps if not step.disabled):
            yield (found := UnfoldedStep((*names, step.name), step, prints.of_step(step), stored))
            if not isinstance(step, SubWorkflow) or reference(step) in inside:
                continue
            if callee := library(reference(step)):
                yield from walk(callee.document, found, (*inside, reference(step)))

    return list(walk(document, None, ()))


def summary(steps: Iterable[UnfoldedStep]) -> str:
    """Enough to tell later which steps were added, removed or put in another order."""
    return " ".join(step.short_print for step in steps)

"""A step that is being added or edited, and its place in the workflow."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.web.controls import values_of
from workflows.definition.document import Document, WorkflowType
from workflows.definition.graph import from_here
from workflows.definition.step import Position, Step
from workflows.definition.validation import validate
from workflows.models import Workflow


@dataclass(frozen=True)
class Draft:
    workflow: Workflow
    type: type[Step]
    # None for a new step.
    saved: Step | None
    # The step that a new one follows.
    follows: str | None = None
    position: Position | None = None

    @classmethod
    def of(
        cls, request: HttpRequest, workflow: Workflow, type_name: str, name: str = ""
    ) -> "Draft":
        steps = workflow.document.steps_by_name
        if saved := steps.get(name):
            return cls(workflow, type(saved), saved, position=saved.position)
        if type_name not in Step.types:
            raise Http404(_("The workflow has no such step."))
        follows = request.GET.get("after")
        try:
            position = validate(Position, {axis: request.GET.get(axis) for axis in "xy"})
        except Invalid:
            position = None
        return cls(
            workflow, Step.types[type_name], None, follows if follows in steps else None, position
        )

    @property
    def has_edges(self) -> bool:
        return self.workflow.document.type is not WorkflowType.STANDARD

    @property
    def initial(self) -> dict[str, Any]:
        if self.saved:
            return values_of(self.saved)
        label, taken = _(self.type.label), self.workflow.document.steps_by_name
        names = (f"{label} {number}" if number > 1 else label for number in count(1))
        after = [self.follows] if self.follows and self.has_edges else []
        return {"name": next(name for name in names if name not in taken), "after": after}

    @property
    def earlier(self) -> list[Step]:
        """The steps that run before this one, or that it could be made to wait for."""
        document = self.workflow.document
        if self.has_edges:
            later = from_here(document.graph, self.saved.name) if self.saved else []
            return [step for step in document.steps if step.name not in later]
        return document.steps[: self._place]

    def document_with(self, step: Step) -> Document:
        """The document with this step in it. Raises `Invalid`, with paths from the document."""
        document, old = self.workflow.document, self.saved.name if self.saved else None
        if step.name != old and step.name in document.steps_by_name:
            message = Message("The name “%(name)s” is used twice.", name=step.name)
            raise Invalid([(("steps", self._place, "name"), message)])
        steps = [
            other.model_copy(update={"after": [step.name if n == old else n for n in other.after]})
            for other in document.steps
            if other.name != old
        ]
        steps.insert(self._place, step)
        return document.changed(steps=steps)

    def from_step(self, invalid: Invalid) -> Invalid:
        """The same errors, with paths that start at this step."""
        own = ("steps", self._place)
        return Invalid((path[2:] if path[:2] == own else (), said) for path, said in invalid.errors)

    @property
    def _place(self) -> int:
        names = list(self.workflow.document.steps_by_name)
        if self.saved:
            return names.index(self.saved.name)
        return names.index(self.follows) + 1 if self.follows else len(names)

"""A step that is being added or edited, and its place in the workflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.web.controls import values_of
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document, WorkflowType
from workflows.definition.graph import from_here
from workflows.definition.merging import Choice, Clashing
from workflows.definition.renames import Renames
from workflows.definition.step import Position, Step
from workflows.definition.validation import validate
from workflows.models import Workflow
from workflows.services import merged_saving
from workflows.services.merged_saving import Edit, Opened
from workflows.services.sharing import pinning
from workflows.views.revising import revision_number


@dataclass(frozen=True)
class Draft:
    workflow: Workflow
    # The form is read against this revision, whatever has been saved since.
    opened: Opened
    type: type[Step]
    # None for a new step.
    saved: Step | None
    # The step that a new one follows.
    follows: str | None = None
    position: Position | None = None
    # What the form starts from in place of the saved step: that step with a newer pin.
    upgraded: Step | None = None

    @classmethod
    def of(
        cls, request: HttpRequest, workflow: Workflow, type_name: str, name: str = ""
    ) -> "Draft":
        number = revision_number(request.POST.get("based_on", ""))
        opened = merged_saving.opened(workflow, workflow.revision if number is None else number)
        steps = opened.as_shown.steps_by_name
        if saved := steps.get(name):
            newer, upgraded = revision_number(request.GET.get("upgrade", "")), None
            if isinstance(saved, MacroCall) and newer:
                upgraded = pinning.upgraded(workflow.project, saved, newer)
            return cls(workflow, opened, type(saved), saved, None, saved.position, upgraded)
        if type_name not in Step.types:
            raise Http404(_("The workflow has no such step."))
        follows = after if (after := request.GET.get("after")) in steps else None
        try:
            position = validate(Position, {axis: request.GET.get(axis) for axis in "xy"})
        except Invalid:
            position = None
        return cls(workflow, opened, Step.types[type_name], None, follows, position)

    @property
    def has_edges(self) -> bool:
        return self.opened.document.type is not WorkflowType.STANDARD

    @property
    def initial(self) -> dict[str, Any]:
        if self.saved:
            return values_of(self.upgraded or self.saved)
        label, taken = _(self.type.label), self.opened.document.steps_by_name
        names = (f"{label} {number}" if number > 1 else label for number in count(1))
        after = [self.follows] if self.follows and self.has_edges else []
        return {"name": next(name for name in names if name not in taken), "after": after}

    @property
    def earlier(self) -> list[Step]:
        """The steps that run before this one, or that it could be made to wait for."""
        document = self.opened.document
        if self.has_edges:
            later = from_here(document.graph, self.saved.name) if self.saved else []
            return [step for step in document.steps if step.name not in later]
        return document.steps[: self._place]

    def edit(self, step: Step, choices: Mapping[str, Choice]) -> Edit:
        """Raises `Invalid`, with paths from the document."""
        renames: Renames = {"steps": {self.saved.name: step.name}} if self.saved else {}
        return Edit(self.opened, self._document_with(step), renames, choices)

    def previewed(self, step: Step) -> tuple[Document, str]:
        """What saving would make with “mine” for every clash, and the step's name in it."""
        try:
            merged = merged_saving.merged(self.workflow, self.edit(step, {}))
        except Clashing as clashing:
            choices: dict[str, Choice] = {clash.key: "mine" for clash in clashing.clashes}
            merged = merged_saving.merged(self.workflow, self.edit(step, choices))
        if step.name not in merged.step_names:
            raise Invalid([((), Message("Someone has deleted this step meanwhile."))])
        return merged.document, merged.step_names[step.name]

    def _document_with(self, step: Step) -> Document:
        document, old = self.opened.document, self.saved.name if self.saved else None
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
        names = list(self.opened.document.steps_by_name)
        if self.saved:
            return names.index(self.saved.name)
        return names.index(self.follows) + 1 if self.follows else len(names)

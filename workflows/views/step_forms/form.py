"""The form of one step: its own fields in parts, and the options that all steps share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from django.utils.translation import gettext as _
from pydantic import BaseModel

from macroportal.files.remembered import Remembered
from macroportal.warehouse.sql.values import UNTYPED
from macroportal.web.controls import ABSENT, Choice, Control, Group, Slot
from workflows.definition import fields
from workflows.definition.bundle import Bundle
from workflows.definition.calling import UNTIL, Calling, FanOut, Loop, MacroCall, SubWorkflow
from workflows.definition.document import WorkflowType
from workflows.definition.library import MISSING, calling, missing
from workflows.definition.paths import FolderPath
from workflows.definition.ports import Direction, Port
from workflows.definition.step import Step
from workflows.services.references import call_as_today
from workflows.steps.import_query import ConnectionName
from workflows.views.step_forms.bindings import Bindings
from workflows.views.step_forms.callees import Called, find_called
from workflows.views.step_forms.connections import ConnectionPicker
from workflows.views.step_forms.definitions import PORT_TYPE, DefinitionForm
from workflows.views.step_forms.drafts import Draft
from workflows.views.step_forms.expected import Surroundings, column_types
from workflows.views.step_forms.remembered import RememberedFile
from workflows.views.step_forms.shared_macros import PinChange, SharedChoice
from workflows.views.step_forms.starting_values import starting_inputs
from workflows.views.step_forms.suggestions import Suggestions, suggestions
from workflows.views.step_forms.values import Expected

# The `action` that is posted when another macro or workflow is picked.
CHOOSE = "choose"
# In a step with a target, the fields that say where the rows come from and where they go.
ENDS = (
    "source",
    "sources",
    "left",
    "right",
    "drivers",
    "connection",
    "query",
    "path",
    "folder",
    "pattern",
    "target",
)


@dataclass(frozen=True)
class Part:
    title: str
    controls: Sequence[Control]
    # The part has one control, and the title serves as its label.
    alone: bool = False


class Edges(Control):
    kind = "edges"

    def __init__(self, slot: Slot, names: Sequence[str]) -> None:
        super().__init__(slot)
        posted = slot.posted
        self.options = {
            name: f"after.{name}" in posted if slot.name in posted else name in slot.initial
            for name in names
        }

    def data(self) -> list[str]:
        return [
            name
            for name in dict.fromkeys([*self.slot.initial, *self.options])
            if self.options.get(name)
        ]


class Callee(Choice):
    kind = "callee"


class StepForm(DefinitionForm[Step]):
    def __init__(self, draft: Draft, posted: Mapping[str, str]) -> None:
        self.draft = draft
        self.project = draft.workflow.project
        self._posted = dict(posted)
        self._column_types = cache(partial(column_types, self.project, draft.workflow.document))
        self._expected: dict[tuple[str, str], Expected] = {}
        slug = self._typed("project") if issubclass(draft.type, MacroCall) else ""
        self._shared = SharedChoice(self.project, draft.saved, slug, self._typed("macro"))
        if posted.get("action") == CHOOSE:
            number = self._shared.first_number if slug else None
            self._posted |= {"revision": str(number or ""), "called": ""}
        super().__init__(draft.type, draft.initial, self._posted)

    def step(self) -> Step | None:
        step = self.validated(position=self.draft.position)
        if isinstance(step, Calling) and self.called:
            return call_as_today(step, self.called.revision)
        if isinstance(step, Calling) and self._posted.get("called") and not self._shared.slug:
            # What the form showed was deleted, and its name may have passed to another.
            return calling(step, missing(step.callee), step.revision)
        return step

    def group(self, slot: Slot, keys: Any = None) -> Group:
        if slot.parent is None:
            unseen = {"type", "position", *(() if self.draft.has_edges else ["after"])}
            keys = [key for key in self.model.model_fields if key not in unseen]
        if slot.name == "driver" and self._posted.get("driver.table") == "":
            # A loop loses its driver when that is cleared.
            slot = slot.but(initial=None)
        return super().group(slot, keys)

    def control(self, slot: Slot) -> Control:
        if slot.holds(Remembered):
            return RememberedFile(slot)
        if slot.holds(ConnectionName):
            return ConnectionPicker(slot, self.project)
        if slot.name == "after":
            return Edges(slot, [step.name for step in self.draft.earlier])
        if slot.holds(fields.ProjectSlug):
            return Choice(slot, {slug: slug for slug in self._shared.slugs}, self.project.name)
        if slot.holds(fields.MacroName | fields.WorkflowName):
            names = self._shared.names if self._shared.slug else self._callees
            return Callee(slot, {name: name for name in names}, _("Choose…"))
        if slot.name == "driver.sort":
            # With no default, a list starts with a row to fill in.
            slot = slot.but(default=ABSENT)
        if slot.name == "revision" and self._shared.slug:
            slot = slot.but(help=_("It runs this one until you choose another."))
            return Choice(slot, {n: str(n) for n in self._shared.numbers}, _("Choose…"))
        if slot.name == "revision" and issubclass(self.model, Calling):
            numbers = range(self._callees.get(self._callee, 0), 0, -1)
            return Choice(slot, {number: str(number) for number in numbers}, _("Latest"))
        if slot.name in ("inputs", "outputs") and issubclass(self.model, MacroCall):
            return self._bindings(slot)
        return super().control(slot)

    def expected(self, slot: Slot) -> Expected:
        if PORT_TYPE in slot.extra:
            return super().expected(slot)
        now, at_first = (Surroundings(self._column_types, posted) for posted in (True, False))
        if issubclass(self.model, SubWorkflow) and slot.parent:
            name = slot.parent.inner("key", str, slot.parent.initial)
            kinds = (self._variable_types.get(s.text(name), UNTYPED) for s in (now, at_first))
            return Expected(next(kinds), next(kinds), is_declared=True)
        owner = slot
        while owner.parent and not owner.holds(BaseModel):
            owner = owner.parent
        # A list may hold thousands of values.
        key = slot.name.removeprefix(f"{owner.name}.").partition(".")[0]
        if (owner.name, key) not in self._expected:
            kinds = (surroundings.expected(owner, key) for surroundings in (now, at_first))
            self._expected[owner.name, key] = Expected(next(kinds), next(kinds))
        return self._expected[owner.name, key]

    @cached_property
    def suggestions(self) -> Suggestions:
        wanted = any(
            slot.holds(fields.DocumentPath | FolderPath)
            for slot in Slot("", self.model).fields().values()
        )
        document = self.draft.workflow.document
        return suggestions(self.project, document, self.draft.earlier, with_documents=wanted)

    @property
    def parts(self) -> list[Part]:
        own = {key: c for key, c in self.root.parts.items() if key not in Step.model_fields}
        if issubclass(self.model, Loop):
            each = [*own.pop("driver").children, own.pop("on_error")]
            until = [own.pop(key) for key in (*UNTIL, "max_turns")]
            return [
                Part("", sorted(own.values(), key=_rank)),
                Part(_("Once for each row of a table"), each),
                Part(_("Or again and again"), until),
            ]
        if not issubclass(self.model, MacroCall):
            ends = [own.pop(key) for key in ENDS if key in own] if "target" in own else []
            return [Part("", [*ends, *sorted(own.values(), key=_rank)])]
        # It is drawn with the macro.
        del own["project"]
        first = []
        if isinstance(driver := own.pop("driver", None), Group):
            first = [
                Part(
                    _("Driver"),
                    [driver.parts["table"], own.pop("concurrency"), own.pop("on_error")],
                ),
                Part(_("Table Data Selection"), [driver.parts["columns"]]),
                Part(_("Driver Filter"), [driver.parts["filter"]], alone=True),
            ]
            driver.parts["filter"].label = _("Driver Filter")
            driver.parts["columns"].errors += driver.errors
        bound = [Part(c.label, [c], alone=True) for c in (own.pop("inputs"), own.pop("outputs"))]
        return [*first, Part(_("Macro"), sorted(own.values(), key=_rank)), *bound]

    @property
    def options(self) -> Group:
        shared = Step.model_fields.keys() - {"name", "after"}
        parts = {key: control for key, control in self.root.parts.items() if key in shared}
        return Group(Slot("shared-options", Step, label=_("Options"), default=None), parts)

    @cached_property
    def _callees(self) -> dict[str, int]:
        """The workflows that it may call, with the latest revision of each."""
        others = self.project.workflows.exclude(pk=self.draft.workflow.pk)
        narrow = others.filter if issubclass(self.model, MacroCall) else others.exclude
        return dict(narrow(type=WorkflowType.MACRO).values_list("name", "revision"))

    @property
    def _callee(self) -> str:
        return self._typed("macro" if issubclass(self.model, MacroCall) else "workflow")

    @cached_property
    def called(self) -> Called | None:
        if self._shared.slug:
            return None
        posted = self._posted.get("called", "")
        return find_called(self.project, self._callee, self._typed("revision"), posted)

    @cached_property
    def _bundle(self) -> Bundle | None:
        return self._shared.bundle(self._typed("revision")) if self._shared.slug else None

    @cached_property
    def pin_change(self) -> PinChange | None:
        return self._shared.change_to(self._bundle)

    @property
    def _ports(self) -> list[Port]:
        if self._bundle:
            return self._bundle.macro.document.ports
        return self.called.revision.document.ports if self.called else []

    @cached_property
    def _variable_types(self) -> dict[str, str]:
        """Of the variables that the workflow to run starts with."""
        usual = self.project.typed_variables()
        usual |= self.draft.workflow.document.variables
        usual |= self.called.revision.document.variables if self.called else {}
        return {name: value.type_name or UNTYPED for name, value in usual.items()}

    def _bindings(self, slot: Slot) -> Bindings:
        direction = Direction.INPUT if slot.name == "inputs" else Direction.OUTPUT
        first = self.draft.initial.get("macro") or ""
        # A call whose macro is missing keeps its bindings for the one that takes its place.
        is_same = (self._shared.slug, self._callee) == (
            self.draft.initial.get("project") or "",
            first,
        )
        if not is_same and not first.startswith(MISSING):
            slot = slot.but(initial={})
            if direction is Direction.INPUT and self._posted.get("action") == CHOOSE:
                slot = slot.but(
                    initial=starting_inputs(self._ports, self.suggestions, self._driver_columns)
                )
        to_variables = not issubclass(self.model, FanOut)
        return Bindings(self, slot, self._ports, direction, to_variables=to_variables)

    @property
    def _driver_columns(self) -> list[str]:
        chosen = [
            self._typed(f"driver.columns.{key}.target")
            or self._typed(f"driver.columns.{key}.source")
            for key in self._typed("driver.columns").split()
        ]
        return [*filter(None, chosen)] or self.suggestions.tables.get(
            self._typed("driver.table"), []
        )

    def _typed(self, name: str) -> str:
        return self._posted.get(name, str(self.draft.initial.get(name) or ""))


def _rank(control: Control) -> int:
    """The called macro or workflow comes first, and collapsible fields last."""
    if isinstance(control, Callee):
        return 0
    # A join's date belongs beside its keys.
    return 2 if isinstance(control, Group) and control.foldable and control.name != "as_of" else 1

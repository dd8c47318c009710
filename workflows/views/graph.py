"""A workflow's steps, ready to be drawn by `workflows/graph.html`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2s

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy, ngettext

from macroportal.web.templatetags.web import number, repeated
from workflows.definition.calling import Calling
from workflows.definition.document import Document
from workflows.definition.step import Group, Step
from workflows.services.layout import places

STATES = {
    "queued": gettext_lazy("Queued"),
    "running": gettext_lazy("Running"),
    "succeeded": gettext_lazy("Succeeded"),
    "failed": gettext_lazy("Failed"),
    "stopped": gettext_lazy("Stopped"),
    "skipped": gettext_lazy("Skipped"),
}
SYMBOLS = {
    Group.TABLES: "table",
    Group.CONTROL: "variable",
    Group.FILES: "file-spreadsheet",
    Group.MACROS: "box",
    Group.DIMENSIONS: "sitemap",
    Group.DOCUMENTS: "folder",
    Group.SUB_WORKFLOWS: "route",
}


@dataclass(frozen=True)
class StepState:
    """What is shown on one step. `state` is that of a run's step, such as `failed`."""

    state: str = ""
    rows: int | None = None
    link: str = ""
    warnings: Sequence[str] = ()
    # The steps that use the same table as this one, with no edge to say which comes first.
    unordered: Sequence[str] = ()
    # Whether the run passed over it, and kept an earlier run's work.
    is_kept: bool = False

    @property
    def label(self) -> str:
        if self.is_kept and self.state == "succeeded":
            return gettext("Kept")
        return str(STATES.get(self.state, ""))

    @property
    def row_count(self) -> str:
        words = ngettext("%(rows)s row", "%(rows)s rows", self.rows or 0)
        return words % {"rows": number(self.rows)}

    @property
    def result(self) -> str:
        """For `data-result`, which the editor compares to find the steps that a run changed."""
        return f"{self.state} {self.rows}"


@dataclass(frozen=True)
class Node:
    step: Step
    shown: StepState
    after: Sequence[str]
    x: int
    y: int

    @cached_property
    def key(self) -> str:
        """For element ids, by which HTMX keeps the focus on a step when it redraws."""
        return blake2s(self.step.name.encode(), digest_size=6).hexdigest()

    @property
    def place(self) -> SafeString:
        """The attributes from which `graph.js` draws it and its edges. A name holds no slash."""
        attributes = 'data-step="{}" data-after="{}" data-x="{}" data-y="{}"'
        return format_html(attributes, self.step.name, "/".join(self.after), self.x, self.y)

    @property
    def face(self) -> SafeString:
        """Its name, type and result."""
        step, shown = self.step, self.shown
        return repeated(
            "workflows/node_face.html",
            key=self.key,
            name=step.name,
            label=step.label,
            symbol=self.symbol,
            subject=self.subject,
            disabled=step.disabled,
            shown=StepState(shown.state, shown.rows, is_kept=shown.is_kept),
        )

    @property
    def label(self) -> str:
        return gettext(self.step.label)

    @property
    def symbol(self) -> str:
        return SYMBOLS[self.step.group]

    @property
    def subject(self) -> str:
        """What the step calls, or else what it writes."""
        return self.step.callee if isinstance(self.step, Calling) else self.writes

    @property
    def reads(self) -> str:
        return ", ".join(sorted(self.step.reads))

    @property
    def writes(self) -> str:
        return ", ".join(sorted(self.step.writes))


def graph_data(document: Document, states: Mapping[str, StepState]) -> list[Node]:
    """The steps of any type of workflow, in running order. `states` is by name, and may lack some.

    Load `graph.css` and the module `graph.js` in the page's head, then::

        graph = graph_data(run.document, {"load": StepState("failed", rows=12, link="#load")})
        {% include "workflows/graph.html" with graph=graph %}

    That draws `<div id="graph">`, read-only, with pan and zoom. It is as high as the drawing needs,
    within limits, unless `--graph-height` is set. To refresh it, let HTMX swap it, or anything
    around it, in any way: the script keeps the zoom and the place that was in view.
    """
    found = places(document)
    return [
        Node(step, states.get(step.name, StepState()), document.graph[step.name], *found[step.name])
        for step in document.ordered_steps
    ]

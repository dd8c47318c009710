"""Which steps of a workflow wait for which, and the steps that should and do not."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.tables.publishing import Mode
from workflows.definition.calling import MacroCall, SubWorkflow
from workflows.definition.document import Document, WorkflowType
from workflows.definition.fields import SourceTable
from workflows.definition.graph import Graph, ancestors
from workflows.definition.library import Definition, Library, Reference, called_by
from workflows.definition.step import Step

_READ, _APPEND, _WRITE = "read", "append", "write"


class Race(NamedTuple):
    """A step uses a table that another writes, and no edge says which comes first."""

    step: str
    table: str
    writer: str

    @property
    def message(self) -> Message:
        return race(self.table, self.writer)


def race(name: str, other: str) -> Message:
    return Message(
        "This step and “%(other)s” both use “%(name)s”, one of them writes it, and no edge says "
        "which comes first. Connect the two.",
        name=name,
        other=other,
    )


class StepOrder:
    def __init__(self, document: Document, library: Library) -> None:
        self._document, self._library = document, library

    @cached_property
    def ancestors(self) -> dict[str, set[str]]:
        return ancestors(self._document.graph)

    @cached_property
    def waits(self) -> Graph:
        """The edges, and one more wherever two branches run the same workflow, and so would share
        its tables."""
        found = {name: list(after) for name, after in self._document.graph.items()}
        last: dict[str, str] = {}
        for step in self._document.ordered_steps:
            for name in {name for name, _ in self._run_by(step)}:
                found[step.name] += [last[name]] if name in last else []
                last[name] = step.name
        return found

    @cached_property
    def ends_before(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(before) for name, before in ancestors(self.waits).items()}

    def races(self, only: Collection[str] | None = None) -> Iterator[Race]:
        """As far as the steps' text shows. Two steps may both read a table, or both append."""
        if self._document.type is WorkflowType.STANDARD:
            return
        users: dict[str, list[tuple[str, str]]] = {}
        for step in self._document.ordered_steps:
            if step.disabled or (only is not None and step.name not in only):
                continue
            before, found = self.ends_before[step.name] | {step.name}, {}
            for table, use in sorted(self._uses(step)):
                for other, other_use in users.setdefault(table, []):
                    if other not in before and not use == other_use != _WRITE:
                        reader, writer = (
                            (other, step.name) if other_use == _READ else (step.name, other)
                        )
                        found[table] = Race(reader, table, writer)
                        break
                users[table].append((step.name, use))
            yield from found.values()

    def _run_by(self, step: Step) -> dict[Reference, Definition]:
        return called_by(step, self._library) if isinstance(step, SubWorkflow) else {}

    def _uses(self, outer: Step) -> set[tuple[str, str]]:
        inside = (step for callee in self._run_by(outer).values() for step in callee.document.steps)
        found = set()
        for step in (outer, *(step for step in inside if not step.disabled)):
            appended = step.writes if step.writing is How.APPENDED else set()
            if isinstance(step, MacroCall):
                bindings = step.outputs.values()
                appended = {b.table for b in bindings if b.table and b.mode is Mode.APPEND}
            sources = {text for _, text in step.texts if isinstance(text, SourceTable)}
            uses = {(name, _APPEND if name in appended else _WRITE) for name in step.writes}
            uses |= {
                (name, _READ) for name in step.reads if name not in appended or name in sources
            }
            # Where variables differ, one name may stand for several tables. The run finds out.
            is_plain = step is outer and not isinstance(step, MacroCall)
            found |= {(name, use) for name, use in uses if is_plain or "{" not in name}
        return found

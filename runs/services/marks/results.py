"""Which results are out of date, and why.

A result's origin lists all that it rests on inside its run. What other runs wrote is followed
through their origins in turn, and a view through the tables that it reads.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from uuid import UUID

from macroportal.messages import Message
from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.ledger.origins import Origin
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.tables import catalog
from runs.engine.reuse import wording
from runs.services.marks.contents import contents
from runs.services.marks.edits import NOT_ITEMS, Edits, targets
from workflows.definition.unfolding import unfolded
from workflows.models import Workflow
from workflows.services.finding import library_of, workflows_by_key

MOST_REASONS = 5


@dataclass
class _Run:
    """What the results of one run share. Each source has one content or fingerprint in a run."""

    workflow: int
    steps: str
    sources: dict[str, int | str] = field(default_factory=dict)


class Marks:
    """For some items, and for all that they rest on. It needs the session only while it is made."""

    def __init__(self, project: Project, session: Session, items: Collection[Item]) -> None:
        self.views = view_sources(session)
        self.origins: dict[Item, Origin] = {}
        self.edits: dict[UUID, Edits] = {}
        # By run: the sources that have changed, and those that may be out of date themselves.
        self._changes: dict[UUID, dict[str, Message]] = {}
        self._followed: dict[UUID, set[Item]] = {}
        self._own: dict[Item, dict[str, Message]] = {}
        runs, met = self._load(session, items)
        self.contents = contents(project, session, met) if runs else {}
        if runs:
            self._compare(project, runs)

    def reasons(self, item: Item) -> list[Message]:
        """None for an item that is up to date, or that is no workflow's result."""
        found, seen = dict(self._own_changes(item)), {item}
        for source in sorted(self._upstream(item)):
            further, waiting = dict[str, Message](), [source]
            while waiting:
                if (reached := waiting.pop()) not in seen:
                    seen.add(reached)
                    further |= self._own_changes(reached)
                    waiting += self._upstream(reached) - seen
            # In a cycle, a result's own last write is among the changes.
            further.pop(item, None)
            if further and source not in found:
                found[source] = Message(
                    "It rests on %(item)s, which is out of date.", item=wording.named(source)
                )
            found |= {key: reason for key, reason in further.items() if key not in found}
        return _shortened(found.values())

    def _load(
        self, session: Session, items: Collection[Item]
    ) -> tuple[dict[UUID, _Run], set[Item]]:
        """Returns the runs, and all the items that were met."""
        runs: dict[UUID, _Run] = {}
        writers: dict[str, UUID | None] = {}
        met, loaded, wanted = set(items), set[Item](), set(items)
        while wanted := wanted - loaded:
            loaded |= wanted
            for item, origin in origins.of_items(session, wanted - self.views.keys()).items():
                self.origins[item] = origin
                for one in (*origin.earlier, origin):
                    if one.workflow is not None:
                        run = runs.setdefault(one.run, _Run(one.workflow, one.steps))
                        run.sources.update(one.sources)
            viewed = set[Item]().union(*(self.views[view] for view in wanted & self.views.keys()))
            keys = set[str]().union(*(run.sources for run in runs.values()))
            sources = {Item(key) for key in keys if not key.startswith(NOT_ITEMS)}
            if new := sources - met:
                writers.update(origins.last_runs(session, new))
            met |= sources | viewed
            # What a run wrote itself needs no following.
            others = (k for id, r in runs.items() for k in r.sources if writers.get(k, id) != id)
            wanted = {*viewed, *(sources & self.views.keys()), *map(Item, others)}
        return runs, met

    def _compare(self, project: Project, runs: dict[UUID, _Run]) -> None:
        keys = frozenset(run.workflow for run in runs.values())
        workflows = {w.pk: w for w in workflows_by_key(project.pk, keys) if not w.is_macro}
        library = library_of(project, *workflows.values())
        steps = {pk: unfolded(workflow.document, library) for pk, workflow in workflows.items()}
        are_used = any(key.startswith("variable:") for r in runs.values() for key in r.sources)
        variables = project.typed_variables() if are_used else {}
        # A document that somebody has replaced is no longer what its origin describes.
        self.origins = {
            item: origin
            for item, origin in self.origins.items()
            if origin.content == self.contents[item]
        }
        runs = {id: run for id, run in runs.items() if run.workflow in workflows}
        for id, run in runs.items():
            name = workflows[run.workflow].name
            self.edits[id] = Edits(name, steps[run.workflow], variables, run.sources, run.steps)
            self._changes[id] = self.edits[id].changes() | {
                key: _changed(Item(key), now)
                for key, content in run.sources.items()
                if (now := self.contents.get(Item(key))) not in (None, content)
            }
        for id, run in runs.items():
            self._followed[id] = {
                item
                for item in map(Item, run.sources.keys() & self.origins.keys())
                for origin in self._origins_of(item)
                if origin.run != id and not self.edits[origin.run].is_left_behind(item, origin)
            }

    def _own_changes(self, item: Item) -> dict[str, Message]:
        if item not in self._own:
            self._own[item] = {}
            for origin in self._origins_of(item):
                changes = self._changes[origin.run]
                found = {key: why for key, why in changes.items() if key in origin.sources}
                found.update(self.edits[origin.run].additions(item, origin))
                # Two workflows may each have a step or a variable of one name.
                self._own[item] |= {
                    key if key in self.contents else f"{origin.workflow} {key}": why
                    for key, why in found.items()
                }
        return self._own[item]

    def _upstream(self, item: Item) -> set[Item]:
        if found := self._origins_of(item):
            return {s for one in found for s in self._followed[one.run] if s in one.sources}
        return self.views.get(item, set())

    def _origins_of(self, item: Item) -> list[Origin]:
        """Its last one, and the earlier ones whose workflows could still bring it up to date."""
        if (last := self.origins.get(item)) is None:
            return []
        return [
            origin
            for origin in (*last.earlier, last)
            if (edits := self.edits.get(origin.run))
            and (origin is last or not edits.is_left_behind(item, origin))
        ]


def view_sources(session: Session) -> dict[Item, set[Item]]:
    views = catalog.views(session, with_queries=False)
    return {Item.table(name): set(map(Item.table, view.sources)) for name, view in views.items()}


def of_tables(project: Project, session: Session, names: Iterable[str]) -> dict[str, list[Message]]:
    """The reasons of those that are out of date."""
    items = list(map(Item.table, names))
    marks = Marks(project, session, items)
    return {item.name: reasons for item in items if (reasons := marks.reasons(item))}


def of_steps(workflow: Workflow) -> dict[str, list[Message]]:
    """By step: why what it wrote is out of date."""
    if workflow.is_macro:
        return {}
    writers: dict[Item, set[str]] = {}
    for step in workflow.document.steps:
        for item in () if step.disabled else targets(step):
            writers.setdefault(item, set()).add(step.name)
    with sessions.reading(workflow.project.database) as session:
        items = {*writers, *origins.written_by(session, workflow.pk)}
        marks = Marks(workflow.project, session, items)
    found: dict[str, list[Message]] = {}
    for item in sorted(items):
        if not (reasons := marks.reasons(item)):
            continue
        names, origin = writers.get(item, set()), marks.origins.get(item)
        if origin and origin.workflow == workflow.pk:
            edits = marks.edits[origin.run]
            if writer := edits.writer(origin):
                names.add(writer.names[0])
            elif not edits.is_left_behind(item, origin):
                names.add(origin.step.partition("/")[0])
        for name in names:
            # The results of one step nearly always have the same reasons.
            found.setdefault(name, reasons)
    return found


def _changed(item: Item, now: int | None) -> Message:
    if now == ABSENT:
        return Message("It rests on %(item)s, which no longer exists.", item=wording.named(item))
    return Message("It rests on %(item)s, which has changed.", item=wording.named(item))


def _shortened(reasons: Iterable[Message]) -> list[Message]:
    found = list(dict.fromkeys(reasons))
    if len(found) <= MOST_REASONS:
        return found
    return [*found[:MOST_REASONS], Message("And %(count)s more.", count=len(found) - MOST_REASONS)]

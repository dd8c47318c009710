"""Which finished steps a retry must do again, and which steps it must not run.

A retry passes over finished steps, and so trusts what they left. That fails in two ways: another
turn of a loop, or another run of the workflow, has written over it since; or a step that failed,
and that later steps went past, now succeeds. Any other write is taken for a mend.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from macroportal.messages import Message
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.entries import STEP
from macroportal.warehouse.ledger.writes import is_table, overwritten
from macroportal.warehouse.tables import catalog
from runs.engine.run.environment import Environment
from runs.models import State
from workflows.definition.calling import FanOut
from workflows.definition.document import Document
from workflows.definition.footprints import Footprint
from workflows.definition.graph import ancestors
from workflows.definition.step import Step, Writing


@dataclass(frozen=True)
class Resumption:
    again: set[str] = field(default_factory=set)
    # The steps that must fail instead of running, and why.
    barred: dict[str, Message] = field(default_factory=dict)


def resume(
    environment: Environment,
    session: Session,
    document: Document,
    prefix: str,
    only: Collection[str] | None,
) -> Resumption:
    """Also takes the steps to do again off the ledger."""
    progress = _Progress(environment, session, document, prefix, only)
    progress.follow_failed_steps()
    if progress.pending - progress.barred.keys():
        progress.take_back_what_was_overwritten()
    if progress.again:
        erasure = environment.ledger.erasure
        session.execute(*(erasure(prefix + name, f"{STEP}done") for name in progress.again))
    return Resumption(progress.again, progress.barred)


class _Progress:
    def __init__(
        self,
        environment: Environment,
        session: Session,
        document: Document,
        prefix: str,
        only: Collection[str] | None,
    ) -> None:
        self._environment, self._session = environment, session
        self._document, self._prefix = document, prefix
        self._ancestors = ancestors(document.graph)
        self._footprints = {
            str(s.name): Footprint.of(s, environment.library) for s in document.steps
        }
        # Each with the tables, documents and dimensions that it wrote.
        self._finished: dict[str, set[str]] = {}
        self._skipped: set[str] = set()
        self.pending: set[str] = set()
        self.again: set[str] = set()
        self.barred: dict[str, Message] = {}
        for step in document.steps:
            if done := environment.ledger.read(session, prefix + step.name, STEP).get("done"):
                self._finished[step.name] = set(done["written"])
                if done["state"] == State.SKIPPED:
                    self._skipped.add(step.name)
            elif not step.disabled and (only is None or step.name in only):
                self.pending.add(step.name)

    def follow_failed_steps(self) -> None:
        """What came after a failed step follows it again, or else that step stays failed."""
        for step in self._steps(self.pending):
            later = self._after({step.name}) & self._finished.keys()
            if not (step.continue_on_error and later):
                continue
            # Done again on other rows, these could leave some of what they wrote the first time.
            partial = (
                other.name
                for other in self._steps(later)
                if self._finished[other.name]
                and (other.condition or self._footprints[other.name].writing is Writing.MERGES)
            )
            if obstacle := next(partial, None) or self._obstacle(self.again | later, step.name):
                self.barred[step.name] = Message(
                    "It failed before, and was not tried again: the step “%(step)s” has gone on "
                    "without it, and cannot be done twice.",
                    step=obstacle,
                )
            else:
                self.again |= later

    def take_back_what_was_overwritten(self) -> None:
        """Make it again, or keep the steps that need it from running."""
        in_parts = {step.name for step in self._steps(self.pending) if not step.atomic}
        lost = {name: self._lost(name) for name in {*self._finished, *in_parts}}
        remade = {t for name in self._finished if self._is_repeatable(name) for t in lost[name]}
        writers = {name for name, written in self._finished.items() if written & remade}
        redone = self._with_followers(self.again | writers)
        if not self._obstacle(redone):
            self.again = redone
        for step in self._steps(lost.keys() - self.again):
            for name in sorted(lost[step.name]):
                self._bar_from(name, step, writers_too=name in remade)

    def _lost(self, name: str) -> set[str]:
        """What a step wrote and others have written since, unless it only added to it."""
        environment, footprint = self._environment, self._footprints[name]
        if self._finished.get(name) == set():
            return set()
        found = overwritten(
            self._session,
            [run for run, of in environment.related_runs.items() if of == environment.run.lineage],
            list(environment.related_runs),
            self._prefix,
            name,
        )
        return {table for table in found if not footprint.only_adds_to(table)}

    def _with_followers(self, names: set[str]) -> set[str]:
        """So that no total is left over from the earlier form of a table that is made again."""
        found = set(names)
        for step in self._steps(self._after(names) & self._finished.keys()):
            before = self._steps(found & self._ancestors[step.name])
            tables = {table for other in before for table in self._finished[other.name]}
            variables = {name for other in before for name in other.variables_set}
            uses = variables & {name for _, name in step.variables_used()}
            follows = uses or self._footprints[step.name].reads_any(tables)
            if follows and self._is_repeatable(step.name):
                found.add(step.name)
        return found

    def _is_repeatable(self, name: str) -> bool:
        is_whole = self._document.steps_by_name[name].atomic
        return is_whole and self._footprints[name].writing in (Writing.REPLACES, Writing.MERGES)

    def _obstacle(self, names: set[str], first: str | None = None) -> str | None:
        """A step that keeps these finished ones, after a `first`, from being done again."""
        rebuilt: set[str] = set()
        others_ran = len(set(self._environment.related_runs.values())) > 1
        for step in self._steps({*names, first or ""} - self._skipped):
            written, footprint = self._finished.get(step.name, set()), self._footprints[step.name]
            for later in self._steps(
                {step.name, *self._after({step.name})} & self._finished.keys()
            ):
                if footprint.reads_any(self._finished[later.name] - rebuilt):
                    return later.name
            on_rebuilt = step.atomic and written and written <= rebuilt
            if step.name != first and not (self._is_repeatable(step.name) or on_rebuilt):
                return step.name
            # The file that it read may since have given way to the other run's.
            if step.name != first and others_ran and footprint.reads_fixed_document:
                return step.name
            if footprint.writing is Writing.REPLACES:
                rebuilt |= written
        for step in self._steps(self._after(names) - names):
            # What it has put in a table would go when that is made again.
            has_written = step.name in self._finished or not step.atomic
            if has_written and self._footprints[step.name].writes_any(rebuilt):
                return step.name
        return None

    def _bar_from(self, name: str, writer: Step, *, writers_too: bool) -> None:
        # A fan-out that went on would put its other results beside those of the other run.
        barred = {str(writer.name)} & self.pending if isinstance(writer, FanOut) else set()
        for step in self._after({writer.name}) & (self.pending | self.again):
            footprint = self._footprints[step]
            writes = writers_too and footprint.writes_any([name])
            if writes or footprint.reads_any([name, *self._views]) or not is_table(name):
                barred.add(step)
        reason = Message(
            "It needs “%(name)s” as the step “%(step)s” left it, but another turn or run has "
            "written that since, and the step cannot be done twice. Start a new run for what is "
            "missing.",
            name=name.strip(),
            step=writer.name,
        )
        self.barred = dict.fromkeys(barred, reason) | self.barred

    @cached_property
    def _views(self) -> list[str]:
        return [table.name for table in catalog.list_tables(self._session) if table.is_view]

    def _steps(self, names: Collection[str]) -> list[Step]:
        return [step for step in self._document.ordered_steps if step.name in names]

    def _after(self, names: set[str]) -> set[str]:
        return {name for name, before in self._ancestors.items() if before & names}

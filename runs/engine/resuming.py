"""Which finished steps a retry must do again, and which steps it must not run.

A retry passes over finished steps, and so trusts the tables that they left. That fails in two ways:
another turn of a loop, or another run of the workflow, has written those tables since; or a step
that failed, and that later steps went past, now succeeds. Any other write is taken for a mend.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile

from macroportal.messages import Message
from macroportal.warehouse.ledger import Write, last_writes
from macroportal.warehouse.placeholders import could_be
from macroportal.warehouse.sessions import Session
from runs.engine.environment import Environment
from runs.models import State
from workflows.definition.document import Document
from workflows.definition.footprints import Footprint, Writing
from workflows.definition.graph import from_here
from workflows.definition.step import Step

# The ledger's units for a step start so, and end in `begun` or `done`.
STEP = "step:"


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
    ledger = environment.ledger
    progress = _Progress(environment, session, document, prefix)
    for step in document.ordered_steps:
        if done := ledger.read(session, prefix + step.name, STEP).get("done"):
            progress.finished[step.name] = set(done["tables"])
            if done["state"] == State.SKIPPED:
                progress.skipped.add(step.name)
        elif not step.disabled and (only is None or step.name in only):
            progress.pending.add(step.name)
    if progress.finished and progress.pending:
        progress.follow_failed_steps()
        if progress.pending - progress.barred.keys():
            progress.take_back_tables()
    if progress.again:
        session.execute(*(ledger.erasure(prefix + name, f"{STEP}done") for name in progress.again))
    return Resumption(progress.again, progress.barred)


@dataclass
class _Progress:
    environment: Environment
    session: Session
    document: Document
    prefix: str
    # Each with the tables that it wrote.
    finished: dict[str, set[str]] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)
    pending: set[str] = field(default_factory=set)
    again: set[str] = field(default_factory=set)
    barred: dict[str, Message] = field(default_factory=dict)

    def follow_failed_steps(self) -> None:
        """What came after a failed step follows it again, or else that step stays failed."""
        for step in self._steps(self.pending):
            if not step.continue_on_error:
                continue
            if not (later := self.finished.keys() & self._from(step.name)):
                continue
            if obstacle := self._obstacle(self.again | later, first=step.name):
                self.barred[step.name] = Message(
                    "It failed before, and was not tried again: the step “%(step)s” has gone on "
                    "without it, and cannot be done twice.",
                    step=obstacle,
                )
            else:
                self.again |= later

    def take_back_tables(self) -> None:
        """Make again the tables that another turn or run has written, or keep steps off them."""
        lost = {
            name: {table for table in tables if self._is_overwritten(table, name)}
            for name, tables in self.finished.items()
        }
        replaced = {t for n in lost if self._writing(n) is Writing.REPLACES for t in lost[n]}
        writers = {name for name, tables in self.finished.items() if tables & replaced}
        if not self._obstacle(self.again | writers):
            self.again |= writers
        for name in lost.keys() - self.again:
            for table in sorted(lost[name]) if self._writing(name) is not Writing.ADDS else ():
                self._bar_from(table, name, writers_too=table in replaced)

    def _bar_from(self, table: str, writer: str, *, writers_too: bool) -> None:
        for step in self._steps(self.pending | self.again):
            footprint = self._footprint(step.name)
            names = footprint.reads | footprint.writes if writers_too else footprint.reads
            if any(could_be(name, table) for name in names):
                self.barred[step.name] = Message(
                    "It needs “%(name)s” as the step “%(step)s” left it, but another turn or run "
                    "has written that table since, and that step cannot be done twice. Start a "
                    "new run for what is missing.",
                    name=table,
                    step=writer,
                )

    def _obstacle(self, names: set[str], first: str | None = None) -> str | None:
        """A step that keeps these finished ones, after a `first`, from being done again."""
        rebuilt: set[str] = set()
        for step in self._steps({*names, first} if first else names):
            tables, writing = self.finished.get(step.name, set()), self._writing(step.name)
            if step.name in self.skipped:
                continue
            for later in self._steps(self.finished.keys() & self._from(step.name)):
                changed = self.finished[later.name] - rebuilt
                if any(could_be(n, t) for n in self._footprint(step.name).reads for t in changed):
                    return later.name
            repeatable = writing is Writing.REPLACES or (tables and tables <= rebuilt)
            if step.name != first and not (step.atomic and repeatable):
                return step.name
            rebuilt |= tables
        following = {later for name in names for later in self._from(name)} - names
        for step in self._steps(following):
            # What it has put in a table would go when that is made again.
            has_written = step.name in self.finished or not step.atomic
            writes = self._footprint(step.name).writes
            if has_written and any(could_be(n, t) for n in writes for t in rebuilt):
                return step.name
        return None

    def _is_overwritten(self, table: str, writer: str) -> bool:
        run, lineages = self.environment.run, self.environment.related_runs
        writes = last_writes(self.session, table)

        def is_under(write: Write, start: str) -> bool:
            return lineages.get(write.run) == run.lineage and f"{write.step}/".startswith(start)

        since = takewhile(lambda write: not is_under(write, f"{self.prefix}{writer}/"), writes)
        return any(write.run in lineages and not is_under(write, self.prefix) for write in since)

    def _steps(self, names: Collection[str]) -> list[Step]:
        return [step for step in self.document.ordered_steps if step.name in names]

    def _from(self, name: str) -> list[str]:
        return from_here(self.document.graph, name)

    def _footprint(self, name: str) -> Footprint:
        return Footprint.of(self.document.steps_by_name[name], self.environment.library)

    def _writing(self, name: str) -> Writing:
        return self._footprint(name).writing

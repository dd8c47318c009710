"""One run of one workflow's steps: a run's own, a sub-workflow's, or a loop's turn."""

import json
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from macroportal.messages import Message
from macroportal.warehouse.sql.placeholders import Variables, evaluate
from macroportal.warehouse.sql.values import Value
from runs.engine.reuse.work import Level, Place, Sources, step_source
from runs.engine.run.environment import Environment
from runs.engine.run.records import described
from workflows.definition.calling import MacroCall, SubWorkflow
from workflows.definition.document import Document
from workflows.definition.fingerprints import fingerprint_of
from workflows.definition.order import StepOrder
from workflows.definition.scopes import Scope
from workflows.definition.step import Step


class Turn(NamedTuple):
    number: int
    # Its row's key among the driver's.
    key: str
    row: Variables

    @classmethod
    def numbered(cls, number: int) -> "Turn":
        """Of a loop with no driver."""
        return cls(number, str(number), {})

    def described(self, reason: Message) -> Message:
        if self.row:
            return described(self.row, reason)
        return Message("In turn %(number)s: %(reason)s", number=self.number, reason=reason)


@dataclass
class Frame:
    environment: Environment
    document: Document
    scope: Scope
    # The step that runs it.
    outer: Place | None = None
    turn: Turn | None = None
    # The variables that each step has set.
    set_by: dict[str, Variables] = field(default_factory=dict)

    @property
    def order(self) -> StepOrder:
        return self.environment.order_of(self.document)

    def path(self, step: Step) -> str:
        number = f"{self.turn.number}/" if self.turn else ""
        return f"{self.outer.path}/{number}{step.name}" if self.outer else str(step.name)

    def place(self, step: Step, scope: Scope) -> Place:
        outer = self.outer
        prefix = f"{outer.key}/{self.turn.key if self.turn else ''}/" if outer else ""
        level = Level(prefix, step.name, self.order.ends_before[step.name])
        levels = (*outer.levels, level) if outer else (level,)
        own: Sources = frozenset(self._definitions([level.name for level in levels], step, scope))
        sources, read = (outer.sources | own, outer.read) if outer else (own, frozenset())
        return Place(self.path(step), prefix + step.name, levels, sources, read)

    def scope_of(self, step: Step) -> Scope:
        """A step sees only what was set by the steps that it waits for."""
        return self.scope.after(self._assigned(self.order.ancestors[step.name]))

    def child(
        self,
        step: SubWorkflow,
        document: Document,
        place: Place,
        carried: Variables,
        turn: Turn | None = None,
    ) -> "Frame":
        """`carried` is what the loop's earlier turns have set."""
        scope, row = self.scope_of(step), turn.row if turn else {}
        outer = {**scope, **carried, **row}
        own = {**row, **{name: evaluate(value, outer) for name, value in step.variables.items()}}
        return Frame(
            self.environment,
            document,
            scope.of_child(document.variables, own, carried),
            place,
            turn,
        )

    def handed_back(self) -> dict[str, Value]:
        """What it has set stays set for its caller."""
        return {k: v for k, v in self._assigned(self.set_by).items() if k not in self.scope.own}

    def _assigned(self, by: Container[str]) -> dict[str, Value]:
        names = (step.name for step in self.document.ordered_steps) if self.set_by else ()
        return {k: v for name in names if name in by for k, v in self.set_by.get(name, {}).items()}

    def _definitions(self, names: list[str], step: Step, scope: Scope) -> Iterator[tuple[str, str]]:
        """The step, and the stored variables that it uses, for the marks on its results."""
        prints = self.environment.fingerprints
        yield step_source(names), prints.of_step(step)
        used = [(name, scope.source(name)) for _, name in step.variables_used() if name in scope]
        if isinstance(step, MacroCall):
            used += [
                (name, "project") for name in prints.of_macro(step).variables & scope.project.keys()
            ]
        for name, source in used:
            if source in ("project", "stored"):
                where = names[:-1] if source == "stored" else None
                value = getattr(scope, source)[name]
                yield "variable:" + json.dumps([name, where]), fingerprint_of(value)
            else:
                # A value that is given or set may take the type of the stored one.
                where = names[:-1] if name in scope.stored else None
                usual = scope.stored.get(name) or scope.project.get(name)
                yield "variable:" + json.dumps([name, where, "type"]), usual.type if usual else ""

"""How a workflow's definition differs from the one that a run used."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

from django.conf import settings

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger.origins import Origin
from macroportal.warehouse.sql.placeholders import Variables, could_be
from runs.engine.reuse import wording
from runs.engine.reuse.work import zone_source
from workflows.definition.calling import MacroCall
from workflows.definition.fields import DimensionName, TargetDocument
from workflows.definition.fingerprints import fingerprint_of
from workflows.definition.step import Effect, Step
from workflows.definition.unfolding import SHORT_PRINT, UnfoldedStep, summary

Names = tuple[str, ...]
# How those of a result's sources start that are compared here.
NOT_ITEMS = ("step:", "variable:", "zone:")


def targets(step: Step) -> set[Item]:
    """What its text says that it writes, `{name}` and all."""
    found = set(map(Item.table, step.writes))
    for _, text in step.texts:
        if isinstance(text, TargetDocument):
            found.add(Item.document(text))
        elif isinstance(text, DimensionName) and step.effect is Effect.DIMENSIONS:
            found.add(Item.dimension(text))
    return found


def _fits(target: Item, item: str) -> bool:
    return target == item or ("{" in target and could_be(target, item))


class Edits:
    """Since one run. `sources` is all that its results rest on, and `then` its steps' summary."""

    def __init__(
        self,
        workflow: str,
        steps: list[UnfoldedStep],
        project: Variables,
        sources: Mapping[str, int | str],
        then: str,
    ) -> None:
        self._workflow, self._steps, self._project = workflow, steps, project
        self._sources, self._then = sources, then
        self._by_names = {step.names: step for step in steps}
        self._used: dict[Names, str] = {
            tuple(json.loads(key.removeprefix("step:"))): key
            for key in sources
            if key.startswith("step:")
        }
        before, now = Counter(then.split()), Counter(step.short_print for step in steps)
        self._fewer, self._more = before - now, now - before

    def changes(self) -> dict[str, Message]:
        """By the source that each concerns."""
        zones = {key for key in self._sources if key.startswith("zone:")}
        found = dict.fromkeys(zones - {zone_source(settings.TIME_ZONE)}, wording.OTHER_ZONE)
        found.update(self._reordered())
        for names, key in self._used.items():
            if self.same_step(names) is None:
                found[key] = self._step_changed(names)
        for key, (name, where, *only_type) in self._variables.items():
            value = self._values(name, where).get(name)
            if only_type:
                if (value.type if value else "") != self._sources[key]:
                    found[key] = Message("The variable “%(name)s” has another type.", name=name)
            elif value is None or fingerprint_of(value) != self._sources[key]:
                found[key] = wording.variable_changed(name)
        return found

    def additions(self, item: Item, origin: Origin) -> Iterator[tuple[str, Message]]:
        """The new steps that write this result, or something that it rests on."""
        for step, written, sources in self._added:
            if self._used.get(step.names) in origin.sources:
                continue
            own: list[str] = [item] if any(_fits(target, item) for target in written) else []
            if touched := own or sorted(sources & origin.sources.keys()):
                yield f"added:{step.names}", self._step_added(step, touched[0])

    def same_step(self, names: Names) -> UnfoldedStep | None:
        """Today's step that does what the run's step of these names did, under any name."""
        fingerprint = str(self._sources.get(self._used.get(names, ""), ""))
        if (step := self._by_names.get(names)) and step.fingerprint == fingerprint:
            return step
        if fingerprint[:SHORT_PRINT] in self._fewer:
            return None
        alike = (step for step in self._steps if step.fingerprint == fingerprint)
        return min(alike, key=lambda step: step.names in self._used, default=None)

    def writer(self, origin: Origin) -> UnfoldedStep | None:
        """Today's step for the last one that wrote a result, unless that has changed."""
        path = origin.step.split("/")
        fitting = (n for n in self._by_last_name.get(path[-1], ()) if n[0] == path[0])
        return next(filter(None, map(self.same_step, fitting)), None)

    def is_left_behind(self, item: Item, origin: Origin) -> bool:
        """Whether no step writes it any more, so that no run can bring it up to date."""
        return not self.writer(origin) and not any(_fits(t, item) for t in self._targets)

    @cached_property
    def _by_last_name(self) -> dict[str, list[Names]]:
        found: dict[str, list[Names]] = {}
        for names in self._used:
            found.setdefault(names[-1], []).append(names)
        return found

    @cached_property
    def _targets(self) -> set[Item]:
        return set[Item]().union(*(targets(step.step) for step in self._steps))

    @cached_property
    def _variables(self) -> dict[str, list[Any]]:
        keys = (key for key in self._sources if key.startswith("variable:"))
        return {key: json.loads(key.removeprefix("variable:")) for key in keys}

    @cached_property
    def _added(self) -> list[tuple[UnfoldedStep, set[Item], set[str]]]:
        """Each with its targets, and with the run's sources among what it writes or sets."""
        found = []
        for step in (step for step in self._steps if step.short_print in self._more):
            if step.names in self._used and self.same_step(step.names) is step:
                continue
            written, assigned = targets(step.step), step.step.variables_set
            sources = {key for key in self._sources for target in written if _fits(target, key)}
            sources |= {key for key, (name, *_) in self._variables.items() if name in assigned}
            found.append((step, written, sources))
        return found

    def _values(self, name: str, where: list[str] | None) -> Variables:
        """Those that a step sees now, where the run took a variable from a workflow or, with no
        `where`, from the project."""
        for names in self._used:
            step = self.same_step(names) or self._by_names.get(names)
            if step is None or name not in step.stored:
                continue
            if where is not None and list(names[:-1]) == where:
                return step.stored
            # A workflow's variable that is new hides the project's.
            is_new = all(v[:2] != [name, list(names[:-1])] for v in self._variables.values())
            if where is None and is_new and any(n == name for _, n in step.step.variables_used()):
                return step.stored
        return self._project

    def _reordered(self) -> Iterator[tuple[str, Message]]:
        """Two steps have changed places, and one writes a table that the other uses."""
        if summary(self._steps) == self._then:
            return
        then = self._then.split()
        single = {short for short, count in Counter(then).items() if count == 1} - self._more.keys()
        places = {short: place for place, short in enumerate(then) if short in single}
        steps = [step for step in self._steps if step.short_print in places]
        if [step.short_print for step in steps] == [s for s in places if s not in self._fewer]:
            return
        keys = {self.same_step(names): key for names, key in self._used.items()}
        tables = {step: (step.step.reads, step.step.writes) for step in steps}
        for first, second in combinations(steps, 2):
            if places[first.short_print] < places[second.short_print]:
                continue
            (reads, writes), (other_reads, other_writes) = tables[first], tables[second]
            if writes & (other_reads | other_writes) or reads & other_writes:
                message = Message(
                    "In “%(workflow)s”, the step “%(step)s” now comes before “%(other)s”.",
                    workflow=self._workflow,
                    step=" / ".join(first.names),
                    other=" / ".join(second.names),
                )
                yield from ((keys[step], message) for step in (first, second) if step in keys)

    def _step_changed(self, names: Names) -> Message:
        said = {"workflow": self._workflow, "step": " / ".join(names)}
        if names not in self._by_names:
            return Message(
                "In “%(workflow)s”, the step “%(step)s” was removed or disabled.", **said
            )
        if isinstance(self._by_names[names].step, MacroCall):
            return Message(
                "In “%(workflow)s”, the step “%(step)s” or its macro has changed.", **said
            )
        return Message("In “%(workflow)s”, the step “%(step)s” has changed.", **said)

    def _step_added(self, step: UnfoldedStep, source: str) -> Message:
        said = {"workflow": self._workflow, "step": " / ".join(step.names)}
        if source in self._variables:
            return Message(
                "In “%(workflow)s”, the step “%(step)s” is new or has changed, and sets the "
                "variable “%(name)s”.",
                name=self._variables[source][0],
                **said,
            )
        return Message(
            "In “%(workflow)s”, the step “%(step)s” is new or has changed, and writes %(item)s.",
            item=wording.named(Item(source)),
            **said,
        )

"""Whether the values that a step passes on are used, and what one turn leaves to the next."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from unicodedata import normalize

from macroportal.messages import FieldPath, Message, Problem
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.placeholders import could_be
from workflows.definition.calling import FanOut, MacroCall, SubWorkflow
from workflows.definition.document import Document
from workflows.definition.fields import SourceTable, TargetDocument
from workflows.definition.library import Library, Reference, called_by, reference
from workflows.definition.ports import PortKind
from workflows.definition.step import Step


@dataclass(frozen=True)
class Inside:
    """The workflow that a step runs, with all that this runs in turn."""

    step: SubWorkflow
    library: Library

    @cached_property
    def steps(self) -> list[Step]:
        """In the order in which they first run."""
        seen: set[Reference] = set()

        def walk(caller: SubWorkflow) -> Iterator[Step]:
            if reference(caller) not in seen and (callee := self.library(reference(caller))):
                seen.add(reference(caller))
                for step in callee.document.ordered_steps:
                    yield step
                    yield from walk(step) if isinstance(step, SubWorkflow) else ()

        return list(walk(self.step))

    def ignored_variables(self) -> Iterator[tuple[FieldPath, Message]]:
        documents = (callee.document for callee in called_by(self.step, self.library).values())
        known = _used(self.steps).union(*(document.variables for document in documents))
        for name in sorted(self.step.variables.keys() - known):
            message = Message(
                "“%(workflow)s” uses no variable “%(name)s”, so its value would be ignored. "
                "Remove it, or correct its name.",
                workflow=self.step.workflow,
                name=name,
            )
            spelled = {other.lower(): other for other in known - self.step.variables.keys()}
            for meant in get_close_matches(name.lower(), spelled, n=1):
                message = Message(
                    "%(reason)s Did you mean “%(meant)s”?", reason=message, meant=spelled[meant]
                )
            yield ("variables", name), message

    def check_driver(self, columns: Collection[str], turns: int) -> Iterator[Message]:
        """Gives warnings, and raises a problem for a column that is misspelt."""
        used = _used(self.steps) - self.step.variables.keys()
        used |= {name for path, name in self.step.variables_used() if path[0] == "variables"}
        _refuse_misspelt(columns, used)
        if turns > 1 and used.isdisjoint(columns) and not self.carried:
            yield Message(
                "“%(workflow)s” uses none of the driver’s columns (%(columns)s), so every turn "
                "does the same. Name a column after the variable that it stands for.",
                workflow=self.step.workflow,
                columns=", ".join(columns),
            )
        for name in sorted(self._built_up(conditionally=True) & self._reset - set(columns)):
            yield Message(
                "“%(name)s” starts again from its given value in each turn, so what a turn sets is "
                "lost to the next. To carry it on, declare it only in the workflow that holds the "
                "loop. If it is meant to start again, set it in the turn’s first step.",
                name=name,
            )

    def check_carried(self, holder: Document, columns: Collection[str]) -> None:
        """Raises a problem where a turn's own value would hide the one that it is to build on."""
        opening = set(holder.variables).union(*(step.variables_set for step in holder.steps))
        hidden = self._reset - {*self.step.variables, *columns}
        for name in sorted(self._built_up(conditionally=True) & hidden & opening):
            raise Problem(
                "“%(workflow)s” declares “%(name)s” too, so each turn would start again and lose "
                "what the turn before set. To carry it on, remove it from the variables of "
                "“%(workflow)s”. If it is meant to start again, set it in the turn’s first step.",
                workflow=self.step.workflow,
                name=name,
            )

    @cached_property
    def carried(self) -> list[str]:
        """The variables and tables that a turn seems to take over from the turn before."""
        variables = self._built_up(conditionally=False) - self._reset
        found = [f"{{{name}}}" for name in sorted(variables)]
        written = {name for step in self._enabled for name in step.writes}
        made: set[str] = set()
        for step in self._enabled:
            read = {text for _, text in step.texts if isinstance(text, SourceTable)}
            tables = set[str]().union(read, *(mentions(text).reads for text in step.sql_texts))
            if step.writing not in (How.REPLACED, How.APPENDED, How.DROPPED):
                tables |= step.writes
                found += [] if step.writes else [step.name]
            found += (
                name
                for name in sorted(tables - made)
                if any(could_be(name, other) or could_be(other, name) for other in written)
            )
            if step.writing is How.REPLACED and not step.condition:
                made |= step.writes
        return found

    def _built_up(self, *, conditionally: bool) -> set[str]:
        """The variables that a turn reads before it sets them, even `conditionally`."""
        read: set[str] = set()
        settled: set[str] = set()
        for step in self._enabled:
            read |= _used([step]) - settled
            if conditionally or not step.condition:
                settled |= step.variables_set
        return read & {name for step in self._enabled for name in step.variables_set}

    @property
    def _enabled(self) -> list[Step]:
        return [step for step in self.steps if not step.disabled]

    @property
    def _reset(self) -> set[str]:
        callee = self.library(reference(self.step))
        return {*self.step.variables, *(callee.document.variables if callee else ())}


def check_bindings(step: FanOut, columns: Collection[str]) -> None:
    """Raises a problem for a driver column that is misspelt."""
    used = {
        name
        for path, name in step.variables_used()
        if path[0] in ("inputs", "outputs") and (path[-1] == "value" or name not in step.inputs)
    }
    _refuse_misspelt(columns, used)


def unkept_outputs(step: MacroCall, macro: Document) -> Iterator[Message]:
    """For a call that keeps nothing: no output, and no file."""
    exports = any(isinstance(text, TargetDocument) for s in macro.steps for _, text in s.texts)
    for port in [] if step.outputs or exports else macro.outputs:
        if port.kind is PortKind.TABLE:
            yield Message(
                "The output “%(port)s” has no destination, so its rows are written nowhere.",
                port=port.name,
            )


def _used(steps: Iterable[Step]) -> set[str]:
    return {name for step in steps for _, name in step.variables_used()}


def _refuse_misspelt(columns: Collection[str], used: set[str]) -> None:
    """With a column `Month`, `{month}` would have its stored value for every row."""
    for column in sorted(set(columns) - used):
        for name in sorted(used - set(columns)):
            if _differ_by_a_slip(column, name):
                raise Problem(
                    "Nothing uses the driver’s column “%(column)s”, while “%(name)s” would be the "
                    "same for every row. Under the driver’s Columns, rename it to “%(name)s”, or "
                    "leave it out.",
                    column=column,
                    name=name,
                )


def _differ_by_a_slip(first: str, second: str) -> bool:
    """By capitals, accents, spaces or one letter. Drivers have columns to spare, so `period_end`
    is not taken for `period`."""
    a, b = (re.sub(r"[\W_]", "", normalize("NFKD", name.casefold())) for name in (first, second))
    if re.findall(r"\d", a) != re.findall(r"\d", b) or abs(len(a) - len(b)) > 1:
        return False
    shared = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
    return sorted(a) == sorted(b) or shared >= max(len(a) - 1, len(b) - 1, 4)

"""What a step does to the project's tables, with the workflows that it runs."""

from dataclasses import dataclass
from enum import Enum, auto

from macroportal.warehouse.mentions import mentions
from macroportal.warehouse.publishing import Mode
from workflows.definition.calling import MacroCall, SubWorkflow
from workflows.definition.fields import ChangedTable, Script, SourceTable
from workflows.definition.library import Library, reachable, reference
from workflows.definition.step import Effect, Step

_REMOVING = {"delete", "update", "merge", "truncate", "drop", "create", "alter", "do", "call"}


class Writing(Enum):
    # Done twice, it leaves what it leaves when done once. So does a step that writes nothing.
    REPLACES = auto()
    ADDS = auto()
    CHANGES = auto()


@dataclass(frozen=True)
class Footprint:
    # Names as they are written, `{name}` and all. A table that is only changed is not read.
    reads: frozenset[str]
    writes: frozenset[str]
    writing: Writing

    @classmethod
    def of(cls, step: Step, library: Library) -> "Footprint":
        steps = [step]
        if isinstance(step, SubWorkflow) and (child := library(reference(step))):
            inside = [child, *reachable(child.document, library).values()]
            steps += [inner for definition in inside for inner in definition.document.steps]
        named = {text for s in steps for _, text in s.texts if isinstance(text, SourceTable)}
        in_sql = {name for s in steps for text in s.sql_texts for name in mentions(text).reads}
        writes = frozenset(name for s in steps for name in s.writes)
        return cls(frozenset({*named, *in_sql}), writes, _writing(step))


def _writing(step: Step) -> Writing:
    if isinstance(step, MacroCall):
        modes = {binding.mode is Mode.REPLACE for binding in step.outputs.values()}
        if len(modes) > 1:
            return Writing.CHANGES
        return Writing.ADDS if False in modes else Writing.REPLACES
    if scripts := [text for text in step.sql_texts if isinstance(text, Script)]:
        return Writing.CHANGES if scripts[0].template.words & _REMOVING else Writing.ADDS
    if step.effect in (Effect.DOCUMENTS, Effect.SUB_WORKFLOW):
        return Writing.CHANGES
    if any(isinstance(text, ChangedTable) for _, text in step.texts):
        return Writing.ADDS if step.only_adds else Writing.CHANGES
    return Writing.REPLACES

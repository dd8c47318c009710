"""What a step does to the project's tables, with the workflows that it runs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.placeholders import could_be
from workflows.definition.calling import SubWorkflow
from workflows.definition.fields import (
    DocumentPath,
    SourceTable,
    TargetDocument,
)
from workflows.definition.library import Library, called_by
from workflows.definition.step import Step, Writing


@dataclass(frozen=True)
class Footprint:
    # The step, and then those of the workflows that it runs.
    steps: list[Step]

    @classmethod
    def of(cls, step: Step, library: Library) -> "Footprint":
        inside = called_by(step, library).values() if isinstance(step, SubWorkflow) else ()
        return cls([step, *(inner for callee in inside for inner in callee.document.steps)])

    @property
    def writing(self) -> Writing:
        return self.steps[0].writing

    @property
    def reads_fixed_document(self) -> bool:
        paths = (text for _, text in self.steps[0].texts if isinstance(text, DocumentPath))
        return any(not path.variables and not isinstance(path, TargetDocument) for path in paths)

    def reads_any(self, tables: Collection[str]) -> bool:
        """A table that is only changed is not read."""
        named = (t for step in self.steps for _, t in step.texts if isinstance(t, SourceTable))
        in_sql = (n for step in self.steps for text in step.sql_texts for n in mentions(text).reads)
        return _any_fits([*named, *in_sql], tables)

    def writes_any(self, tables: Collection[str]) -> bool:
        return any(_any_fits(step.writes, tables) for step in self.steps)

    def only_adds_to(self, table: str) -> bool:
        writers = (step for step in self.steps if _any_fits(step.writes, [table]))
        return {step.writing for step in writers} == {Writing.ADDS}


def _any_fits(names: Iterable[str], tables: Collection[str]) -> bool:
    return any(could_be(name, table) for name in names for table in tables)

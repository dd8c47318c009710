"""Steps that make or change a table. Each says what it would do, apart from doing it."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar

from psycopg import sql

from macroportal.messages import LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.connection.refusals import in_plain_words
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.total_rows import note_in_result, note_in_sql_result
from workflows.definition.context import Report, StepContext
from workflows.definition.fields import ChangedTable, TargetTable, field
from workflows.definition.step import Step


class Level(Enum):
    NOTE = auto()
    WARNING = auto()
    FAILURE = auto()


class Reaction(LabelledEnum):
    """What an author wants done when a guard finds something."""

    WARN = "warn", translatable("Warn")
    FAIL = "fail", translatable("Fail")
    ALLOW = "allow", translatable("Allow")

    @property
    def level(self) -> Level | None:
        return {Reaction.WARN: Level.WARNING, Reaction.FAIL: Level.FAILURE}.get(self)


@dataclass(frozen=True)
class Remark:
    level: Level
    message: Message
    # The query for the rows that it is about.
    rows: sql.Composable | None = None

    def report(self, context: StepContext) -> None:
        if self.rows:
            context.keep_sample(self.rows)
        self.say(context.report)

    def say(self, report: Report) -> None:
        if self.level is Level.FAILURE:
            raise Problem.of(self.message)
        said = report.notes if self.level is Level.NOTE else report.warnings
        said.append(self.message)


@dataclass(frozen=True)
class Guard:
    """Looks in the sources for what would make the result mislead, such as unmatched rows."""

    # It gives one row, or none if all is well.
    query: sql.Composable
    # Takes that row, and the row count of a table that the step makes.
    judge: Callable[[dict[str, Any], int], Iterable[Remark]]


@dataclass(frozen=True)
class Description:
    # The result; or for a change in place, the rows that are added, changed or removed.
    query: sql.Composable
    guards: Sequence[Guard] = ()
    # What the sources' columns alone give to say.
    remarks: Sequence[Remark] = ()
    # Makes a change in place, and returns its row count.
    change: Callable[[], int] | None = None
    # The queries of the tables that the step makes beside its target, by name.
    side_tables: Mapping[str, sql.Composable] = dataclasses.field(default_factory=dict)
    # The result's columns that may mark totals. SQL cannot say.
    labelling: Sequence[Column] = ()

    def columns(self, context: StepContext) -> list[Column]:
        return context.space.columns_of(self.query)

    def check(self, context: StepContext, rows: int = 0) -> None:
        for remark in self.remarks:
            remark.report(context)
        for guard in self.guards:
            for found in context.space.rows(guard.query):
                for remark in guard.judge(found, rows):
                    remark.report(context)

    def apply(self, context: StepContext) -> int:
        """Make the change in place."""
        self.check(context)
        assert self.change
        return self.change()


class TableStep(Step):
    def describe(self, context: StepContext) -> Description:
        """It changes nothing. It reads rows only where they decide a column: for a pivot's
        headings, and for the type of a column that may be empty or too narrow."""
        raise NotImplementedError

    def explained(self) -> AbstractContextManager[None]:
        """Goes around whatever runs its description."""
        return in_plain_words()


class QueryStep(TableStep):
    """A step that puts the rows of one query into one table."""

    # False where the rows of its sources decide its columns.
    has_fixed_columns: ClassVar[bool] = True

    target: TargetTable = field("Target table", "It is made, or replaced.")

    def run(self, context: StepContext) -> int:
        with self.explained():
            space, target = context.space, context.name(self.target)
            described = self.describe(context)
            if described.side_tables:
                space.reserve([target, *described.side_tables])

            def finish(rows: int) -> None:
                """While the sources are as they were, even if the target is one of them."""
                described.check(context, rows)
                for name, query in described.side_tables.items():
                    space.replace_table(name, context.logged(query))

            sources = context.marked_sources(self.reads)
            rows = space.replace_table(target, context.logged(described.query), finish)
            if described.labelling:
                # A label shows in the rows, but a total column does not: only the step can say.
                by_name = (column for column in sources if not column.is_total_column)
                note_in_result(space, target, [*by_name, *described.labelling])
            else:
                note_in_sql_result(space, target, sources)
            return rows


class ChangingStep(TableStep):
    """A step that changes the rows of a table in place."""

    # What the rows of its description are.
    rows_title: ClassVar[Message]

    def changed(self, context: StepContext) -> list[str]:
        return [context.name(text) for _, text in self.texts if isinstance(text, ChangedTable)]

    def run(self, context: StepContext) -> int:
        with self.explained():
            context.space.reserve(self.changed(context))
            return self.describe(context).apply(context)

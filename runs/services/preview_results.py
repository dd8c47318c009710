"""What a preview has found."""

from dataclasses import dataclass, field
from typing import Any

from psycopg import sql

from macroportal.files.options import ImportOptions
from macroportal.files.remembered import Remembered
from macroportal.messages import Message, Problem
from macroportal.warehouse.browsing.cells import read_cell
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import SAMPLE_ROWS, Report


@dataclass(frozen=True)
class Sample:
    # None for the step's whole result.
    title: Message | None
    # Each column's name and type.
    columns: list[tuple[str, str]]
    rows: list[list[Any]]
    has_more: bool = False

    @classmethod
    def of_query(cls, title: Message | None, space: Workspace, query: sql.Composable) -> "Sample":
        found = space.columns_of(query)
        cells = comma(sql.SQL("left({0}::text, 2000) as {0}").format(c.identifier) for c in found)
        first = sql.SQL("select {} from (select * from (\n{}\n) q limit {}) q")
        rows = [[*row.values()] for row in space.rows(first.format(cells, query, SAMPLE_ROWS + 1))]
        columns = [(column.name, column.base_type) for column in found]
        return cls.of_texts(title, columns, rows[:SAMPLE_ROWS], len(rows) > SAMPLE_ROWS)

    @classmethod
    def of_texts(
        cls, title: Message | None, columns: list[tuple[str, str]], rows: Any, has_more: bool
    ) -> "Sample":
        cells = [
            [read_cell(kind, text) for (_, kind), text in zip(columns, row, strict=True)]
            for row in rows
        ]
        return cls(title, columns, cells, has_more)

    @classmethod
    def of_report(cls, title: Message, report: Report) -> "Sample":
        """The rows that a check or a guard has found."""
        columns = [(name, report.sample_types.get(name, "")) for name in report.sample[0]]
        texts = [
            [None if v is None else str(v).lower() if type(v) is bool else str(v) for v in row]
            for row in (row.values() for row in report.sample)
        ]
        return cls.of_texts(title, columns, texts, len(texts) == SAMPLE_ROWS)


@dataclass(frozen=True)
class DestinationCount:
    name: str
    calls: int


@dataclass
class Preview:
    report: Report = field(default_factory=Report)
    problem: Problem | None = None
    samples: list[Sample] = field(default_factory=list)
    rows: int | None = None
    # For an import: how the file would be read.
    settings: ImportOptions | None = None
    # And what the step could remember of it, if that is new.
    remembered: Remembered | None = None
    # For a step with a driver.
    calls: int | None = None
    destinations: list[DestinationCount] = field(default_factory=list)
    more_destinations: int = 0

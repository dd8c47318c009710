"""What a step is given to run with, and where it says what it did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, Protocol

from psycopg import sql

from macroportal.messages import Message
from macroportal.outside.database import OutsideDatabase
from macroportal.warehouse.sql import placeholders
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.query_types import types_of_query
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.fields import DocumentPath, Sql, TableName, Template
from workflows.definition.paths import fill_path
from workflows.definition.scopes import Scope
from workflows.definition.wildcards import Named, Wildcard

SAMPLE_ROWS = 20


class Listed(Named, Protocol):
    @property
    def size(self) -> int | None: ...

    @property
    def modified_at(self) -> datetime | None: ...


class Files(Protocol):
    """The project's documents. A path that would leave the project is refused."""

    def open(self, path: str) -> IO[bytes]: ...

    def export(self, path: str, file: IO[bytes]) -> None:
        """Keep a file, which appears only once the step, and any call around it, has succeeded."""

    def copy(self, source: str, target: str) -> None: ...

    def rename(self, source: str, target: str) -> None: ...

    def delete(self, path: str) -> None: ...

    def exists(self, path: str) -> bool: ...

    def neighbours(self, wildcard: Wildcard, *, dated: bool) -> Sequence[Listed]:
        """All that is in the folders where it looks. With `dated`, what it matches has its size
        and time."""


class Engine(Protocol):
    def call(self, context: "StepContext") -> int | None:
        """Call what the running step names: a macro or a workflow. Returns the step's row count."""


@dataclass
class Report:
    statements: list[str] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    # Notes that the analyst should read before trusting the figures.
    warnings: list[Message] = field(default_factory=list)
    # Rows to show, such as those that a check found.
    sample: list[dict[str, Any]] = field(default_factory=list)
    sample_types: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Letter:
    recipients: list[str]
    subject: str
    body: str
    # Of the attached document.
    path: str
    content: bytes


class Mailer(Protocol):
    def send(self, letter: Letter, report: Report) -> None: ...


class Grants(Protocol):
    """The connections of the run's project, whichever project the step comes from."""

    def database(self, name: str) -> OutsideDatabase: ...


@dataclass
class StepContext:
    space: Workspace
    scope: Scope
    files: Files
    engine: Engine
    report: Report = field(default_factory=Report)
    # The variables that the step sets. Later steps see them only if it succeeds.
    assigned: dict[str, Value] = field(default_factory=dict)
    # A call has none.
    mailer: Mailer | None = None
    # A step that only describes itself, or calls others, has none.
    grants: Grants | None = None

    @property
    def variables(self) -> Scope:
        return self.scope.after(self.assigned)

    def render(self, text: Sql, *, null_matches: bool = False) -> sql.Composable:
        """The author's SQL with its variables filled in."""
        return text.template.render(self.variables, self.space.relation, null_matches=null_matches)

    def holds(self, condition: Sql) -> bool:
        return bool(self.space.count(sql.SQL("select where ({})").format(self.render(condition))))

    def fill(self, text: Template) -> str:
        return placeholders.fill(text, self.variables)

    def path(self, path: DocumentPath) -> str:
        return fill_path(path, self.variables)

    def name(self, table: TableName) -> str:
        return checked_name(self.fill(table))

    def source(self, table: TableName) -> RowSet:
        return RowSet.of_table(self.space, self.name(table))

    def marked_sources(self, tables: Iterable[str]) -> list[Column]:
        """Of the tables that a step reads, named as it writes them."""
        names = {placeholders.fill(name, self.variables) for name in tables}
        return catalog.marked_sources(self.space.session, self.space.schema, names)

    def evaluate(self, value: Value) -> Value:
        return placeholders.evaluate(value, self.variables)

    def keep_sample(self, query: sql.Composable) -> None:
        """Put the first rows of a query in the step's record."""
        first = sql.SQL("select * from (\n{}\n) found limit {}").format(query, SAMPLE_ROWS)
        self.report.sample = self.space.rows(first)
        self.report.sample_types = types_of_query(self.space, query)

    def logged(self, statement: sql.Composable) -> sql.Composable:
        """Put SQL in the step's record, before it runs, so that it is there if it fails."""
        self.report.statements.append(statement.as_string())
        return statement

"""Making one statement of a macro's table steps, from their own descriptions.

Making, filling and dropping a table costs more than holding its rows in memory. So each step
becomes a materialized WITH query, which is evaluated whole and in its turn. The statement
*measures* each: its row count, what its guards find, and the time.
"""

import json
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, TypeAlias, TypeGuard

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.catalog import marked_sources
from macroportal.warehouse.tables.with_queries import CannotCompile, WithQueries, shape_of
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.table_uses import NEED_A_TABLE, names_in, names_in_sql, names_its_tables
from runs.engine.run.records import StepRecord
from runs.models import State
from workflows.definition.context import Report, StepContext
from workflows.definition.document import Document
from workflows.definition.fields import SourceTable
from workflows.definition.ports import PortKind
from workflows.definition.step import Step
from workflows.definition.table_step import Description, Level, QueryStep, Remark
from workflows.steps.check import Check, Severity

Compilable: TypeAlias = QueryStep | Check

CLOCK = "extract(epoch from clock_timestamp())"
# Of the descriptions and of the columns that a thread remembers.
MOST_REMEMBERED = 2000
_OURS = "macroportal "


@dataclass(frozen=True)
class Part:
    """One step of the statement, for some values of its variables."""

    step: Compilable
    described: Description
    # What it said while describing itself, and its SQL.
    report: Report
    # The tables that it makes, and its WITH queries by name. The first is its result.
    tables: list[str]
    queries: dict[str, str]
    shape: str

    @property
    def name(self) -> str:
        return next(iter(self.queries))

    @cached_property
    def guards(self) -> str:
        queries = (guard.query.as_string() for guard in self.described.guards)
        return "".join(f"(select to_json(found.*) from (\n{query}\n) found), " for query in queries)

    def remarks(self, rows: int, found: Sequence[dict[str, Any] | None]) -> Iterator[Remark]:
        yield from self.described.remarks
        for guard, row in zip(self.described.guards, found, strict=True):
            yield from guard.judge(row, rows) if row is not None else ()


@dataclass(frozen=True)
class Compiled:
    # By table of the scratch schema, the WITH query that stands for it.
    sources: dict[str, str]
    parts: list[Part]
    # Each table's WITH query, after the last step.
    names: dict[str, str]
    # The names by which the author's SQL reads those.
    aliases: dict[str, str]

    @property
    def shape(self) -> str:
        return self.parts[-1].shape

    def definitions(self, *, streams_last: bool = False, slices: Container[str] = ()) -> str:
        """With `streams_last`, the last step's rows go to whatever reads them, and are not held.
        PostgreSQL holds those of the `slices` that are read more than once."""
        found = [
            f"{quoted(own)} as (table {quoted(name)})" if name in slices else _alias(own, name)
            for name, own in self.sources.items()
        ]
        for part in self.parts:
            for name, query in part.queries.items():
                held = "not" if streams_last and part is self.parts[-1] else ""
                found.append(f"{quoted(name)} as {held} materialized (\n{query}\n)")
                if alias := self.aliases.get(name):
                    found.append(_alias(alias, name))
        return ", ".join(found)

    def measures(self, *, streams_last: bool = False) -> str:
        """Counting a WITH query's rows is what evaluates it, and an array is filled in order."""
        cells = [f"to_json({CLOCK})"]
        for part in self.parts:
            counts = [f"(select count(*) from {quoted(name)})" for name in part.queries]
            counts = ["0"] if streams_last and part is self.parts[-1] else counts
            cells.append(f"json_build_array(array[{', '.join(counts)}], {part.guards}{CLOCK})")
        return f"to_json(array[{', '.join(cells)}])::text"

    def measured(self, text: str) -> "Measured":
        began, *steps = json.loads(text, parse_float=str)
        rows = {
            name: count
            for part, (counts, *_) in zip(self.parts, steps, strict=True)
            for name, count in zip(part.queries, counts, strict=True)
        }
        moments = [float(began), *(float(step[-1]) for step in steps)]
        return Measured(self.parts, rows, [step[1:-1] for step in steps], moments)


@dataclass(frozen=True)
class Measured:
    parts: list[Part]
    # By WITH query.
    rows: dict[str, int]
    # For each step, the row of each of its guards.
    found: list[list[dict[str, Any] | None]]
    # By the server's clock: when the first step began, and when each ended.
    moments: list[float]

    def origin(self, began: datetime) -> datetime:
        """The time here at which the server's clock stood at 0, if the first step `began` then."""
        return began - timedelta(seconds=self.moments[0])

    def records(self, origin: datetime) -> list[StepRecord] | None:
        """None where a step must run alone, to show some rows. Raises where one fails."""
        records, moments = [], [origin + timedelta(seconds=moment) for moment in self.moments]
        for place, (part, found) in enumerate(zip(self.parts, self.found, strict=True)):
            step, rows, said = part.step, self.rows[part.name], part.report
            if isinstance(step, Check) and not step.passes(rows):
                if step.severity is Severity.FAIL:
                    raise Problem("The check did not pass")
                return None
            report = Report(said.statements, [*said.notes], [*said.warnings])
            for remark in part.remarks(rows, found):
                if remark.rows and remark.level is not Level.FAILURE:
                    return None
                remark.say(report)
            began, ended = moments[place : place + 2]
            record = StepRecord(
                step=step, report=report, rows=rows, tries=1, started_at=began, ended_at=ended
            )
            record.state = State.SUCCEEDED
            records.append(record)
        return records


class Compiler:
    """For one thread. A step is described again only where its variables or its sources differ."""

    def __init__(self, macro: Document, steps: Sequence[Compilable]) -> None:
        self.steps = steps
        self._variables = [sorted({name for _, name in s.variables_used()}) for s in steps]
        self._in_sql = set[str]().union(*map(names_in_sql, steps))
        self._picked = set[str]().union(*map(_picked, steps))
        others = (step.writes for step in macro.steps if all(step is not own for own in steps))
        tables = _table_inputs(macro).union(*others)
        self._tables = sorted(tables & (self._picked | self._in_sql))
        self._sources = {
            name: f"{_OURS}source {place}"
            for place, name in enumerate(self._tables)
            if name in self._picked
        }
        self._parts: dict[object, Part] = {}
        self._learned: dict[str, Any] = {}
        self._last: tuple[object, Compiled] | None = None

    def shape_of_sources(self, scratch: Workspace) -> str:
        """A text that is equal for equal columns. Steps written in SQL do not depend on them."""
        # A WITH query has no comments to mark its totals.
        if marked_sources(scratch.session, scratch.schema, self._tables):
            raise CannotCompile
        return digest(repr([scratch.find(name) for name in self._tables if self._picked]))

    def compile(self, context: StepContext, shape: str) -> Compiled:
        """Needs the sources in the context's scratch schema. It reads none of their rows."""
        values = [tuple(map(context.scope.get, names)) for names in self._variables]
        if self._last is None or self._last[0] != (shape, values):
            self._last = (shape, values), self._compile(context, shape, values)
        return self._last[1]

    def _compile(self, context: StepContext, shape: str, values: Sequence[object]) -> Compiled:
        if len(self._parts) + len(self._learned) > MOST_REMEMBERED:
            self._parts, self._learned = {}, {}
        compiled = Compiled(self._sources, [], dict(self._sources), {})
        for place, own in enumerate(values):
            if (key := (place, shape, own)) not in self._parts:
                self._parts[key] = self._part(place, context, compiled, shape)
            part = self._parts[key]
            for table, name in zip(part.tables, part.queries, strict=False):
                compiled.names[table] = name
                if name != table and table in self._in_sql:
                    compiled.aliases[name] = table
            compiled.parts.append(part)
            shape = part.shape
        return compiled

    def _part(self, place: int, context: StepContext, before: Compiled, shape: str) -> Part:
        step, report = self.steps[place], Report()
        space = WithQueries(context.space, before.names, before.definitions(), shape, self._learned)
        described = step.describe(replace(context, space=space, report=report))
        tables = [] if isinstance(step, Check) else [str(step.target), *described.side_tables]
        texts = [query.as_string() for query in (described.query, *described.side_tables.values())]
        queries = {}
        for number, text in enumerate(texts):
            # A step's query has WITH queries of its own, which must not hide a table that it picks.
            is_free = tables and tables[number] not in {*self._picked, *before.names}
            queries[tables[number] if is_free else f"{_OURS}step {place}.{number}"] = text
            for table, name in before.names.items():
                text = text.replace(quoted(name), quoted(table))
            report.statements.append(text)
        shape = shape_of(" ".join(texts), after=shape)
        return Part(step, described, report, tables, queries, shape)


class Compilers:
    """One thread's, so that its chains and its batches describe a step once between them."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], Compiler] = {}

    def of(self, macro: Document, steps: Sequence[Compilable]) -> Compiler:
        if (key := tuple(map(id, steps))) not in self._known:
            self._known[key] = Compiler(macro, steps)
        return self._known[key]


def _table_inputs(macro: Document) -> set[str]:
    return {str(port.name) for port in macro.inputs if port.kind is PortKind.TABLE}


def _picked(step: Step) -> set[str]:
    """The tables that it names in its own fields, and not in SQL."""
    return {text for _, text in step.texts if isinstance(text, SourceTable)}


def _alias(alias: str, name: str) -> str:
    return f"{quoted(alias)} as not materialized (table {quoted(name)})"


@lru_cache(maxsize=1024)
def quoted(name: str) -> str:
    return sql.Identifier(name).as_string()


def is_compilable(step: Step) -> TypeGuard[Compilable]:
    is_plain = not (
        step.disabled or step.condition or step.continue_on_error or step.retries or step.time_limit
    )
    describes = isinstance(step, Check) or (isinstance(step, QueryStep) and step.has_fixed_columns)
    return is_plain and describes and names_in_sql(step).isdisjoint(NEED_A_TABLE)


def is_transparent(macro: Document) -> bool:
    """Whether it names every table that it uses, does not look at how tables are stored, and
    changes no setting, which would last from one step into the next."""
    names = set[str]().union(*map(names_in, macro.steps))
    return all(map(names_its_tables, macro.steps)) and not any(
        "{" in name or name == "set_config" or name.startswith(_OURS) for name in names
    )


def written_again(macro: Document) -> set[str]:
    """The names that stand for one table and later for another."""
    names = Counter(name for step in macro.steps for name in step.writes)
    names.update(_table_inputs(macro))
    return {name for name, count in names.items() if count > 1}

"""Running a chain of a macro's table steps as one statement, inside a call that is made alone.

Only the last step's table is made. After any error the steps run again one by one, so that the
error comes from the right step.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.sql.templates import identifier
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.with_queries import CannotCompile
from macroportal.warehouse.tables.workspace import ANALYZE_FROM_ROWS
from runs.engine.call.compiling import (
    Compilable,
    Compiled,
    Compiler,
    Compilers,
    is_compilable,
    is_transparent,
    quoted,
    written_again,
)
from runs.engine.call.table_uses import names_in
from runs.engine.run.records import StepRecord
from workflows.definition.context import StepContext
from workflows.definition.document import Document
from workflows.steps.extract import Extract
from workflows.steps.sql_query import SqlQuery
from workflows.steps.window import Window

# The planner sees a table's size but must guess a WITH query's, and a wrong guess can be ruinous.
# These compare a chain's time with what its steps last took one by one.
SLOWER_BY, GIVE_UP_AT = 3, 10
# Each WITH query may hold work_mem until the statement ends.
MOST_LARGE_STEPS = 5


@dataclass
class Chain:
    compiler: Compiler
    # What the steps last took one by one. None where they are to run so the next time too.
    seconds: float | None = None
    given_up: bool = False
    has_checked_columns: bool = False

    @cached_property
    def always_pays(self) -> bool:
        """Where no later step joins anything, a wrong guess does no harm, whatever the size."""
        steps = self.compiler.steps
        return len(steps) <= MOST_LARGE_STEPS and not any(map(_may_join, steps[1:]))


class ChainRunner:
    """For one thread. Where a chain may not pay, its first call runs step by step to compare."""

    def __init__(self, compilers: Compilers) -> None:
        self._compilers = compilers
        self._known: dict[int, dict[str, Chain]] = {}

    def _chains_of(self, macro: Document) -> dict[str, Chain]:
        """By their first steps' names."""
        if id(macro) not in self._known:
            chains = [Chain(self._compilers.of(macro, steps)) for steps in _chains(macro)]
            for chain in chains:
                chain.seconds = math.inf if chain.always_pays else None
            self._known[id(macro)] = {chain.compiler.steps[0].name: chain for chain in chains}
        return self._known[id(macro)]

    def run(
        self,
        macro: Document,
        records: list[StepRecord],
        scratch: Scratch,
        context: Callable[[Scratch], StepContext],
        run_alone: Callable[[StepRecord], None],
    ) -> None:
        chains, start = self._chains_of(macro), 0
        while start < len(records):
            chain = chains.get(records[start].step.name)
            end = start + (len(chain.compiler.steps) if chain else 1)
            if chain and (done := _try_as_one(chain, scratch, context(scratch))):
                records[start:end] = done
            else:
                began = time.monotonic()
                for record in records[start:end]:
                    run_alone(record)
                if chain:
                    chain.seconds = _usual(chain, records[start:end], time.monotonic() - began)
            start = end


def _usual(chain: Chain, records: Sequence[StepRecord], seconds: float) -> float | None:
    """Its new `seconds`, once its steps have run one by one."""
    if any(record.report.sample for record in records):
        return None
    if chain.always_pays:
        return math.inf
    return seconds if all((record.rows or 0) < ANALYZE_FROM_ROWS for record in records) else None


def _try_as_one(chain: Chain, scratch: Scratch, context: StepContext) -> list[StepRecord] | None:
    session, usual, compiler = scratch.session, chain.seconds, chain.compiler
    if usual is None or chain.given_up:
        return None
    limit = StopSignal(session.stop, 0.5 + GIVE_UP_AT * usual)
    try:
        with session.transaction(), session.stopped_by(limit):
            compiled = compiler.compile(context, compiler.shape_of_sources(scratch))
            if not chain.has_checked_columns:
                _check_columns(compiled, scratch)
            last, began = compiled.parts[-1], datetime.now(UTC)
            text, rows = scratch.create_measured(
                last.tables[0],
                compiled.definitions(streams_last=True),
                quoted(last.name),
                compiled.measures(streams_last=True),
            )
            measured = compiled.measured(text)
            measured.rows[last.name] = rows
            records = measured.records(measured.origin(began))
            if records is None:
                raise Problem("The steps cannot run as one.")
    except (Problem, Interrupted) as error:
        session.stop.check()
        chain.seconds, chain.given_up = None, limit.timed_out or isinstance(error, CannotCompile)
        return None
    chain.has_checked_columns = True
    ended = records[-1].ended_at = datetime.now(UTC)
    if (ended - began).total_seconds() > SLOWER_BY * usual:
        chain.seconds = None
    return records


def _check_columns(compiled: Compiled, scratch: Scratch) -> None:
    """A WITH query may have columns that no table can, such as two of one name."""
    view = scratch.table(spare_name()).as_string()
    tries = [
        f"create view {view} as with {replace(compiled, parts=compiled.parts[:end]).definitions()} "
        f"table {quoted(part.name)}; drop view {view}"
        for end, part in enumerate(compiled.parts[:-1], 1)
        if isinstance(part.step, SqlQuery)
    ]
    if tries:
        scratch.session.defer(scratch.wrapped("run", sql.SQL(";".join(tries))))


def _chains(macro: Document) -> Iterator[list[Compilable]]:
    """Runs of steps in which only the last one's table is needed afterwards."""
    if not is_transparent(macro):
        return
    taken, needed = written_again(macro), {str(port.name) for port in macro.outputs}
    chain: list[Compilable] = []
    for step in reversed(macro.ordered_steps):
        fits = is_compilable(step) and len(step.writes) <= 1 and not step.writes & taken
        if not fits or step.writes & needed:
            if len(chain) > 1:
                yield chain
            needed = needed.union(*map(names_in, chain))
            chain = []
        if is_compilable(step) and fits and (chain or step.writes):
            chain.insert(0, step)
        else:
            needed |= names_in(step)
    if len(chain) > 1:
        yield chain


def _may_join(step: Compilable) -> bool:
    if not isinstance(step, SqlQuery):
        return bool(step.sql_texts) or not isinstance(step, Extract | Window)
    template = step.query.template
    names = [identifier(template.at(place)) for place in range(len(template.code))]
    sources = sum(map(names.count, mentions(step.query).reads))
    return sources > 1 or names.count("from") > 1 or "join" in names

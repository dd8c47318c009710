"""Running a chain of a macro's SQL steps as one statement.

Making, filling and dropping a table costs more than holding its rows in memory. So where only the
chain reads a step's table, it becomes a materialized WITH query of the same name, which is
evaluated whole and in its turn, and still gives its row count and time. After any error the steps
run again one by one, so that the error comes from the right step.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import accumulate

from macroportal.messages import Problem
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.placeholders import Variables
from macroportal.warehouse.sql.templates import identifier
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.workspace import ANALYZE_FROM_ROWS
from runs.engine.call.inputs import NEED_A_TABLE
from runs.engine.run.records import StepRecord
from runs.models import State
from workflows.definition.document import Document
from workflows.definition.fields import Script
from workflows.definition.step import Step
from workflows.steps.sql_query import SqlQuery

# The planner sees a table's size but must guess a WITH query's, and a wrong guess can be ruinous.
# These compare a chain's time with what its steps last took one by one.
SLOWER_BY, GIVE_UP_AT = 3, 10
# Each WITH query may hold work_mem until the statement ends.
MOST_LARGE_STEPS = 5


@dataclass
class Chain:
    steps: list[SqlQuery]
    # What the steps last took one by one. None where they are to run so the next time too.
    seconds: float | None = None
    given_up: bool = False

    @cached_property
    def always_pays(self) -> bool:
        """Where no later step joins anything, a wrong guess does no harm, whatever the size."""
        return len(self.steps) <= MOST_LARGE_STEPS and not any(map(_may_join, self.steps[1:]))


class ChainRunner:
    """For one thread. Where a chain may not pay, its first call runs step by step to compare."""

    def __init__(self, macro: Document) -> None:
        self._chains = {chain[0].name: Chain(chain) for chain in _chains(macro)}

    def run(
        self,
        records: Sequence[StepRecord],
        scratch: Scratch,
        scope: Variables,
        run_alone: Callable[[StepRecord], None],
    ) -> None:
        place = 0
        while place < len(records):
            chain = self._chains.get(records[place].step.name)
            group = records[place : place + (len(chain.steps) if chain else 1)]
            place += len(group)
            if chain and _try_as_one(chain, group, scratch, scope):
                continue
            began = time.monotonic()
            for record in group:
                run_alone(record)
            if chain and all((record.rows or 0) < ANALYZE_FROM_ROWS for record in group):
                chain.seconds = time.monotonic() - began


def _try_as_one(
    chain: Chain, records: Sequence[StepRecord], scratch: Scratch, scope: Variables
) -> bool:
    session, usual = scratch.session, chain.seconds
    if chain.always_pays:
        usual = math.inf
    if usual is None or chain.given_up:
        return False
    began, limit = datetime.now(UTC), StopSignal(session.stop, 0.5 + GIVE_UP_AT * usual)
    try:
        with session.transaction(), session.stopped_by(limit):
            rendered = (step.query.template.render(scope, scratch.relation) for step in chain.steps)
            queries = [query.as_string() for query in rendered]
            targets = [str(step.target) for step in chain.steps]
            measured = scratch.create_from_chain(tuple(zip(targets, queries, strict=True)))
    except (Problem, Interrupted):
        session.stop.check()
        chain.seconds, chain.given_up = None, limit.timed_out
        return False
    elapsed = accumulate((seconds for _, seconds in measured), initial=0.0)
    moments = [began + timedelta(seconds=seconds) for seconds in elapsed]
    for place, record in enumerate(records):
        record.started_at, record.ended_at = moments[place : place + 2]
        record.state, record.rows = State.SUCCEEDED, measured[place][0]
        record.report.statements.append(queries[place])
    if (moments[-1] - began).total_seconds() > SLOWER_BY * usual:
        chain.seconds = None
    return True


def _chains(macro: Document) -> Iterator[list[SqlQuery]]:
    """Runs of plain SQL steps in which only the last one's table is needed afterwards."""
    steps = macro.ordered_steps
    if not all(map(_is_transparent, steps)):
        return
    written = [name for step in steps for name in step.writes]
    taken = {str(port.name) for port in macro.inputs} | {n for n in written if written.count(n) > 1}
    needed = {str(port.name) for port in macro.outputs}
    chain: list[SqlQuery] = []
    for step in reversed(steps):
        plain = step if _is_plain(step) and isinstance(step, SqlQuery) else None
        if plain is None or plain.target in needed or plain.target in taken:
            if len(chain) > 1:
                yield chain
            needed = needed.union(*map(_names, chain))
            chain = []
        if plain and plain.target not in taken:
            chain.insert(0, plain)
        else:
            needed |= _names(step)
    if len(chain) > 1:
        yield chain


def _may_join(step: SqlQuery) -> bool:
    template = step.query.template
    names = [identifier(template.at(place)) for place in range(len(template.code))]
    sources = sum(map(names.count, mentions(step.query).reads))
    return sources > 1 or names.count("from") > 1 or "join" in names


def _is_plain(step: Step) -> bool:
    return not (
        step.disabled or step.condition or step.continue_on_error or step.retries or step.time_limit
    )


def _is_transparent(step: Step) -> bool:
    """Whether it names every table that it uses, and does not look at how tables are stored."""
    return not any(isinstance(text, Script) for text in step.sql_texts) and not any(
        "{" in name or name.startswith("pg_") or "_to_xml" in name or name in NEED_A_TABLE
        for name in _names(step)
    )


def _names(step: Step) -> set[str]:
    return step.reads.union(step.writes, *(text.template.identifiers for text in step.sql_texts))

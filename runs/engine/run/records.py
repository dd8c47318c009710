"""What the engine says of a step or a call while it runs. `RecordWriter` stores it."""

import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from macroportal.messages import Message
from macroportal.warehouse.sql.values import PlainValue, Value
from runs.models import State
from workflows.definition.context import Report
from workflows.definition.step import Step

MAX_SQL_LENGTH = 20_000
# Of the tables or the documents that a step wrote: enough for links on a page.
NAMES_KEPT = 200
CALL_LOST = Message("The worker that was making this call died.")


@dataclass(kw_only=True)
class Record:
    id: UUID = field(default_factory=uuid4)
    state: State = State.QUEUED
    started_at: datetime | None = None
    ended_at: datetime | None = None
    error: Message | None = None
    rows: int | None = None

    def start(self) -> None:
        self.state, self.started_at = State.RUNNING, datetime.now(UTC)

    def end(self, state: State, error: Message | None = None) -> None:
        self.ended_at, self.error, self.state = datetime.now(UTC), error, state


@dataclass(kw_only=True)
class StepRecord(Record):
    step: Step
    path: str = ""
    depth: int = 0
    position: int = 0
    report: Report = field(default_factory=Report)
    tries: int = 0
    # The project's tables and documents that it wrote.
    tables: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    # The values of the variables that it uses.
    variables: Mapping[str, Value] = field(default_factory=dict)
    # The driver row of the loop's turn that it is in.
    turn_row: Mapping[str, Value] = field(default_factory=dict)
    # For a fan-out or a loop: its driver rows, and for how many the earlier work is kept.
    calls_total: int | None = None
    calls_before: int = 0
    # For a loop: the number of the last turn that it began.
    last_turn: int = 0
    # Whether it was passed over, since its earlier work is up to date.
    reused: bool = False

    def skip(self, reason: Message) -> None:
        self.report.notes.append(reason)
        self.end(State.SKIPPED)

    @property
    def detail(self) -> dict[str, Any]:
        """The keys that have something to say."""
        detail = {
            "sql": ";\n".join(self.report.statements)[:MAX_SQL_LENGTH],
            "notes": [note.to_json() for note in self.report.notes],
            "warnings": [warning.to_json() for warning in self.report.warnings],
            "sample": as_grid(self.report.sample),
            "sample_types": self.report.sample_types,
            "tries": self.tries if self.tries > 1 else None,
            "tables": list(self.tables),
            "documents": list(self.documents),
            "variables": pairs(self.variables),
            "variable_types": types(self.variables),
            "turn_row": pairs(self.turn_row),
            "turn_types": types(self.turn_row),
            "calls_before": self.calls_before,
            "last_turn": self.last_turn,
            "reused": self.reused,
        }
        detail = {key: value for key, value in detail.items() if value}
        return detail if self.calls_total is None else detail | {"calls_total": self.calls_total}

    @property
    def summary(self) -> dict[str, Any]:
        """A macro's step, as it is kept inside its call."""
        took = self.ended_at - self.started_at if self.started_at and self.ended_at else None
        return {
            "name": self.step.name,
            "type": self.step.type,
            "state": self.state,
            "rows": self.rows,
            "seconds": None if took is None else took.total_seconds(),
            "error": self.error and self.error.to_json(),
            **self.detail,
        }


@dataclass(kw_only=True)
class CallRecord(Record):
    path: str
    step: str
    macro: str
    revision: int
    parent: UUID | None = None
    index: int = 0
    driver: Mapping[str, Value] = field(default_factory=dict)
    inputs: Mapping[str, Value] = field(default_factory=dict)
    outputs: Mapping[str, Value] = field(default_factory=dict)
    steps: list[StepRecord] = field(default_factory=list)
    # What each table input was taken from: see `BoundCall.selection`.
    sources: list[dict[str, Any]] = field(default_factory=list)
    # The destinations that it feeds, and the documents that it exports.
    tables: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    # In a test run, {name, row_count, columns, types, rows} for every table that it made. One that
    # a test could hold also has a checksum of all its rows.
    samples: list[dict[str, Any]] = field(default_factory=list)
    # How many calls were made in its transaction.
    batch: int = 1

    @property
    def detail(self) -> dict[str, Any]:
        return {
            "steps": [step.summary for step in self.steps],
            "tables": self.tables,
            "documents": self.documents,
            "sources": self.sources,
            "samples": self.samples,
            "driver_types": types(self.driver),
            "input_types": types(self.inputs),
            "output_types": types(self.outputs),
            "batch": self.batch,
            "worker": this_worker(),
        }

    @property
    def warnings(self) -> list[Message]:
        return [warning for step in self.steps for warning in step.report.warnings]


def this_worker() -> str:
    return f"{socket.gethostname()[:150]}:{os.getpid()}"


def pairs(values: Mapping[str, Value]) -> list[tuple[str, PlainValue]]:
    return [(name, value.plain) for name, value in values.items()]


def types(values: Mapping[str, Value]) -> dict[str, str]:
    """Kept beside the `pairs`, in which a decimal or a date cannot be told from text."""
    return {name: value.type for name, value in values.items()}


def as_grid(rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    return {"columns": list(rows[0]), "rows": [list(r.values()) for r in rows]} if rows else None


def packed(values: Mapping[str, Value]) -> dict[str, tuple[str, str | None]]:
    """Values of any type as JSON, for the ledger."""
    return {name: (value.type, value.text) for name, value in values.items()}


def unpacked(data: Mapping[str, Any]) -> dict[str, Value]:
    return {name: Value(*parts) for name, parts in data.items()}


def described(row: Mapping[str, Value], reason: Message) -> Message:
    """A failure, with the driver row that it belongs to."""
    cells = (f"{name} = {'NULL' if v.text is None else v.text[:60]}" for name, v in row.items())
    return Message("For the row (%(row)s): %(reason)s", row=", ".join(cells)[:300], reason=reason)

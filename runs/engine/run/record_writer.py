"""Collects the records of a run from all its threads, and writes them in batches."""

import json
import threading
from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db import connection, models
from psycopg import sql

from runs.engine.run.deletions import Deletions
from runs.engine.run.records import CallRecord, Record, StepRecord, pairs
from runs.models import Call, StepRun
from runs.models.run import ACTIVE

BATCH = 1000


class RecordWriter:
    def __init__(self, run: UUID) -> None:
        self.deletions = Deletions(run)
        self._run = run
        self._changed: dict[UUID, StepRecord | CallRecord] = {}
        self._lock, self._writing = threading.Lock(), threading.Lock()

    def note(self, record: StepRecord | CallRecord) -> None:
        with self._lock:
            self._changed[record.id] = record

    def flush(self) -> None:
        """Write what has changed. After an error, it is all still there for the next flush."""
        with self._writing:
            with self._lock:
                records, self._changed = list(self._changed.values()), {}
            try:
                self._write(records, waits_for_disk=True)
            except BaseException:
                for record in records:
                    self.note(record)
                raise

    def write_last(self) -> None:
        """Just before the run's end, whose commit takes these to the disk too. They stay here, to
        be written again should the database crash between the two."""
        self._write(self._changed.values(), waits_for_disk=False)

    def _write(self, records: Collection[Record], *, waits_for_disk: bool) -> None:
        calls = [self._call(record) for record in records if isinstance(record, CallRecord)]
        steps = [self._step(record) for record in records if isinstance(record, StepRecord)]
        _upsert(self._run, Call, calls, waits_for_disk)
        _upsert(self._run, StepRun, steps, waits_for_disk)
        self.deletions.flush()

    def _common(self, record: Record) -> dict[str, Any]:
        return {
            "id": record.id,
            "run_id": self._run,
            "state": record.state,
            "started_at": record.started_at,
            "ended_at": record.ended_at,
            "error": record.error and record.error.to_json(),
            "rows": record.rows,
        }

    def _step(self, record: StepRecord) -> dict[str, Any]:
        return self._common(record) | {
            "path": record.path,
            "depth": record.depth,
            "position": record.position,
            "name": record.step.name,
            "type": record.step.type,
            "detail": record.detail,
        }

    def _call(self, record: CallRecord) -> dict[str, Any]:
        return self._common(record) | {
            "path": record.path,
            "parent": record.parent,
            "step": record.step,
            "index": record.index,
            "macro": record.macro,
            "revision": record.revision,
            "driver": pairs(record.driver),
            "inputs": pairs(record.inputs),
            "outputs": pairs(record.outputs),
            "detail": record.detail,
        }


def _upsert(
    run: UUID, model: type[models.Model], rows: list[dict[str, Any]], waits_for_disk: bool
) -> None:
    """As one JSON parameter: building model instances would cost more than a small call does.

    A worker may outlive a run that was given up for dead. Nothing would end what it then began.
    """
    for start in range(0, len(rows), BATCH):
        statement = sql.SQL(
            """{how}select from runs_run where id = %(run)s for share;
            insert into {table}
            select * from jsonb_populate_recordset(null::{table}, %(rows)s::jsonb)
            where state <> all (%(active)s)
                or (select state = any (%(active)s) from runs_run where id = %(run)s)
            on conflict (id) do update set {changes}
            where {table}.state = any (%(active)s) or excluded.state <> all (%(active)s)"""
        ).format(
            how=sql.SQL("" if waits_for_disk else "set local synchronous_commit = off; "),
            table=sql.Identifier(model._meta.db_table),
            changes=sql.SQL(", ").join(
                sql.SQL("{0} = excluded.{0}").format(sql.Identifier(name)) for name in rows[0]
            ),
        )
        batch = json.dumps(rows[start : start + BATCH], default=str)
        with connection.cursor() as cursor:
            values: dict[str, Any] = {"run": run, "rows": batch, "active": list(ACTIVE)}
            cursor.execute(statement.as_string(), values)

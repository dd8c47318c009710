"""What is finished, recorded in the transaction that finishes it.

Run records live in another database, and can lag behind or be lost with a worker. A retry trusts
the ledger instead, so nothing is published twice. A *lineage* is a run and its retries; a *job*
is one step of it; a *unit* is the step itself, one of its calls, or one of its destinations.
"""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.row_sets import comma

# How units' names start. A step's end in `begun` or `done`, a call's in its driver row's index.
STEP, CALL = "step:", "call:"
# A transaction has lock slots for a few thousand tables only.
DROPS_PER_TRANSACTION = 200


@dataclass(frozen=True)
class Ledger:
    lineage: UUID
    run: UUID

    def entry(self, job: str, unit: str, record: object) -> sql.Composed:
        """The statement that marks a unit as finished. It fails if another has already."""
        return sql.SQL("insert into macroportal.finished values ({}, {}, {}, {})").format(
            self.lineage.hex, digest(job), unit, json.dumps(record)
        )

    def erasure(self, job: str, unit: str) -> sql.Composed:
        """The statement that takes back a mark, so that its unit is done again."""
        return sql.SQL("delete from {}").format(self._starting(job, unit))

    def claim(self, session: Session, job: str, unit: str) -> bool:
        """Mark a unit, unless it has been. Waits for a transaction that is marking it now."""
        statement = self.entry(job, digest(unit), None) + sql.SQL(" on conflict do nothing")
        return session.execute(statement).rowcount == 1

    def read(self, session: Session, job: str, prefix: str) -> dict[str, Any]:
        """The records of a job's finished units whose names start so, by the rest of the name."""
        query = sql.SQL("select unit, record from {}").format(self._starting(job, prefix))
        return {unit.removeprefix(prefix): record for unit, record in session.execute(query)}

    def units(self, session: Session, job: str, prefix: str) -> list[str]:
        """Like `read`, without the records."""
        query = sql.SQL("select unit from {}").format(self._starting(job, prefix))
        return [unit.removeprefix(prefix) for (unit,) in session.execute(query)]

    def _starting(self, job: str, prefix: str) -> sql.Composed:
        return sql.SQL(
            "macroportal.finished where lineage = {} and job = {} and starts_with(unit, {})"
        ).format(self.lineage.hex, digest(job), prefix)

    def wrote(self, step: str, tables: Sequence[str]) -> sql.Composed:
        """The statement that records who wrote these tables."""
        return sql.SQL(
            "insert into macroportal.writes select unnest({}::text[]), {}::uuid, {}"
        ).format(list(tables), self.run.hex, step)

    def presence(self) -> sql.Composed:
        """The statement by which a session says that it works for this run."""
        return sql.SQL("select pg_advisory_lock_shared({}, {})").format(*self._presence_key)

    def end_sessions(self, session: Session) -> None:
        """A worker that is frozen, or whose machine is gone, may have left transactions open."""
        session.execute(
            sql.SQL(
                """select pg_terminate_backend(pid, 2000) from pg_locks
                where locktype = 'advisory' and objsubid = 2 and classid = {} and objid = {}
                and database = (select oid from pg_database where datname = current_database())"""
            ).format(*self._presence_key)
        )

    @property
    def _presence_key(self) -> tuple[int, int]:
        return self.run.int >> 97, self.run.int % 2**31

    def waiting_schema(self, job: str) -> str:
        """Where a job keeps what its retries need."""
        return f"macrowait_{self.lineage.hex}_{digest(job, 16)}"

    def new_stage_schema(self) -> str:
        """Named for the lineage and for this run, so that either can clear it after a crash."""
        return f"macrostage_{self.lineage.hex}_{self.run.hex[:8]}_{secrets.token_hex(4)}"

    def drop_stages(self, session: Session) -> None:
        _drop_schemas(session, f"^macrostage_{self.lineage.hex}_{self.run.hex[:8]}_")

    def forget(self, session: Session) -> None:
        """Remove all that was kept for a retry."""
        _drop_schemas(session, f"^macro(wait|stage)_{self.lineage.hex}_")
        statement = sql.SQL("delete from macroportal.finished where lineage = {}")
        session.execute(statement.format(self.lineage.hex))


def _drop_schemas(session: Session, pattern: str) -> None:
    query = sql.SQL("select nspname::text from pg_namespace where nspname ~ {}").format(pattern)
    for (schema,) in session.execute(query).fetchall():
        drop_schema(session, schema)


def drop_schema(session: Session, schema: str) -> None:
    query = sql.SQL(
        "select relname::text from pg_class where relnamespace = to_regnamespace({}) "
        "and relkind = 'r'"
    ).format(schema)
    tables = [sql.Identifier(schema, name) for (name,) in session.execute(query)]
    for start in range(DROPS_PER_TRANSACTION, len(tables), DROPS_PER_TRANSACTION):
        batch = comma(tables[start : start + DROPS_PER_TRANSACTION])
        session.execute(sql.SQL("drop table if exists {} cascade").format(batch))
    session.execute(sql.SQL("drop schema if exists {} cascade").format(sql.Identifier(schema)))

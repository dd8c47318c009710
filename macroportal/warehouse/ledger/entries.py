"""What is finished, recorded in the transaction that finishes it.

Run records live in another database, and can lag behind or be lost with a worker. A retry trusts
the ledger instead, so nothing is published twice. A *lineage* is a run and its retries; a *job*
is one step of it; a *unit* is the step itself, its condition, its driver, one of its calls, or one
of the destinations that its calls share.
"""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, digest
from macroportal.warehouse.tables.row_sets import comma

# A transaction has lock slots for a few thousand tables only.
DROPS_PER_TRANSACTION = 200
# How the units start in which the workers of one fan-out tell each other something.
NOTE = "note:"


@dataclass(frozen=True)
class Ledger:
    lineage: UUID
    run: UUID
    # Where later runs of a workflow may reuse the work.
    workflow: int | None = None

    def entry(
        self,
        key: tuple[str, str],
        record: dict[str, Any],
        *,
        replacing: str | None = None,
        attempt: str | None = None,
        waiting: Sequence[str] = (),
    ) -> sql.Composed:
        """The statement that records a unit as finished. It fails if there is a record already,
        unless that is the one whose id is `replacing`."""
        row = self.lineage, digest(key[0]), key[1]
        insert = sql.SQL("insert into macroportal.finished values ({}, {}, {}, {}, {}, {}, {})")
        delete = sql.SQL(
            "delete from macroportal.finished where (lineage, job, unit) = ({}, {}, {}) "
            "and record ->> 'id' = {};"
        )
        text = json.dumps(record)
        entry = insert.format(*row, text, self.workflow, attempt, list(waiting) or None)
        return delete.format(*row, replacing) + entry if replacing else entry

    def records(self, session: Session, *, of_other_runs: bool = False) -> list[dict[str, Any]]:
        """The lineage's work, in the order done; on request after that of its workflow's runs."""
        query = sql.SQL(
            """select record from macroportal.finished
            where (lineage = {0} or workflow = {1}) and not starts_with(unit, {2})
            order by lineage = {0}, finished_at"""
        ).format(self.lineage, self.workflow if of_other_runs else None, NOTE)
        return [record for (record,) in session.execute(query)]

    def held_files(self, session: Session) -> list[dict[str, Any]]:
        """Those of each piece of the lineage's work that wrote or deleted documents."""
        query = sql.SQL(
            """select record #> '{{result,files}}' from macroportal.finished
            where lineage = {} and record #> '{{result,files}}' <> '{{}}' order by finished_at"""
        )
        return [files for (files,) in session.execute(query.format(self.lineage))]

    def of_attempt(
        self, session: Session, job: str, attempt: str, *, but: Collection[str] = ()
    ) -> list[dict[str, Any]]:
        """The work that one try of a fan-out has finished, less some units."""
        query = sql.SQL(
            """select record from macroportal.finished where lineage = {} and job = {}
            and attempt = {} and unit not in (select unnest({}::text[]))"""
        ).format(self.lineage, digest(job), attempt, list(but))
        return [record for (record,) in session.execute(query)]

    def note(self, session: Session, job: str, name: str, record: object) -> bool:
        """False if there is one of this name. Waits for a transaction that is writing it now."""
        statement = sql.SQL(
            "insert into macroportal.finished values ({}, {}, {}, {}) on conflict do nothing"
        ).format(self.lineage, digest(job), NOTE + name, json.dumps(record))
        return session.execute(statement).rowcount == 1

    def notes(self, session: Session, job: str, prefix: str) -> dict[str, Any]:
        """Those whose names start so, by the rest of the name."""
        query = sql.SQL(
            "select unit, record from macroportal.finished where lineage = {} and job = {} "
            "and starts_with(unit, {})"
        ).format(self.lineage, digest(job), NOTE + prefix)
        return {unit.removeprefix(NOTE + prefix): note for unit, note in session.execute(query)}

    def presence(self) -> sql.Composed:
        """The statement by which a session says that it works for this run."""
        return sql.SQL("select pg_advisory_lock_shared({}, {})").format(*self._presence_key)

    def end_sessions(self, session: Session) -> None:
        """A worker that is frozen, or whose machine is gone, may have left transactions open."""
        ending = sql.SQL("select pg_terminate_backend(pid, 2000) from ({}) present")
        session.execute(ending.format(self._present))

    def pids(self, session: Session) -> set[int]:
        """The server's processes that work for this run."""
        return {pid for (pid,) in session.execute(self._present)}

    @property
    def _present(self) -> sql.Composed:
        return sql.SQL(
            """select pid from pg_locks
            where locktype = 'advisory' and objsubid = 2 and classid = {} and objid = {}
            and database = (select oid from pg_database where datname = current_database())"""
        ).format(*self._presence_key)

    @property
    def _presence_key(self) -> tuple[int, int]:
        return self.run.int >> 97, self.run.int % 2**31

    def new_stage_schema(self) -> str:
        """Named for the lineage and for this run, so that either can clear it after a crash."""
        return f"macrostage_{self.lineage.hex}_{self.run.hex[:8]}_{secrets.token_hex(4)}"

    def drop_stages(self, session: Session) -> None:
        _drop_schemas(session, f"^macrostage_{self.lineage.hex}_{self.run.hex[:8]}_")

    def close(self, session: Session, retryable: Collection[UUID], *, did_all: bool) -> None:
        """Remove what was kept only for a retry, and the records of earlier runs that this one's
        have replaced: all of them, if it `did_all` its work itself."""
        _drop_schemas(session, f"^macro(wait|stage)_{self.lineage.hex}_")
        others = [lineage for lineage in retryable if lineage != self.lineage]
        removed = session.execute(
            sql.SQL(
                """with own as (select * from macroportal.finished where lineage = {lineage})
                delete from macroportal.finished old
                where lineage = {lineage} and workflow is null
                    or workflow = {workflow} and lineage <> all ({others}::uuid[])
                    and finished_at < (select min(finished_at) from own)
                    and ({did_all} or (job, unit) in (select job, unit from own))
                returning waiting"""
            ).format(lineage=self.lineage, workflow=self.workflow, others=others, did_all=did_all)
        )
        unused = {name for (names,) in removed for name in names or ()}
        unused.update(name for name in kept_tables(session) if name.startswith(self.lineage.hex))
        if unused:
            used = "select distinct unnest(waiting) from macroportal.finished where workflow = {}"
            unused -= {name for (name,) in session.execute(sql.SQL(used).format(self.workflow))}
            _drop_tables(session, KEPT_SCHEMA, sorted(unused))


def kept_tables(session: Session) -> list[str]:
    return _tables_in(session, KEPT_SCHEMA)


def expire(session: Session, tables: Collection[str], *, records_before: datetime) -> None:
    _drop_tables(session, KEPT_SCHEMA, sorted(tables))
    statement = sql.SQL("delete from macroportal.finished where finished_at < {}")
    session.execute(statement.format(records_before))


def _drop_schemas(session: Session, pattern: str) -> None:
    query = sql.SQL("select nspname::text from pg_namespace where nspname ~ {}").format(pattern)
    for (schema,) in session.execute(query).fetchall():
        drop_schema(session, schema)


def drop_schema(session: Session, schema: str) -> None:
    _drop_tables(session, schema, _tables_in(session, schema)[DROPS_PER_TRANSACTION:])
    session.execute(sql.SQL("drop schema if exists {} cascade").format(sql.Identifier(schema)))


def _tables_in(session: Session, schema: str) -> list[str]:
    query = sql.SQL(
        """select relname::text from pg_depend join pg_class c on c.oid = objid and relkind = 'r'
        where classid = 'pg_class'::regclass and refclassid = 'pg_namespace'::regclass
        and refobjid = to_regnamespace({})"""
    )
    return [name for (name,) in session.execute(query.format(schema))]


def _drop_tables(session: Session, schema: str, names: Sequence[str]) -> None:
    for start in range(0, len(names), DROPS_PER_TRANSACTION):
        batch = (sql.Identifier(schema, n) for n in names[start : start + DROPS_PER_TRANSACTION])
        session.execute(sql.SQL("drop table if exists {} cascade").format(comma(batch)))

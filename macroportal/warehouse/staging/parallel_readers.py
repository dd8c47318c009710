"""Further sessions that share the reading of one table, each on a core of the server.

PostgreSQL's own parallel queries do not serve here: an INSERT is never one, and version 15 cannot
split an array_agg.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from psycopg import sql

from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.tables.workspace import Workspace

T = TypeVar("T")
Opener: TypeAlias = Callable[[StopSignal], AbstractContextManager[Session]]


@dataclass(frozen=True)
class ParallelReaders:
    """Its members see the rows that the leader's open transaction sees, but nothing that this
    transaction has made. What they do is committed, whatever becomes of the leader's work."""

    leader: Session
    snapshot: str
    open_session: Opener
    size: int = 1

    @classmethod
    def of(cls, leader: Session, open_session: Opener) -> "ParallelReaders":
        """Needs a transaction at REPEATABLE READ, outside any savepoint."""
        return cls(leader, leader.scalar("select pg_export_snapshot()"), open_session)

    def share(self, table: sql.Identifier, jobs: Sequence[Callable[[Workspace], T]]) -> list[T]:
        """Do jobs that read a table which the leader has locked. Their results are in no order."""
        # Waiting behind a writer that waits for the leader is a deadlock that nothing would find.
        joining = sql.SQL(
            "set transaction isolation level repeatable read; set transaction snapshot {}; "
            "lock table {} in access share mode nowait"
        ).format(self.snapshot, table)
        waiting, size = iter(jobs), min(self.size, len(jobs))

        def work(_: int) -> list[T]:
            try:
                with self.open_session(self.leader.stop) as session, session.transaction():
                    session.defer(joining)
                    return [job(Workspace.of_project(session)) for job in waiting]
            finally:
                # After a failure, the others take no further job.
                list(waiting)

        with ThreadPoolExecutor(size) as pool:
            return [result for results in pool.map(work, range(size)) for result in results]

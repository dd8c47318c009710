"""A connection to a project's database as its login role, which another thread can interrupt."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg import sql

from macroportal.warehouse.connection import pool
from macroportal.warehouse.connection.failures import Collision, explain
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.warehouse.database import ProjectDatabase

T = TypeVar("T")
Statement: TypeAlias = sql.Composable | str

COLLISION_TRIES = 8
# A script can catch a cancellation and go on. After this long its connection is ended instead.
CANCEL_GRACE_SECONDS = 1.0


class Session:
    def __init__(self, database: ProjectDatabase, stop: StopSignal) -> None:
        self.database = database
        self.stop = stop
        with self.explained():
            self.connection = pool.take(database)
        self._cursor = self.connection.cursor()
        self._deferred: list[Statement] = []
        self._pid = self.connection.info.backend_pid
        self._depth = 0
        self._lock = threading.Lock()
        self._cancelled_at: float | None = None

    @property
    def cursor(self) -> psycopg.Cursor[Any]:
        return self.execute() if self._deferred else self._cursor

    def defer(self, *statements: Statement) -> None:
        """Send these with the next statement. For those of our own that have no result and that
        only a failure of the whole transaction can follow."""
        self._deferred += statements

    def execute(self, *statements: Statement) -> psycopg.Cursor[Any]:
        """Run statements in one round trip, and leave the cursor on the last one's result."""
        self.stop.check()
        batch, self._deferred = [*self._deferred, *statements], []
        self._cursor.execute(";".join(s if isinstance(s, str) else s.as_string() for s in batch))
        return self._cursor.set_result(-1)

    def scalar(self, *statements: Statement) -> Any:
        row = self.execute(*statements).fetchone()
        return row and row[0]

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn PostgreSQL's errors into problems, or into the interruption that caused them."""
        try:
            yield
        except psycopg.Error as error:
            if self.stop.is_set:
                raise Interrupted from error
            raise explain(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction, or a savepoint inside one."""
        point = f"savepoint level_{self._depth}"
        begin, commit, rollback = (
            (point, f"release {point}", f"rollback to {point}; release {point}")
            if self._depth
            else ("begin", "commit", "rollback")
        )
        with self.explained():
            if self._depth:
                self.execute(begin)
            else:
                self.defer(begin)
            self._depth += 1
            try:
                yield
                if self._depth > 1 and not self._deferred:
                    self.defer(commit)
                else:
                    self.execute(commit)
            except BaseException:
                self._deferred.clear()
                try:
                    self.connection.execute(rollback)
                except psycopg.Error:
                    self.connection.close()
                raise
            finally:
                self._depth -= 1

    def atomically(self, work: Callable[[], T]) -> T:
        """Do work in one transaction, and again if PostgreSQL ended that to break a deadlock."""
        for attempt in range(1, COLLISION_TRIES):
            with suppress(Collision), self.transaction():
                return work()
            self.stop.sleep(0.05 * attempt)
        with self.transaction():
            return work()

    @contextmanager
    def stopped_by(self, stop: StopSignal) -> Iterator[None]:
        outer, self.stop = self.stop, stop
        try:
            with self.explained():
                yield
        finally:
            # The lock keeps a cancellation that is on its way from hitting the next statement.
            with self._lock:
                self.stop, self._cancelled_at = outer, None

    def cancel_if_stopped(self) -> None:
        """Cancel the running statement if it must stop. Called from another thread."""
        with self._lock, suppress(psycopg.Error):
            if not self.stop.is_set or self.connection.closed:
                return
            self._cancelled_at = self._cancelled_at or time.monotonic()
            if time.monotonic() - self._cancelled_at < CANCEL_GRACE_SECONDS:
                self.connection.cancel_safe(timeout=1)
            else:
                with self.database.connect() as other:
                    other.execute("select pg_terminate_backend(%s)", [self._pid])

    def close(self) -> None:
        with self._lock:
            self.stop = StopSignal()
        pool.give_back(self.database, self.connection)


@contextmanager
def connected(database: ProjectDatabase, stop: StopSignal | None = None) -> Iterator[Session]:
    session = Session(database, stop or StopSignal())
    try:
        with session.explained():
            yield session
    finally:
        session.close()


@contextmanager
def writing(database: ProjectDatabase) -> Iterator[Session]:
    with connected(database) as session, session.transaction():
        yield session


@contextmanager
def reading(database: ProjectDatabase) -> Iterator[Session]:
    """A transaction that is rolled back, since reading a view may run a user's function."""
    with connected(database) as session:
        session.execute("begin read only")
        try:
            yield session
        finally:
            with suppress(psycopg.Error):
                session.connection.execute("rollback")

"""A connection to a project's database as its login role, which another thread can interrupt."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar
from uuid import UUID

import psycopg
from psycopg import sql
from psycopg.adapt import Transformer
from psycopg.pq import TransactionStatus

from macroportal.messages import Conflict
from macroportal.warehouse.connection import clients, pool
from macroportal.warehouse.connection.accesses import Accesses
from macroportal.warehouse.connection.failures import Collision, explain
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal, watched
from macroportal.warehouse.database import ProjectDatabase

T = TypeVar("T")
Statement: TypeAlias = sql.Composable | str

COLLISION_TRIES = 8
# For a transaction that a crash may lose. It must come after any SQL that is run as a user.
WITHOUT_WAITING_FOR_DISK = "set local synchronous_commit = off"
# A script can catch a cancellation and go on. After this long its connection is ended instead.
CANCEL_GRACE_SECONDS = 1.0


@dataclass
class _Level:
    on_end: list[Callable[[], object]] = field(default_factory=list)
    before_commit: list[Statement] = field(default_factory=list)


class Session:
    def __init__(self, database: ProjectDatabase, stop: StopSignal) -> None:
        self.database = database
        self.stop = stop
        # That of the run for which it works, whose replaced tables are set aside.
        self.lineage: UUID | None = None
        # The seconds for which it waits for a table that other work is using. 0 is no limit.
        self.patience: float = 0
        # The tables that it is waiting for.
        self.wanted: Sequence[str] = ()
        # Of the open transaction.
        self.accesses = Accesses()
        with self.explained():
            self.connection = pool.take(database)
        self._cursor = self.connection.cursor()
        self._transformer = Transformer()
        self._deferred: list[Statement] = []
        self.pid = self.connection.info.backend_pid
        # The open transaction, and then its savepoints.
        self._levels: list[_Level] = []
        self._lock = threading.Lock()
        self._cancelled_at: float | None = None

    @property
    def cursor(self) -> psycopg.Cursor[Any]:
        return self.execute() if self._deferred else self._cursor

    @property
    def lock_timeout(self) -> str:
        """The statement that applies its patience, until users' SQL has run."""
        return f"set local lock_timeout = {round(self.patience * 1000)}"

    def defer(self, *statements: Statement) -> None:
        """Send these with the next statement. They must be our own, give no result, and need no
        handling of their errors."""
        self._deferred += statements

    def execute(self, *statements: Statement) -> psycopg.Cursor[Any]:
        """Run statements in one round trip, and leave the cursor on the last one's result."""
        self.stop.check()
        batch, self._deferred = [*self._deferred, *statements], []
        self._cursor.execute(";".join(map(self.text, batch)))
        return self._cursor.set_result(-1)

    def values_of(self, column: str) -> list[Any]:
        """From those of the statements last executed whose one column has this name."""
        return [
            value
            for cursor in self._cursor.set_result(0).results()
            if cursor.pgresult and cursor.pgresult.fname(0) == column.encode()
            for (value,) in cursor.fetchall()
        ]

    def text(self, statement: Statement) -> str:
        """With no transformer, psycopg would set one up for each literal."""
        return statement if isinstance(statement, str) else statement.as_string(self._transformer)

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
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """A transaction, or a savepoint inside one. Without `commit`, it ends in a rollback."""
        outer, level = self._levels[-1] if self._levels else None, _Level()
        point = f"savepoint level_{len(self._levels)}"
        with self.explained():
            if outer:
                self.execute(point)
            else:
                self.defer("begin")
                self.accesses = Accesses()
            self._levels.append(level)
            try:
                yield
                if outer:
                    # A deferred statement that fails must do so inside its own savepoint.
                    (self.execute if self._deferred else self.defer)(f"release {point}")
                    outer.before_commit += level.before_commit
                    outer.on_end += level.on_end
                    level.on_end = []
                else:
                    self.execute(*([*level.before_commit, "commit"] if commit else ["rollback"]))
            except BaseException:
                self._deferred.clear()
                try:
                    undo = f"rollback to {point}; release {point}" if outer else "rollback"
                    self.connection.execute(undo)
                except psycopg.Error:
                    self.connection.close()
                raise
            finally:
                for forget in self._levels.pop().on_end:
                    forget()

    def on_end(self, forget: Callable[[], object], *before_commit: Statement) -> None:
        """For what is true until the transaction ends, or this savepoint is rolled back."""
        self._levels[-1].on_end.append(forget)
        self._levels[-1].before_commit += before_commit

    def succeeds(self, *statements: Statement, unless: tuple[type[psycopg.Error], ...]) -> bool:
        """Try statements in one round trip. After one of these errors, the transaction goes on."""
        try:
            self.execute("savepoint trying", *statements, "release trying")
        except unless:
            self.execute("rollback to trying; release trying")
            return False
        return True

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
        # The lock keeps a cancellation that is on its way from hitting the next statement.
        with self._lock:
            outer, self.stop, self._cancelled_at = self.stop, stop, None
        try:
            with self.explained():
                yield
        finally:
            with self._lock:
                self.stop, self._cancelled_at = outer, None

    def cancel_if_stopped(self) -> None:
        """Cancel the running statement if it must stop. Called from another thread."""
        with self._lock, suppress(psycopg.Error):
            is_busy = self.connection.info.transaction_status is TransactionStatus.ACTIVE
            if not (self.stop.is_set and is_busy):
                return
            self._cancelled_at = self._cancelled_at or time.monotonic()
            if time.monotonic() - self._cancelled_at < CANCEL_GRACE_SECONDS:
                self.connection.cancel_safe(timeout=1)
            else:
                with self.database.connect() as other:
                    other.execute("select pg_terminate_backend(%s)", [self.pid])

    def close(self) -> None:
        with self._lock:
            self.stop = StopSignal()
        pool.give_back(self.database, self.connection)


@contextmanager
def connected(database: ProjectDatabase, stop: StopSignal | None = None) -> Iterator[Session]:
    """With no time limit of its own. Pages and the API use `reading` and `writing`."""
    session = Session(database, stop or StopSignal())
    try:
        with session.explained():
            yield session
    finally:
        session.close()


@contextmanager
def limited(database: ProjectDatabase, seconds: float | None) -> Iterator[Session]:
    """A session whose SQL is cancelled after that time, or as soon as a web request's client has
    gone. It waits only briefly for a table that other work is using."""
    if seconds is None:
        with connected(database) as session:
            yield session
        return
    try:
        with (
            clients.time_limit(database, seconds) as stop,
            connected(database, stop) as session,
            watched(session.cancel_if_stopped),
        ):
            session.patience = clients.PATIENCE_SECONDS
            yield session
    except Interrupted:
        if (client := clients.current()) and client.stop.reason:
            raise Conflict.of(client.stop.reason) from None
        raise Conflict(
            "This was ended at its time limit of %(seconds)s s, and nothing was changed. Ask for "
            "fewer rows, or let a workflow do the work: a run has no such limit.",
            seconds=f"{seconds:g}",
        ) from None


@contextmanager
def writing(database: ProjectDatabase) -> Iterator[Session]:
    client = clients.current()
    seconds = client.writing_seconds if client else None
    with limited(database, seconds) as session, session.transaction():
        session.defer(session.lock_timeout)
        yield session


@contextmanager
def reading(database: ProjectDatabase, seconds: float | None = None) -> Iterator[Session]:
    """A transaction that is rolled back, since reading a view may run a user's function.

    In a web request, `seconds` replaces the usual time limit.
    """
    client = clients.current()
    with limited(database, seconds or (client.reading_seconds if client else None)) as session:
        # The pool rolls it back.
        session.execute("begin read only", session.lock_timeout)
        yield session

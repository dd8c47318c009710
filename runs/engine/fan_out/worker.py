"""The threads that make a fan-out's calls, in its own worker and in any that join it.

Each thread has one connection, and makes one call after another. The project's database is all
that the workers share: a sequence hands out the calls, and a thread must hold one of Concurrent
Runs advisory locks, its *place*. So the cap holds across hosts, and a dead worker frees its places.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from psycopg import sql

from macroportal.warehouse.connection.sessions import WITHOUT_WAITING_FOR_DISK, Session
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from runs.engine.run.environment import Environment

THREADS_PER_WORKER = 8
TICK_SECONDS = 0.1
# Advisory locks beside those of the places, which are numbered from 1.
_PRESENT, _LEADING = 1000, 1001

_threads_free = threading.BoundedSemaphore(THREADS_PER_WORKER)


@contextmanager
def spare_threads(wanted: int) -> Iterator[int]:
    """Borrow threads that no call is using, for other work that takes connections."""
    lent = sum(_threads_free.acquire(blocking=False) for _ in range(wanted))
    try:
        yield lent
    finally:
        for _ in range(lent):
            _threads_free.release()


@dataclass(frozen=True)
class CallQueue:
    """Hands out the numbers from 0, each once, until it is closed.

    It is open while an unlogged table has a row. A crash of the server empties the stage's
    unlogged copies, and so closes it too: no call can ever run on an emptied source.
    """

    schema: str

    def create(self, session: Session) -> None:
        session.execute(
            WITHOUT_WAITING_FOR_DISK,
            sql.SQL("create sequence {}; create unlogged table {} as select").format(
                self._next, self._open
            ),
        )

    def take(self, session: Session, count: int) -> list[int]:
        return [
            number for (number,) in session.execute(f"{self._taking}, generate_series(1, {count})")
        ]

    def close(self, session: Session) -> None:
        session.execute(sql.SQL("delete from {}").format(self._open))

    def state(self, session: Session) -> tuple[int, bool]:
        """How many numbers it has given, and whether it is closed."""
        query = sql.SQL("select last_value * is_called::int, not exists (table {}) from {}")
        [(given, closed)] = session.execute(query.format(self._open, self._next))
        return given, closed

    @cached_property
    def _taking(self) -> str:
        query = sql.SQL("select nextval({}) - 1 from {}")
        return query.format(self._next.as_string(), self._open).as_string()

    @property
    def _next(self) -> sql.Identifier:
        return sql.Identifier(self.schema, "macroportal next")

    @property
    def _open(self) -> sql.Identifier:
        return sql.Identifier(self.schema, "macroportal open")


@dataclass(frozen=True)
class Status:
    """How many workers and calls are active in the fan-out."""

    workers: int
    # This worker's rank among them, from 0.
    rank: int
    places_taken: int
    has_leader: bool
    calls_left: int


class FanOutWorker:
    def __init__(
        self,
        environment: Environment,
        session: Session,
        call_queue: CallQueue,
        calls: int,
        concurrency: int,
        open_thread: Callable[[Session], Callable[[], bool]],
    ) -> None:
        self._environment = environment
        self._session = session
        self._call_queue = call_queue
        self._calls = calls
        self._concurrency = concurrency
        self._open_thread = open_thread
        self._stop = StopSignal(session.stop)
        self._key = session.scalar(
            sql.SQL("select to_regnamespace({})::oid::int").format(call_queue.schema)
        )
        self._threads: list[threading.Thread] = []
        self._calling = self._share = 0
        self._lock = threading.Lock()
        self._changed = threading.Event()
        self._error: Exception | None = None
        self._before_leaving: Callable[[], None] = lambda: None

    def lead(self, on_tick: Callable[[Status], None]) -> None:
        """Return once every call has been made or given up, by whichever worker."""

        def goes_on(status: Status) -> bool:
            on_tick(status)
            return status.calls_left > 0 or status.places_taken > 0

        self._advisory("pg_advisory_lock", _LEADING)
        try:
            self._work(goes_on)
        finally:
            self._advisory("pg_advisory_unlock", _LEADING)
            # The other workers now stop their calls. The stage may be dropped only after that.
            while self._status().places_taken:
                time.sleep(TICK_SECONDS / 4)

    def join(self, may_stay: Callable[[], bool], write_records: Callable[[], None]) -> None:
        """Make calls for as long as there are some and nothing else waits for this worker.

        A thread keeps its place until the records are written, so the run cannot end without them.
        """
        self._before_leaving = write_records

        def goes_on(status: Status) -> bool:
            if not status.has_leader:
                raise Interrupted
            if self._concurrency and not may_stay():
                self._advisory("pg_advisory_unlock_shared", _PRESENT)
                self._concurrency = self._share = 0
            return self._concurrency > 0 and status.calls_left > 0

        self._work(goes_on)

    def _work(self, goes_on: Callable[[Status], bool]) -> None:
        self._advisory("pg_advisory_lock_shared", _PRESENT)
        try:
            while True:
                self._changed.clear()
                idle = self._calling == 0
                status = self._status()
                self._stop.check()
                if self._error:
                    raise self._error
                self._start_threads(status)
                if not goes_on(status) and idle and self._calling == 0:
                    return
                self._changed.wait(TICK_SECONDS)
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join()
            self._advisory("pg_advisory_unlock_shared", _PRESENT)

    def _start_threads(self, status: Status) -> None:
        each, extra = divmod(self._concurrency, max(status.workers, 1))
        self._share = each + (status.rank < extra)
        free = self._concurrency - status.places_taken
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for _ in range(min(self._share - self._calling, free, status.calls_left)):
            if not _threads_free.acquire(blocking=False):
                return
            with self._lock:
                self._calling += 1
            self._threads.append(threading.Thread(target=self._run_thread))
            self._threads[-1].start()

    def _run_thread(self) -> None:
        counted = True
        try:
            # Closing the session gives up its place.
            with self._environment.session(self._stop) as session:
                if not self._take_place(session):
                    self._stop.sleep(TICK_SECONDS / 4)
                    return
                make_calls = self._open_thread(session)
                try:
                    while (counted := self._stays()) and make_calls():
                        pass
                finally:
                    self._before_leaving()
        except Interrupted:
            pass
        except Exception as error:
            self._error = self._error or error
        finally:
            _threads_free.release()
            with self._lock:
                self._calling -= counted
            self._changed.set()

    def _stays(self) -> bool:
        """A thread past this worker's share leaves between two calls or batches."""
        with self._lock:
            stays = self._calling <= self._share
            self._calling -= not stays
            return stays

    def _take_place(self, session: Session) -> bool:
        query = sql.SQL(
            "select true from generate_series(1, {}) place where pg_try_advisory_lock({}, place) "
            "limit 1"
        ).format(self._concurrency, self._key)
        return bool(session.scalar(query))

    def _status(self) -> Status:
        query = sql.SQL(
            """select count(*) filter (where objid = {present}),
                count(*) filter (where objid = {present} and pid < pg_backend_pid()),
                count(*) filter (where objid < {present}), count(*) filter (where objid = {leading})
            from pg_locks where locktype = 'advisory' and objsubid = 2 and classid::int = {key}
                and database = (select oid from pg_database where datname = current_database())"""
        ).format(present=_PRESENT, leading=_LEADING, key=self._key)
        with self._session.stopped_by(StopSignal()):
            # In this order: a call that was handed out by then holds its place, or has ended.
            given, closed = self._call_queue.state(self._session)
            [(workers, rank, taken, leaders)] = self._session.execute(query)
        return Status(
            workers, rank, taken, leaders > 0, 0 if closed else max(self._calls - given, 0)
        )

    def _advisory(self, function: str, number: int) -> None:
        with self._session.stopped_by(StopSignal()):
            self._session.execute(
                sql.SQL("select {}({}, {})").format(sql.SQL(function), self._key, number)
            )

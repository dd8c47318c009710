"""A worker's own thread while a run's work goes on in others: it writes the records, shows that
the worker is alive, and passes on a request to stop."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import django.db

from macroportal.launcher import disk
from macroportal.messages import Problem
from macroportal.warehouse.connection import clients
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import Interrupted, watched
from runs.engine.run.environment import Environment
from runs.engine.run.waiting import WaitReporter

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.05
REPORT_EVERY_SECONDS = 0.25
# Less than `recovery.SILENCE`, so that a worker with no heartbeat stops before its run is failed.
CUT_OFF_AFTER_SECONDS = 20


def supervise(
    environment: Environment,
    work: Callable[[], None],
    may_go_on: Callable[[], bool],
    *,
    guards_disk: bool = False,
) -> BaseException | None:
    """Run `work` to its end, and return its exception. Once `may_go_on` is false it is stopped."""

    def check_disk() -> None:
        if guards_disk and not environment.stop.is_set and disk.missing_megabytes() > 0:
            logger.warning("Run %s is stopped. %s", environment.run.id, disk.warning())
            environment.stop.set(disk.shortage())

    def in_thread() -> None:
        try:
            work()
        finally:
            django.db.connection.close()

    # A run that ends before the first report waits for the disk only at its end.
    heard = reported = time.monotonic()
    check_disk()
    with ThreadPoolExecutor(2) as pool:
        future, waits = pool.submit(in_thread), WaitReporter(environment, pool)
        try:
            while not wait([future], TICK_SECONDS).done:
                if (now := time.monotonic()) - reported >= REPORT_EVERY_SECONDS:
                    reported = now
                    try:
                        if not may_go_on():
                            environment.stop.set()
                        environment.record_writer.flush()
                        waits.report()
                        heard = now
                    except django.db.Error as error:
                        logger.warning("Could not record run %s: %s", environment.run.id, error)
                        django.db.connection.close()
                if now - heard > CUT_OFF_AFTER_SECONDS:
                    environment.stop.set()
                check_disk()
                environment.cancel_stopped_sql()
        finally:
            while not future.done():
                environment.stop.set()
                environment.cancel_stopped_sql()
                wait([future], TICK_SECONDS)
    if isinstance(future.exception(), Interrupted) and environment.stop.reason:
        return Problem.of(environment.stop.reason)
    return future.exception()


def persistently(write: Callable[[], None]) -> None:
    """Write the last records, waiting for a database that is starting again."""
    deadline = time.monotonic() + CUT_OFF_AFTER_SECONDS
    while True:
        try:
            return write()
        except (django.db.OperationalError, django.db.InterfaceError):
            django.db.connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(REPORT_EVERY_SECONDS)


@contextmanager
def limited(environment: Environment, seconds: float) -> Iterator[Session]:
    """A session for a web request. Its SQL is cancelled when the time is over."""
    with (
        clients.time_limit(environment.database, seconds) as stop,
        watched(environment.cancel_stopped_sql),
        environment.session(stop) as session,
    ):
        session.lineage = None
        yield session

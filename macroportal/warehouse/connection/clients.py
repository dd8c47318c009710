"""Whoever waits for the answer to a web request. All SQL that is run for them has bounds."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.database import ProjectDatabase

# How long a request waits for a table that other work is using.
PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Client:
    reading_seconds: float
    writing_seconds: float
    # Set once the client has hung up, or its SQL has to stop for another reason.
    stop: StopSignal = field(default_factory=StopSignal)
    # Waits until the request may use that database, or the signal is set.
    turn: Callable[[ProjectDatabase, StopSignal], AbstractContextManager[object]] = field(
        default=lambda database, stop: nullcontext()
    )


_current: ContextVar[Client | None] = ContextVar("client", default=None)


def current() -> Client | None:
    return _current.get()


@contextmanager
def serving(client: Client) -> Iterator[None]:
    token = _current.set(client)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def time_limit(database: ProjectDatabase, seconds: float) -> Iterator[StopSignal]:
    """A signal that is set when the time is over, or the client, if there is one, has gone."""
    client = current()
    stop = StopSignal(client.stop if client else None, seconds)
    with client.turn(database, stop) if client else nullcontext():
        yield stop

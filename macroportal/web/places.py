"""How many requests a web process works on at once, and which of them wait.

A process has many threads, which cost little, and WEB_THREADS *places*, each with its connection to
the application's database. A request gives up its place while it waits for its client or its turn.
Only some of the places may be used for projects' databases, so slow queries never take them all.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from queue import LifoQueue
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from macroportal.warehouse.connection.stopping import StopSignal

Application: TypeAlias = Callable[[dict[str, Any], Any], Iterable[bytes]]

# The parts of the places that may query projects' databases: in all, one project's, one address's.
SHARES = (3 / 4, 1 / 2, 1 / 6)
CHECK_SECONDS = 0.25
# How many requests for one address are begun at once, so that others pass a burst of them.
BEGUN_AT_ONCE = 2


class _Request(threading.local):
    has_place = False
    has_turn = False
    # Its address's, held until it ends or comes to something that may be slow.
    entrance: threading.Semaphore | None = None


_request = _Request()
_entrances = WeakValueDictionary[str, threading.Semaphore]()
_turns = Counter[str]()
_turn_ended = threading.Condition()


def with_places(application: Application) -> Application:
    """The answer is sent after the place is given up, so a client that reads slowly holds none."""
    _free()

    def placed(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        environ["wsgi.input"] = _Body(environ["wsgi.input"])
        new = threading.Semaphore(BEGUN_AT_ONCE)
        _request.entrance = entrance = _entrances.setdefault(environ["PATH_INFO"], new)
        entrance.acquire()
        _take()
        try:
            return application(environ, start_response)
        finally:
            let_others_begin()
            _give_up()

    return placed


def let_others_begin() -> None:
    """For a request that may be slow from here on."""
    if entrance := _request.entrance:
        _request.entrance = None
        entrance.release()


@contextmanager
def aside() -> Iterator[None]:
    """For a wait in which the application's database is not used."""
    let_others_begin()
    if not _request.has_place or connection.in_atomic_block:
        yield
        return
    _give_up()
    try:
        yield
    finally:
        _take()
        connection.close_if_unusable_or_obsolete()


def are_scarce() -> bool:
    return _request.has_place and _free().qsize() < settings.WEB_THREADS / 2


@contextmanager
def turn(project: str, address: str, stop: StopSignal) -> Iterator[None]:
    """Wait until a request for this address may query the project's database."""
    let_others_begin()
    if _request.has_turn:
        yield
        return
    limits = (max(1, int(share * settings.WEB_THREADS)) for share in SHARES)
    wanted = dict(zip(("", project, f"{project} {address}"), limits, strict=True))
    has_begun = _begin_turn(wanted, 0)
    try:
        if not has_begun:
            with aside():
                while not (has_begun := _begin_turn(wanted, CHECK_SECONDS)):
                    stop.check()
        _request.has_turn = True
        yield
    finally:
        _request.has_turn = False
        if has_begun:
            _end_turn(wanted)


def _begin_turn(limits: dict[str, int], seconds: float) -> bool:
    with _turn_ended:
        if not _turn_ended.wait_for(lambda: all(_turns[k] < limits[k] for k in limits), seconds):
            return False
        _turns.update(limits.keys())
        return True


def _end_turn(keys: Iterable[str]) -> None:
    with _turn_ended:
        for key in keys:
            _turns[key] -= 1
            if not _turns[key]:
                del _turns[key]
        _turn_ended.notify_all()


@cache
def _free() -> LifoQueue[BaseDatabaseWrapper]:
    """Last in, first out, so that only as many of them connect as are needed."""
    free = LifoQueue[BaseDatabaseWrapper]()
    for _ in range(settings.WEB_THREADS):
        place = connections.create_connection(DEFAULT_DB_ALIAS)
        place.inc_thread_sharing()
        given = place.settings_dict["OPTIONS"]
        limit = f"{given.get('options', '')} -c statement_timeout={settings.QUERY_SECONDS}s"
        place.settings_dict = {**place.settings_dict, "OPTIONS": given | {"options": limit}}
        free.put(place)
    return free


def _take() -> None:
    connections[DEFAULT_DB_ALIAS] = _free().get()
    _request.has_place = True


def _give_up() -> None:
    _request.has_place = False
    _free().put(connections[DEFAULT_DB_ALIAS])
    del connections[DEFAULT_DB_ALIAS]


class _Body:
    """A request's body, which its client may be slow to send."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> Any:
        with aside():
            return self._stream.read(size)

    def readline(self, size: int = -1) -> Any:
        with aside():
            return self._stream.readline(size)

"""Stopping a session from another thread, and ending it."""

import threading

import pytest

from macroportal.messages import Problem
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal


def test_a_stop_never_cancels_the_tidying_that_follows_it(empty_shop):
    ended = threading.Event()
    with sessions.connected(empty_shop.project.database) as session:
        session.stop.set()

        def cancel():
            while not ended.is_set():
                session.cancel_if_stopped()

        canceller = threading.Thread(target=cancel)
        canceller.start()
        try:
            for _ in range(20):
                with pytest.raises(Interrupted), session.explained():
                    session.connection.execute("select pg_sleep(600)")
                with session.stopped_by(StopSignal()):
                    assert session.scalar("select 1 from pg_sleep(0.005)") == 1
        finally:
            ended.set()
            canceller.join()


def test_a_reading_gives_its_connection_back_rolled_back_even_after_an_error(empty_shop):
    database = empty_shop.project.database
    with pytest.raises(Problem), sessions.reading(database) as failed:
        failed.execute("select pg_advisory_lock(7)", "set work_mem = '77MB'", "select 1 / 0")
    with sessions.connected(database) as session:
        assert session.pid == failed.pid
        assert session.scalar("show work_mem") != "77MB"
        assert session.scalar("show transaction_read_only") == "off"
        assert not session.scalar(
            f"select true from pg_locks where (pid, objid) = ({failed.pid}, 7)"
        )

"""Stopping a session from another thread."""

import threading

import pytest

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

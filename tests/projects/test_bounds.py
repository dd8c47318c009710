"""What a web request may wait for, and for how long."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from psycopg import sql

from macroportal.warehouse.connection import clients, sessions
from macroportal.warehouse.tables import locks
from macroportal.warehouse.tables.workspace import Workspace
from tests.server import wait_until

TABLES = "/api/v1/projects/sales/tables/"
# It catches the cancellation, so its connection has to be ended.
ENDLESS = """
    create function stubborn() returns int language plpgsql as $$ begin loop
        begin perform pg_sleep(600); exception when query_canceled then null; end;
    end loop; end $$;
    create view stubborn as select stubborn() as n;
    create view slow as select 1 as n from pg_sleep(600)
"""


def activity(project, condition):
    with sessions.connected(project.database) as session:
        return session.scalar(
            "select count(*) from pg_stat_activity where datname = current_database() "
            f"and pid <> pg_backend_pid() and {condition}"
        )


def test_every_read_of_a_slow_view_ends_at_the_time_limit(
    project, run_sql, api, pages, settings, monkeypatch
):
    monkeypatch.setattr(sessions, "CANCEL_GRACE_SECONDS", 0.1)
    run_sql(ENDLESS)
    settings.QUERY_SECONDS = settings.LONG_QUERY_SECONDS = 0.2
    answers = [
        *(api.get(f"{TABLES}slow/{part}") for part in ("", "rows/", "download/")),
        api.get(f"{TABLES}stubborn/rows/"),
        api.post(f"{TABLES}slow/snapshots/", {"name": "now"}),
        *(pages.get(f"/projects/sales/tables/slow/{part}/") for part in ("rows", "columns")),
    ]
    for answer in answers:
        assert answer.status_code == 409
        assert "time limit of 0.2 s" in answer.content.decode()
    wait_until(lambda: not activity(project, "wait_event = 'PgSleep'"))


def test_a_request_ends_when_its_client_hangs_up(project, run_sql, api, settings):
    run_sql(f"{ENDLESS}; create table t (n int)")
    settings.QUERY_SECONDS = 600

    def hang_up(client, condition):
        with client:
            wait_until(lambda: activity(project, condition))

    with ThreadPoolExecutor(1) as pool, sessions.reading(project.database) as step:
        step.execute("table public.t")
        for send, path, condition in [
            (api.get, "slow/rows/", "wait_event = 'PgSleep'"),
            (api.delete, "t/", "wait_event = 'relation'"),
        ]:
            ours, theirs = socket.socketpair()
            pool.submit(hang_up, theirs, condition)
            with ours:
                assert send(TABLES + path, **{"gunicorn.socket": ours}).status_code == 409
    assert api.get(f"{TABLES}t/").status_code == 200


@pytest.mark.parametrize("use", ["table public.t", "reserve"])
def test_deleting_a_table_that_is_in_use_is_refused(project, run_sql, api, monkeypatch, use):
    run_sql("create table t (n int)")
    monkeypatch.setattr(clients, "PATIENCE_SECONDS", 0.2)
    with sessions.writing(project.database) as step:
        locks.reserve(step, ["t"]) if use == "reserve" else step.execute(use)
        refused = api.delete(f"{TABLES}t/")
    assert refused.status_code == 409
    assert "is using “t”, so nothing was changed" in refused.json()["detail"]
    assert api.get(f"{TABLES}t/").status_code == 200


def test_overlapping_readers_do_not_starve_a_writer(project, run_sql):
    run_sql("create table t as select 1 as n")
    between_tries = "state = 'idle in transaction' and query like 'select virtualtransaction%'"
    waiting = "wait_event = 'relation' and query like '%lock_timeout = 0;lock table%'"

    def replace():
        with sessions.writing(project.database) as session:
            Workspace.of_project(session).replace_table("t", sql.SQL("select 2 as n"))

    def reader(stack):
        return stack.enter_context(sessions.reading(project.database)).scalar("table public.t")

    with ThreadPoolExecutor(2) as pool, ExitStack() as first, ExitStack() as second:
        reader(first)
        writer = pool.submit(replace)
        wait_until(lambda: activity(project, between_tries), pause=0.005)
        # While the first reader is there, later ones get in between the writer's tries.
        assert reader(second) == 1
        first.close()
        wait_until(lambda: activity(project, waiting) or writer.done())
        third = pool.submit(reader, first)
        wait_until(lambda: activity(project, "wait_event = 'relation'") == 2 or third.done())
        second.close()
        assert third.result() == 2


def test_users_functions_run_with_a_workflows_rights(project, run_sql, api, pages):
    run_sql(
        """create function who() returns text language sql as 'select current_user::text';
        create view viewed as select who();
        create type mood as enum ('x');
        create function said(mood) returns text language sql as 'select current_user::text';
        create cast (mood as text) with function said(mood);
        create domain amount as numeric;
        create table typed as select 'x'::mood as who, 1.5::amount as amount"""
    )
    flow = f"{project.database.name}_flow"
    for name in ("viewed", "typed"):
        assert api.get(f"{TABLES}{name}/rows/").json()["results"][0]["who"] == flow
        assert flow.encode() in api.get(f"{TABLES}{name}/download/").getvalue()
        assert flow in pages.get(f"/projects/sales/tables/{name}/columns/").text
    french = api.get(f"{TABLES}typed/download/", {"conventions": "french"})
    assert french.getvalue().endswith(b";1,5\n")


def test_a_seed_does_not_outlast_its_session(project):
    drawn = set()
    for _ in range(2):
        with sessions.connected(project.database) as session:
            session.execute("select setseed(0.5)")
        with sessions.connected(project.database) as session:
            drawn.add(session.scalar("select random()"))
    assert len(drawn) == 2

"""Kills the workers and the PostgreSQL of a server of its own in the middle of runs."""

import random
import signal
import time
from collections import Counter
from contextlib import suppress

import httpx
import psutil
import psycopg

from tests.databases import sleepers
from tests.fixtures import Remote, fan_out, port, query, script
from tests.server import wait_until

CALLS = 24
ROWS_PER_CALL = 50
FAULTS = ["kill the workers", "kill one worker", "crash PostgreSQL", "restart PostgreSQL"]
DESTINATIONS = {
    "appended": {"table": "appended", "mode": "append", "tag": ["round"]},
    "stacked": {"table": "stacked"},
    "grouped": {"table": "group_{third}", "mode": "append", "tag": ["round"]},
    "own": {"table": "own_{region}", "mode": "append", "tag": ["round"]},
}


def postmaster_of(server):
    with psycopg.connect(server.database_url) as connection:
        return psutil.Process(connection.info.backend_pid).parent()


def insist(action):
    """The action's answer, once the server gives one again."""

    def attempt():
        with suppress(AssertionError, httpx.TransportError, psycopg.OperationalError, psutil.Error):
            return [action()]

    return wait_until(attempt, 120)[0]


class Storm:
    def __init__(self, server, seed):
        self.server = server
        self.random = random.Random(seed)
        self.remote = remote = Remote(server.api(server.user("analyst").token))
        self.tally = Counter()
        remote.sql(
            f"""create table sales as select id, id % {CALLS} as region
                from generate_series(1, {CALLS * ROWS_PER_CALL}) id;
            create table regions as select distinct region, region % 3 as third from sales;
            create table marks (round int, mark text)"""
        )
        ports = [
            port("sales", "input", "table"),
            *(port(n, "output", "table") for n in DESTINATIONS),
        ]
        steps = [query(name, name, "select id from sales") for name in DESTINATIONS]
        steps.append(query("pause", "pause", "select count(*) from generate_series(1, 150000)"))
        remote.put({"name": "total", "type": "macro", "ports": ports, "steps": steps})
        inputs = {"sales": {"table": "sales", "filter": "region = {region}"}}
        mark = "insert into marks values ({{round}}, '{0}'); select pg_sleep(0.05)"
        steps = [script(name, mark.format(name)) for name in ("before", "after")]
        steps.insert(1, fan_out(concurrency=3, inputs=inputs, outputs=DESTINATIONS))
        remote.put({"name": "main", "variables": {"round": 0}, "steps": steps})
        began = time.monotonic()
        remote.wait(remote.start("main"))
        self.usual_seconds = time.monotonic() - began

    def round(self, number, fault=None):
        """One run, struck at a random moment and perhaps again, and retried to its end."""
        remote, key = self.remote, {"Idempotency-Key": str(number)}
        body = {"variables": {"round": number}}
        address = f"{remote.base}workflows/main/runs/"
        run = insist(lambda: remote.ok(remote.api.post(address, json=body, headers=key)))
        strikes = 1 if fault else self.random.choice([1, 1, 2])
        while True:
            if strikes:
                strikes -= 1
                time.sleep(self.random.uniform(0.05, 0.9) * self.usual_seconds)
                self.strike(fault or self.random.choice(FAULTS))
            run = insist(lambda run=run: remote.wait(run))
            if run["state"] == "succeeded":
                return self.check(number)
            assert run["error"]
            self.tally["retries"] += 1
            run = insist(lambda run=run: remote.ok(remote.api.post(f"runs/{run['id']}/retry/")))

    def strike(self, fault):
        self.tally[fault] += 1
        if "PostgreSQL" in fault:
            how = signal.SIGQUIT if "crash" in fault else signal.SIGINT
            postmaster = insist(lambda: postmaster_of(self.server))
            postmaster.send_signal(how)
            wait_until(lambda: insist(lambda: postmaster_of(self.server)).pid != postmaster.pid)
            return
        workers = wait_until(self.server.worker_processes)
        for worker in workers if fault == "kill the workers" else [self.random.choice(workers)]:
            worker.kill()

    def check(self, number):
        def select(text):
            return insist(lambda: self.remote.select(text))

        of_round = f"where round = {number}"
        tables = {
            "appended": ["appended"],
            "grouped": [f"group_{third}" for third in range(3)],
            "own": [f"own_{region}" for region in range(CALLS)],
        }
        unions = {
            name: " union all ".join(f"select id from {table} {of_round}" for table in names)
            for name, names in tables.items()
        } | {"stacked": "table stacked"}
        counts = ", ".join(
            f"(select count(*) || '/' || count(distinct id) from ({union}) u) as {name}"
            for name, union in unions.items()
        )
        marks = f"(select string_agg(mark, ' ' order by mark) from marks {of_round}) as marks"
        total = CALLS * ROWS_PER_CALL
        expected = dict.fromkeys(unions, f"{total}/{total}") | {"marks": "after before"}
        assert select(f"select {counts}, {marks}") == [expected]
        leftovers = (
            "select nspname::text from pg_namespace where nspname ~ '^macro(run|stage|wait)_'"
        )
        wait_until(lambda: select(leftovers) == [])
        with psycopg.connect(self.server.database_url) as connection:
            for table in ("run", "steprun", "call"):
                active = f"select t::text from runs_{table} t where state in ('queued', 'running')"
                left = connection.execute(active).fetchall()
                assert not left, (table, left)
            listed = (
                "select count(distinct index) from runs_call c join runs_run r on r.id = run_id "
                "where c.state = 'succeeded' and variables -> 'round' = %s"
            )
            wait_until(lambda: connection.execute(listed, [str(number)]).fetchall() == [(CALLS,)])
            batched = "select count(*) from runs_call where detail ->> 'batch' <> '1'"
            [(self.tally["calls made in batches"],)] = connection.execute(batched)
        assert sleepers(self.server.database_url) == 0

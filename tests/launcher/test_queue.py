import os
import signal
import subprocess
from contextlib import contextmanager
from uuid import uuid4

import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test import RequestFactory
from django_q.models import OrmQ, Task

from macroportal.projects.models import Project
from runs import health, queue
from runs.broker import CLAIM, NotifyBroker
from runs.models import Run
from tests.launcher.tasks import notes
from tests.server import COMMAND, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@contextmanager
def cluster(workers):
    before = queue.idle_workers()
    process = subprocess.Popen(
        [*COMMAND, "cluster", f"--workers={workers}"],
        cwd=settings.PACKAGE.parent,
        env={
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "macroportal.settings",
            "MACROPORTAL_DATABASE_URL": settings.MACROPORTAL_DATABASE_URL,
        },
    )
    try:
        wait_until(lambda: queue.idle_workers() == before + workers)
        yield
    finally:
        process.terminate()
        process.wait(60)


def enqueue(name, *arguments, key=""):
    queue.enqueue(f"tests.launcher.tasks.{name}", *map(str, arguments), key=key)


def healthz():
    return health.healthz(RequestFactory().get("/healthz")).status_code


def test_a_task_is_queued_only_if_its_transaction_commits():
    with transaction.atomic():
        enqueue("note", "unused", key="undone")
        transaction.set_rollback(True)
    assert not queue.tasks_are_waiting()
    enqueue("note", "unused", key="kept")
    enqueue("note", "unused")
    assert queue.queued_keys() == {"kept"}
    assert health.summary() == health.Health(clusters=(), queue_length=2)
    assert healthz() == 503


@pytest.mark.slow
def test_clusters_share_the_queue_and_run_each_task_once(tmp_path):
    held, also_held, counted = tmp_path / "held", tmp_path / "also", tmp_path / "counted"
    with cluster(1), cluster(1):
        for number in range(60):
            enqueue("note", counted, number)
        wait_until(lambda: len(notes(counted)) >= 60)

        enqueue("hold", held)
        enqueue("hold", also_held)
        enqueue("note", counted, 60, key="behind")
        wait_until(lambda: notes(held) and notes(also_held))
        wait_until(lambda: [each.busy for each in health.summary().clusters] == [1, 1])
        assert (queue.idle_workers(), queue.queued_keys(), healthz()) == (0, {"behind"}, 200)

        also_held.unlink()
        wait_until(lambda: len(notes(counted)) >= 61)
        held.unlink()
    assert sorted(int(word) for _, _, word in notes(counted)) == list(range(61))
    assert len({backend for _, backend, _ in notes(counted)}) <= 2


@pytest.mark.slow
def test_a_cluster_outlives_failures_without_repeating_a_task(tmp_path):
    failed, held, done = tmp_path / "failed", tmp_path / "held", tmp_path / "done"

    def next_task_runs():
        count = len(notes(done))
        enqueue("note", done)
        wait_until(lambda: len(notes(done)) > count)
        wait_until(queue.idle_workers)
        return int(notes(done)[-1][0])

    with cluster(1):
        NotifyBroker().enqueue("signed:with:another-key")
        enqueue("fail", failed)
        idle_worker = next_task_runs()

        os.kill(idle_worker, signal.SIGKILL)
        enqueue("hold", held)
        busy_worker = int(wait_until(lambda: notes(held))[0][0])
        os.kill(busy_worker, signal.SIGKILL)
        worker = next_task_runs()

        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE"
                " datname = current_database() AND usename = user AND pid <> pg_backend_pid()"
            )
        assert next_task_runs() == worker
    assert (len(notes(failed)), len(notes(held))) == (1, 1)
    assert (OrmQ.objects.count(), Task.objects.count()) == (0, 0)


def test_the_project_with_the_fewest_runs_under_way_goes_first():
    busy, idle = (Project.objects.create(slug=name) for name in ("busy", "idle"))
    Run.objects.create(project=busy, lineage=uuid4(), state="running")
    runs = [Run.objects.create(project=project, lineage=uuid4()) for project in (busy, idle)]
    for run in runs:
        enqueue("note", "unused", key=str(run.id))
    with connection.cursor() as cursor:
        cursor.execute(CLAIM)
    assert queue.queued_keys() == {str(runs[0].id)}

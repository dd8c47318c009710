"""Handing work to the django-q2 workers."""

from django_q.models import OrmQ
from django_q.tasks import async_task

from runs.broker import NotifyBroker
from runs.presence import clusters


def enqueue(function_path: str, *arguments: str, key: str = "") -> None:
    """Queue a call in the caller's transaction. It is delivered on commit, at most once.

    `key`, of at most 100 characters, is what `queued_keys` reports while the task waits.
    """
    async_task(function_path, *arguments, broker=NotifyBroker(task_key=key))


def queued_keys() -> set[str]:
    return set(OrmQ.objects.exclude(key="").values_list("key", flat=True))


def tasks_are_waiting() -> bool:
    return bool(OrmQ.objects.exists())


def idle_workers() -> int:
    return sum(cluster.idle for cluster in clusters())

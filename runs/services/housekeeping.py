"""What keeps the records true while nobody watches. Any number of hosts may do it at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from macroportal.messages import Problem
from macroportal.projects.documents import SAVING, Documents
from macroportal.projects.models import Project
from macroportal.projects.services import workbooks
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger import entries, writes
from runs import queue
from runs.engine.run import lifecycle, recovery
from runs.models import Run, State
from runs.services.starting import UPLOADS

logger = logging.getLogger(__name__)

# Longer than it takes a worker to claim a run whose task it has taken.
LOST_TASK_AFTER = timedelta(seconds=5)
BATCH = 200


def recover_runs() -> None:
    for run in Run.objects.filter(recovery.silent()).select_related("project__server"):
        lifecycle.end(run, State.FAILED, recovery.WORKER_DIED, recovery.silent())
    for run in Run.objects.filter(needs_reconciling=True).select_related("project__server"):
        with _reachable(run.project):
            recovery.reconcile(run)


def requeue_runs() -> None:
    """A task is lost when its worker dies at once, or when the secret key changes."""
    waiting = lifecycle.startable().filter(created_at__lt=timezone.now() - LOST_TASK_AFTER)
    for run_id in set(waiting.values_list("id", flat=True)):
        if str(run_id) not in queue.queued_keys():
            lifecycle.send(run_id)


def expire() -> None:
    now = timezone.now()
    waiting_until = timedelta(days=min(settings.WAITING_RESULT_DAYS, settings.RUN_RETENTION_DAYS))
    retried = Run.objects.filter(retry_of=OuterRef("pk"))
    spent = Q(state=State.SUCCEEDED) | Q(kind__in=Run.TESTING) | Q(ended_at__lt=now - waiting_until)
    ended = Run.objects.filter(spent, ~Exists(retried), has_leftovers=True, ended_at__isnull=False)
    for run in ended.select_related("project__server"):
        with _reachable(run.project):
            _expire_leftovers(run)
    old = Run.objects.filter(
        has_leftovers=False, ended_at__lt=now - timedelta(days=settings.RUN_RETENTION_DAYS)
    )
    while batch := list(old.values_list("id", flat=True)[:BATCH]):
        Run.objects.filter(id__in=batch).only("id").delete()
    workbooks.expire()
    for project in Project.objects.select_related("server"):
        documents = Documents(project)
        for group in documents.held_groups():
            if group.name.startswith((UPLOADS, SAVING)) and group.age > waiting_until:
                documents.discard_group(group.name)
        with _reachable(project):
            _expire_kept(
                project, now - waiting_until, now - timedelta(days=settings.RUN_RETENTION_DAYS)
            )


def _expire_kept(project: Project, results_before: datetime, records_before: datetime) -> None:
    with sessions.connected(project.database) as session:
        # Listed first, so that the tables of a run that starts meanwhile are not among them.
        tables = entries.kept_tables(session)
        recent = project.runs.filter(Q(has_leftovers=True) | Q(ended_at__gte=results_before))
        needed = {lineage.hex for lineage in recent.order_by().values_list("lineage", flat=True)}
        old = [name for name in tables if name.partition("_")[0] not in needed]
        entries.expire(session, old, records_before=records_before)
        writes.prune_writes(session, records_before)


def _expire_leftovers(run: Run) -> None:
    """A retry that starts meanwhile would find an empty ledger, and do everything again."""
    with transaction.atomic():
        lineage = Run.objects.filter(lineage=run.lineage).order_by("created_at")
        lineage.select_for_update(no_key=True).first()
        if lineage.last() != run:
            return
        lineage.update(is_retryable=False)
    recovery.clear_leftovers(run)


@contextmanager
def _reachable(project: Project) -> Iterator[None]:
    """One project's database being down must not hold up the others."""
    try:
        yield
    except Problem as problem:
        logger.warning("Housekeeping skips the project %s for now: %s", project.slug, problem)

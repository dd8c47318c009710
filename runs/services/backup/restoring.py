"""Restoring a backup, wholly or not at all."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import psycopg
from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from macroportal.launcher.database import setup_turn, unknown_migrations
from macroportal.launcher.errors import LaunchError
from macroportal.messages import Message, Problem
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Server, new_password
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.database import new_key
from macroportal.warehouse.ledger import versions
from runs.models import Call, Firing, Notice, Run, Schedule, State, StepRun
from runs.models.run import ACTIVE
from runs.services import cron, relative_dates
from runs.services.backup import archive, dumps, records
from runs.services.backup.archive import Manifest, SavedProject
from workflows.definition import formats

MISSED = Message(
    "This time, and any others until the backup was restored, got no run. Start by hand those "
    "that you need."
)
INTERRUPTED = Message(
    "This run had not ended when the backup was made. The restored tables may hold none, some or "
    "all of its work, so it cannot be retried. Check them before you start a new run."
)


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    # What could not be made again, where that was allowed.
    failures: list[str]


def restore(path: Path, *, on_main_server: bool = False, keep_going: bool = False) -> Restored:
    _check_empty()
    with archive.reading(path) as (file, manifest), ExitStack() as undo:
        _refuse_newer(manifest, path)
        failures = []
        with setup_turn(), transaction.atomic():
            connection.connection.execute("lock table projects_project")
            _check_empty()
            try:
                records.replace(file, manifest.layout)
            except (DatabaseError, psycopg.Error) as error:
                raise LaunchError(f"Nothing was restored. The records failed: {error}") from error
            if on_main_server:
                Project.objects.update(server=None)
                Server.objects.update(takes_projects=False)
            if set(Project.objects.values_list("pk", flat=True)) != {
                saved.id for saved in manifest.projects
            }:
                raise LaunchError(f"{path} lacks one of its projects. Nothing was changed.")
            for saved in manifest.projects:
                found = _restore_project(file, saved, undo)
                failures += [f"{saved.slug}: {failure}" for failure in found]
            if failures and not keep_going:
                raise LaunchError(
                    "\n".join(["Nothing was restored, because of these errors:", *failures])
                    + "\nTo restore all the rest, add --keep-going."
                )
            _close_runs()
            _skip_missed_times()
        undo.pop_all()
    return Restored(manifest, failures)


def _check_empty() -> None:
    if Project.objects.exists():
        raise LaunchError(
            "This installation already has projects. Restore into a new MACROPORTAL_HOME, with an "
            "empty database if MACROPORTAL_DATABASE_URL is set. Nothing was changed."
        )


def _refuse_newer(manifest: Manifest, path: Path) -> None:
    if unknown_migrations(manifest.layout.applied) or manifest.workflow_format > formats.latest():
        raise LaunchError(
            f"{path} was written by a newer macroportal. Upgrade, then restore it. "
            "Nothing was changed."
        )


def _restore_project(file: ZipFile, saved: SavedProject, undo: ExitStack) -> list[str]:
    project = Project.objects.select_related("server").get(pk=saved.id)
    # The original's database, roles and folder may still be there, on this very server.
    project.key, project.password = new_key(), new_password()
    project.save(update_fields=["key", "password"])
    database, documents = project.database, Documents(project)
    try:
        # Only a server that answers can have something to undo.
        psycopg.connect(database.server_url, connect_timeout=10).close()
        undo.callback(database.drop)
        undo.callback(documents.delete_all)
        database.create_empty()
        with tempfile.TemporaryFile(dir=settings.MACROPORTAL_HOME, buffering=0) as dump:
            with file.open(archive.dump_member(saved.id)) as member:
                shutil.copyfileobj(member, dump)
            dump.seek(0)
            failures = dumps.load(database, saved.dump, dump)
        with database.connect() as restored:
            database.migrate(restored)
        with sessions.writing(database) as session:
            versions.after_restore(session)
        for folder in saved.folders:
            documents.make_folder(folder)
        for path in saved.documents:
            with file.open(archive.document_member(saved.id, path)) as member:
                documents.save(path, member)
    except (LaunchError, Problem, psycopg.Error, OSError) as error:
        advice = "\nIf its server is gone, add --on-main-server." if project.server else ""
        raise LaunchError(
            f"Nothing was restored. The project {saved.slug} failed: {error}{advice}"
        ) from error
    return failures


def _close_runs() -> None:
    """A retry needs the records, the ledger and the waiting results to be of one moment, and a
    backup made during work cannot promise that. So no restored run can be retried."""
    ending = {"state": State.FAILED, "ended_at": timezone.now(), "error": INTERRUPTED.to_json()}
    Run.objects.filter(is_retryable=True).update(is_retryable=False)
    Run.objects.filter(state__in=ACTIVE).update(**ending, needs_reconciling=True)
    StepRun.objects.filter(state=State.QUEUED).update(state=State.SKIPPED)
    StepRun.objects.filter(state=State.RUNNING).update(**ending)
    Call.objects.filter(state__in=ACTIVE).update(**ending)


def _skip_missed_times() -> None:
    """A time that fell during the backup may have its work in the tables already.

    No later run makes up for one with dates of its own, so the schedule's page tells of it.
    """
    now = timezone.now()
    for schedule in Schedule.objects.filter(next_at__lte=now):
        if schedule.next_at and relative_dates.among(schedule.variables):
            schedule.firings.get_or_create(
                due_at=schedule.next_at, defaults={"error": MISSED.to_json()}
            )
        schedule.next_at = cron.first_after(now, schedule.cron, schedule.time_zone)
        schedule.save(update_fields=["next_at"])
    Firing.objects.filter(is_reported=False).update(is_reported=True)
    Notice.objects.all().delete()

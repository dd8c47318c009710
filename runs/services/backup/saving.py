"""Making a backup: the records at one moment, then each project's tables, then its documents.

In this order, all that the records call finished is in the tables and documents.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import psycopg
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from macroportal.launcher.errors import LaunchError
from macroportal.messages import Problem
from macroportal.projects.documents import Documents, Entry
from macroportal.projects.models import Project
from runs.models import Run
from runs.services.backup import archive, dumps, records
from runs.services.backup.archive import Manifest, SavedProject
from workflows.definition import formats


def back_up(path: Path) -> Manifest:
    with archive.writing(path) as file:
        started = timezone.now()
        with transaction.atomic():
            connection.connection.execute("set transaction isolation level repeatable read")
            layout = records.layout()
            projects = list(Project.objects.select_related("server"))
            records.save(file, layout)
        active = Run.objects.filter(Q(ended_at=None) | Q(ended_at__gte=started))
        saved = []
        for project in projects:
            try:
                saved.append(_save_project(file, project, active, path.parent))
            except (LaunchError, Problem, psycopg.Error, OSError) as error:
                raise LaunchError(
                    f"No backup was written. The project {project.slug} could not be saved: {error}"
                ) from error
        manifest = Manifest(
            created_at=started, layout=layout, workflow_format=formats.latest(), projects=saved
        )
        file.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _save_project(
    file: ZipFile, project: Project, active: QuerySet[Run], scratch: Path
) -> SavedProject:
    with tempfile.TemporaryFile(dir=scratch, buffering=0) as draft:
        dump = dumps.save(project.database, draft)
        draft.seek(0)
        with file.open(archive.dump_member(project.pk), "w", force_zip64=True) as member:
            shutil.copyfileobj(draft, member)
    entries = list(_save_folder(file, project, ""))
    return SavedProject(
        id=project.pk,
        slug=project.slug,
        dump=dump,
        folders=[entry.path for entry in entries if entry.is_folder],
        documents=[entry.path for entry in entries if not entry.is_folder],
        was_busy=active.filter(project=project).exists(),
    )


def _save_folder(file: ZipFile, project: Project, folder: str) -> Iterator[Entry]:
    documents = Documents(project)
    for entry in documents.listing(folder):
        if entry.is_folder:
            yield from (entry, *_save_folder(file, project, entry.path))
            continue
        try:
            source = documents.open(entry.path)
        except (Problem, FileNotFoundError):
            # Only one that was deleted meanwhile may be left out.
            if entry in documents.listing(folder):
                raise
            continue
        name = archive.document_member(project.pk, entry.path)
        with source, file.open(name, "w", force_zip64=True) as member:
            shutil.copyfileobj(source, member)
        yield entry

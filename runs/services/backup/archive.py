"""The backup file: a ZIP archive with a manifest.

Members are only ever read by name. None is extracted to a path that the archive gives.
"""

import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel

from macroportal.launcher.errors import LaunchError
from macroportal.messages import Problem
from macroportal.projects.documents import Documents

FORMAT = "macroportal backup"
VERSION = 1
MANIFEST = "manifest.json"


class Right(BaseModel, frozen=True):
    """A statement that ends with roles, whose names change in a restore."""

    statement: str
    roles: list[Literal["login", "flow", "macro", "public"]]


class Dump(BaseModel, frozen=True):
    # Of the pg_dump that wrote it: an older pg_restore cannot read it.
    program_version: int
    owners: list[Right]
    grants: list[Right]


class SavedProject(BaseModel, frozen=True):
    id: int
    slug: str
    dump: Dump
    folders: list[str]
    documents: list[str]
    # Whether a run was active between the copy of the records and that of its documents.
    was_busy: bool


class Layout(BaseModel, frozen=True):
    """The shape of the application's own database."""

    migrations: list[str]
    columns: dict[str, list[str]]

    @property
    def applied(self) -> list[tuple[str, str]]:
        return [migration.partition(".")[::2] for migration in self.migrations]


class Manifest(BaseModel, frozen=True):
    format: str = FORMAT
    version: int = VERSION
    created_at: datetime
    layout: Layout
    workflow_format: int = 1
    projects: list[SavedProject]


def table_member(table: str) -> str:
    return f"records/{table}.tsv"


def dump_member(project_id: int) -> str:
    return f"projects/{project_id}/database.dump"


def document_member(project_id: int, path: str) -> str:
    return f"projects/{project_id}/documents/{path}"


@contextmanager
def writing(path: Path) -> Iterator[ZipFile]:
    """The file appears whole or not at all, and only its owner can read it."""
    if path.exists() and not path.is_file():
        raise LaunchError(f"{path} is not a file. Give the name of the file to write.")
    handle, draft = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with open(handle, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive
            file.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Every member has been read and checked by the time this yields."""
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            manifest = _manifest(archive, path)
            _check_members(archive, manifest)
        except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, Problem) as e:
            raise LaunchError(
                f"{path} is damaged, or is not a backup of macroportal ({str(e)[:200]}). "
                "Nothing was changed."
            ) from None
        yield archive, manifest


def _manifest(archive: ZipFile, path: Path) -> Manifest:
    data = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError("it has no manifest")
    if data.get("version") != VERSION:
        raise LaunchError(
            f"{path} was written by a newer macroportal, in format {data.get('version')}. "
            "Upgrade, then restore it. Nothing was changed."
        )
    return Manifest.model_validate(data)


def _check_members(archive: ZipFile, manifest: Manifest) -> None:
    wanted = set(map(table_member, manifest.layout.columns))
    for project in manifest.projects:
        for path in (*project.folders, *project.documents):
            Documents.checked_path(path)
        wanted.add(dump_member(project.id))
        wanted.update(document_member(project.id, path) for path in project.documents)
    if missing := wanted - set(archive.namelist()):
        raise ValueError(f"{min(missing)} is missing")
    if bad := archive.testzip():
        raise ValueError(f"{bad} does not match its checksum")

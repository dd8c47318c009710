import os
from typing import IO

from macroportal.messages import Conflict, Message, Problem
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Role

MAX_DOCUMENT_MB = 2048


def check_size(size: int) -> None:
    if size > MAX_DOCUMENT_MB * 1024**2:
        raise Problem(
            "The upload is larger than %(limit)s MB. Split it into several files.",
            limit=MAX_DOCUMENT_MB,
        )


def save_document(user: Actor, project: Project, path: str, file: IO[bytes]) -> bool:
    """Create or replace a document, and return whether it is new."""
    documents = _editable(user, project)
    check_size(file.seek(0, os.SEEK_END))
    created = not documents.exists(path)
    documents.save(path, file)
    _record(user, project, Message("Uploaded the document “%(path)s”.", path=path))
    return created


def make_folder(user: Actor, project: Project, path: str) -> None:
    _editable(user, project).make_folder(path)
    _record(user, project, Message("Made the folder “%(path)s”.", path=path))


def copy_document(user: Actor, project: Project, source: str, target: str) -> None:
    documents = _editable(user, project)
    _check_free(documents, target)
    documents.copy(source, target)
    _record(
        user,
        project,
        Message("Copied the document “%(source)s” to “%(target)s”.", source=source, target=target),
    )


def rename_document(user: Actor, project: Project, source: str, target: str) -> None:
    """Or a folder."""
    documents, paths = _editable(user, project), {"source": source, "target": target}
    if source == target:
        return
    _check_free(documents, target)
    if documents.is_folder(source):
        documents.rename_folder(source, target)
        change = Message("Renamed the folder “%(source)s” to “%(target)s”.", **paths)
    else:
        documents.rename(source, target)
        change = Message("Renamed the document “%(source)s” to “%(target)s”.", **paths)
    _record(user, project, change)


def delete_document(user: Actor, project: Project, path: str) -> None:
    _editable(user, project).delete(path)
    _record(user, project, Message("Deleted “%(path)s” from the documents.", path=path))


def _editable(user: Actor, project: Project) -> Documents:
    require(user, project, Role.EDITOR)
    return Documents(project)


def _record(user: Actor, project: Project, change: Message) -> None:
    """A document has no record of its own, so its changes are logged as the project's."""
    audit.record(user, project, audit.CHANGE, change)


def _check_free(documents: Documents, path: str) -> None:
    if documents.exists(path):
        raise Conflict(
            "There is already a document “%(path)s”. Choose another name, or delete it first.",
            path=path,
        )

"""The contents that a project's tables, documents, dimensions and functions have now."""

from collections.abc import Collection
from datetime import timedelta
from functools import cache, lru_cache

from django.utils import timezone

from macroportal.messages import Problem
from macroportal.projects.documents import Documents, Entry
from macroportal.projects.models import Project
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.functions import functions
from macroportal.warehouse.ledger.versions import ABSENT
from runs.engine.reuse.folders import folder_content, listing_at
from runs.engine.run.exports import content_at

# Within this time, a storage may give a second write the same time as the first.
STORAGE_CLOCK = timedelta(seconds=2)


def contents(project: Project, session: Session, items: Collection[Item]) -> dict[Item, int]:
    found, known = versions.contents(session, items), cache(lambda: functions(session))
    for item in items:
        match item.kind:
            case "function":
                found[item] = known()[item].content if item in known() else ABSENT
            case "folder":
                found[item] = folder_content(listing_at(Documents(project), item.name))
            case "document":
                found[item] = document_content(project, item.name)
    return found


def document_content(project: Project, path: str) -> int:
    """A file is read once for each size and time that it has."""
    try:
        entry = Documents(project).entry(path)
        is_settled = entry.modified_at and entry.modified_at < timezone.now() - STORAGE_CLOCK
        return (_hashed if is_settled else _hashed.__wrapped__)(project, entry)
    except (Problem, FileNotFoundError):
        return ABSENT


@lru_cache(maxsize=4096)
def _hashed(project: Project, entry: Entry) -> int:
    return content_at(Documents(project), entry.path)

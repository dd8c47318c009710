"""The room that the embedded PostgreSQL has left. On a full disk it stops, and stays down."""

import shutil
from pathlib import Path

from django.conf import settings

from macroportal.launcher.tuning import MEGABYTE
from macroportal.messages import Conflict, Message


def free_megabytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free // MEGABYTE


def missing_megabytes() -> int:
    """How far the free space is below what must stay free. 0 or less is well."""
    if not settings.EMBEDDED_DATABASE:
        return 0
    return _reserve() - free_megabytes(_data())


def check_room(folder: Path, size: int) -> None:
    """Refuse a file of this many bytes in a folder, if it would take room that must stay free."""
    if missing_megabytes() + size // MEGABYTE > 0 and _shares_disk(folder):
        raise Conflict(
            "There is no room for this file, since the database’s disk must keep %(megabytes)s MB "
            "free. Delete tables, snapshots or documents, or ask an administrator for more room.",
            megabytes=_reserve(),
        )


def shortage() -> Message:
    return Message(
        "It was stopped because the database’s disk has less than %(megabytes)s MB free. If it "
        "wrote far more than it should, correct it. Otherwise delete tables, snapshots or "
        "documents, or ask an administrator for more room.",
        megabytes=_reserve(),
    )


def warning() -> str:
    return (
        f"The disk of {_data()} has less than {_reserve()} MB free. Runs are stopped until it has "
        "more, so that PostgreSQL can go on."
    )


def _data() -> Path:
    data: Path = settings.MACROPORTAL_HOME / "postgres"
    return data if data.exists() else data.parent


def _shares_disk(folder: Path) -> bool:
    present = next(one for one in (folder, *folder.parents) if one.exists())
    return settings.EMBEDDED_DATABASE and present.stat().st_dev == _data().stat().st_dev


def _reserve() -> int:
    return settings.MIN_FREE_MB or min(1024, shutil.disk_usage(_data()).total // MEGABYTE // 5)

"""The room that the embedded PostgreSQL has left. On a full disk it stops, and stays down."""

import shutil
from pathlib import Path

from django.conf import settings

from macroportal.launcher.tuning import MEGABYTE
from macroportal.messages import Message


def free_megabytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free // MEGABYTE


def missing_megabytes() -> int:
    """How far the free space is below what must stay free. 0 or less is well."""
    if not settings.EMBEDDED_DATABASE:
        return 0
    return _reserve() - free_megabytes(_data())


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


def _reserve() -> int:
    return settings.MIN_FREE_MB or min(1024, shutil.disk_usage(_data()).total // MEGABYTE // 5)

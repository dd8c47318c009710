import logging
import threading
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from django.core.management.base import BaseCommand
from django.db import connection

from macroportal.launcher.children import exit_on_stop_signals
from runs.services import housekeeping, notices, schedules

logger = logging.getLogger(__name__)

# Each chore, with the seconds between two rounds of it.
Chores: TypeAlias = dict[Callable[[], object], float]

CHORES: Chores = {
    housekeeping.recover_runs: 2,
    housekeeping.requeue_runs: 2,
    schedules.fire_due: 2,
    housekeeping.expire: 3600,
    schedules.expire_firings: 3600,
}
# In a thread of their own, so that a slow mail server holds up nothing else.
MAIL_CHORES: Chores = {notices.send_due: 5}


class Command(BaseCommand):
    help = (
        "Recover, requeue and expire runs, and fire schedules, without end. "
        "`serve` and `worker` start it."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        exit_on_stop_signals()
        threading.Thread(target=repeat, args=[MAIL_CHORES], daemon=True).start()
        repeat(CHORES)


def repeat(chores: Chores) -> None:
    due = dict.fromkeys(chores, 0.0)
    while True:
        for chore, pause in chores.items():
            if time.monotonic() >= due[chore]:
                try:
                    chore()
                except Exception:
                    logger.exception("Housekeeping failed in %s", chore.__name__)
                    connection.close()
                due[chore] = time.monotonic() + pause
        time.sleep(0.5)

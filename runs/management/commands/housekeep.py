import logging
import threading
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from django.core.management.base import BaseCommand
from django.db import connection

from macroportal.launcher.children import exit_on_stop_signals
from macroportal.projects.services import migrating
from runs.services import firing, housekeeping, macro_tests, notices

logger = logging.getLogger(__name__)

# Each chore, with the seconds between two rounds of it.
Chores: TypeAlias = dict[Callable[[], object], float]

CHORES: Chores = {
    housekeeping.requeue_runs: 2,
    macro_tests.requeue: 2,
    firing.fire_due: 2,
    firing.expire: 3600,
}
# Each in a thread of its own, so that a slow round or a silent server holds up nothing else.
SLOW_CHORES: list[Chores] = [
    {housekeeping.recover_runs: 2},
    {housekeeping.expire: 3600},
    {notices.send_due: 5},
    {firing.flag_obstacles: 15},
    {migrating.migrate_projects: 10, migrating.recheck_projects: 3600},
]


class Command(BaseCommand):
    help = (
        "Recover, requeue and expire runs, fire schedules and migrate projects, without end. "
        "`serve` and `worker` start it."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        exit_on_stop_signals()
        for chores in SLOW_CHORES:
            threading.Thread(target=repeat, args=[chores], daemon=True).start()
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

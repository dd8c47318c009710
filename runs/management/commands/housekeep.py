import logging
import time
from collections.abc import Callable
from typing import Any

from django.core.management.base import BaseCommand
from django.db import connection

from macroportal.launcher.children import exit_on_stop_signals
from runs.services import housekeeping

logger = logging.getLogger(__name__)

# Each chore, with the seconds between two rounds of it.
CHORES: dict[Callable[[], object], float] = {
    housekeeping.recover_runs: 2,
    housekeeping.requeue_runs: 2,
    housekeeping.expire: 3600,
}


class Command(BaseCommand):
    help = "Recover, requeue and expire runs, without end. `serve` and `worker` start it."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        exit_on_stop_signals()
        due = dict.fromkeys(CHORES, 0.0)
        while True:
            for chore, pause in CHORES.items():
                if time.monotonic() >= due[chore]:
                    try:
                        chore()
                    except Exception:
                        logger.exception("Housekeeping failed in %s", chore.__name__)
                        connection.close()
                    due[chore] = time.monotonic() + pause
            time.sleep(0.5)

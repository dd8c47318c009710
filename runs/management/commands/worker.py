from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from macroportal.launcher.children import exit_on_stop_signals
from macroportal.launcher.database import migrate, running_database
from macroportal.projects.services.migrating import migrate_projects
from runs.management.supervision import add_workers_argument, check_secret_key, supervise


class Command(BaseCommand):
    help = "Start workers alone, on this host or another."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_workers_argument(parser, least=1)

    def handle(self, *args: Any, workers: int, **options: Any) -> None:
        exit_on_stop_signals()
        with running_database() as postgres:
            check_secret_key()
            migrate()
            migrate_projects()
            supervise(postgres, workers, None, f"Workers ready: {workers}")

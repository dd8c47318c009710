import signal
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from runs.services.backup.saving import back_up


class Command(BaseCommand):
    help = "Write users, definitions, runs, tables and documents to one file."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        # Unwind as for Ctrl-C, so that nothing is left half made and the exit code is not 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            manifest = back_up(file.resolve())
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        self.stdout.write(
            f"Wrote {file}, with the records as of {manifest.created_at:%Y-%m-%d %H:%M:%S %Z}. "
            f"Projects: {len(manifest.projects)}."
        )
        for project in manifest.projects:
            if project.was_busy:
                self.stdout.write(
                    f"Runs were active in {project.slug}: its tables and documents may be ahead "
                    "of its run history."
                )

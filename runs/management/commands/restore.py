import signal
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from macroportal.connections.models import Connection
from runs import presence
from runs.models import Schedule
from runs.services.backup.restoring import restore


class Command(BaseCommand):
    help = "Restore a backup into an installation that has no project. Its users are replaced."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--on-main-server",
            action="store_true",
            help="put every project's database on the main server, wherever it was",
        )
        parser.add_argument(
            "--keep-going",
            action="store_true",
            help="restore the rest when something in a project's database cannot be made again",
        )

    def handle(
        self, *args: Any, file: Path, on_main_server: bool, keep_going: bool, **options: Any
    ) -> None:
        # Unwind as for Ctrl-C, so that nothing is left half made and the exit code is not 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            restored = restore(file, on_main_server=on_main_server, keep_going=keep_going)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        manifest = restored.manifest
        self.stdout.write(
            f"Restored the backup of {manifest.created_at:%Y-%m-%d %H:%M:%S %Z}. "
            f"Projects: {len(manifest.projects)}."
        )
        for project in manifest.projects:
            if project.was_busy:
                self.stdout.write(
                    f"Runs were active in {project.slug} during the backup. Check its tables "
                    "before you run anything that appends."
                )
        if active := Schedule.objects.exclude(next_at=None).count():
            self.stdout.write(f"Active schedules: {active}. They go on from their next time.")
        if names := [one.name for one in Connection.objects.all() if one.needs_password]:
            self.stdout.write(
                "The secret key is not that of the backup. In the admin, enter again the "
                f"passwords of these connections: {', '.join(names)}."
            )
        if presence.clusters():
            self.stdout.write("Restart `macroportal serve`, and any workers.")
        if restored.failures:
            raise CommandError("\n".join(["All but this was restored:", *restored.failures]))

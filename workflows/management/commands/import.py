from argparse import ArgumentParser, FileType
from typing import Any, BinaryIO

from django.core.management.base import BaseCommand, CommandError

from macroportal.messages import Invalid, Problem
from workflows.management.arguments import acting_user, project_named
from workflows.services import transfer


class Command(BaseCommand):
    help = "Create or replace the workflows of a YAML file, all or none."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its slug")
        parser.add_argument("file", type=FileType("rb"), help="or - for standard input")
        parser.add_argument("--user", help="the author; default: the project's first owner")
        parser.add_argument("--dry-run", action="store_true", help="only say what would change")

    def handle(
        self, *args: Any, project: str, file: BinaryIO, user: str | None, dry_run: bool, **_: Any
    ) -> None:
        found = project_named(project)
        with file:
            content = file.read(transfer.MAX_FILE_BYTES + 1)
        try:
            imported = transfer.import_file(
                acting_user(found, user), found, content, dry_run=dry_run
            )
        except Problem as problem:
            errors = problem.errors if isinstance(problem, Invalid) else [((), problem.message)]
            lines = (str(message) for _, message in errors)
            raise CommandError("\n".join(["Nothing was imported.", *lines])) from None
        for item in imported:
            self.stdout.write(f"{item.outcome:<9} {item.document.name}")
        if dry_run:
            self.stdout.write("Nothing was saved: this was a dry run.")

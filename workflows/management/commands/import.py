from argparse import ArgumentParser, FileType
from typing import Any, BinaryIO

from django.core.management.base import BaseCommand, CommandError

from macroportal.messages import Invalid, Problem
from workflows.management.arguments import acting_user, project_named
from workflows.services import transfer
from workflows.services.consequences import refuses


class Command(BaseCommand):
    help = "Create or replace the workflows of a YAML file, all or none."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its slug")
        parser.add_argument("file", type=FileType("rb"), help="or - for standard input")
        parser.add_argument("--user", help="the author; default: the project's first owner")
        parser.add_argument("--dry-run", action="store_true", help="only say what would change")
        parser.add_argument(
            "--on-break",
            choices=["refuse", "allow"],
            help="what to do if it would break a caller or a schedule",
        )

    def handle(
        self,
        *args: Any,
        project: str,
        file: BinaryIO,
        user: str | None,
        dry_run: bool,
        on_break: str | None,
        **_: Any,
    ) -> None:
        found = project_named(project)
        with file:
            content = file.read(transfer.MAX_FILE_BYTES + 1)

        def accept(report: transfer.Report) -> bool:
            if not dry_run and refuses(on_break, report.consequences):
                lines = ["Nothing was imported.", *(str(c.placed) for c in report.consequences)]
                raise CommandError("\n".join([*lines, "To go ahead, add --on-break=allow."]))
            return not dry_run

        try:
            report = transfer.import_file(acting_user(found, user), found, content, accept)
        except Problem as problem:
            errors = problem.errors if isinstance(problem, Invalid) else [((), problem.message)]
            lines = [str(message) for _, message in errors]
            raise CommandError("\n".join(["Nothing was imported.", *lines])) from None
        for item in report.workflows:
            self.stdout.write(f"{item.outcome:<9} {item.document.name}")
        for consequence in report.consequences:
            self.stdout.write(f"warning   {consequence.placed}")
        if dry_run:
            self.stdout.write("Nothing was saved: this was a dry run.")

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from workflows.management.arguments import project_named
from workflows.services import transfer


class Command(BaseCommand):
    help = "Print a project's workflows as YAML, with all that they call."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its slug")
        parser.add_argument("names", nargs="*", metavar="workflow", help="default: all of them")

    def handle(self, *args: Any, project: str, names: list[str], **options: Any) -> None:
        found = project_named(project)
        if unknown := set(names) - set(found.workflows.values_list("name", flat=True)):
            raise CommandError(f"The project has no workflow “{min(unknown)}”.")
        self.stdout.write(transfer.export(found, names), ending="")

from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from macroportal.messages import Problem
from macroportal.projects import audit, services


class Command(BaseCommand):
    help = "Print a new API token for a user."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="The user's name.")
        parser.add_argument("--project", metavar="SLUG", help="Limit it to this project.")
        parser.add_argument("--read-only", action="store_true", help="Limit it to reading.")
        parser.add_argument("--days", type=int, metavar="N", help="Make it expire after N days.")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        user = User.objects.filter(username=name, is_active=True).first()
        if user is None:
            raise CommandError(f"There is no active user “{name}”. Add one with `adduser`.")
        limits = {key: options[key] for key in ("project", "read_only", "days")}
        try:
            _token, secret = services.create_token(audit.by_command(user), "Command line", **limits)
        except Problem as problem:
            raise CommandError(problem.message) from None
        self.stdout.write(secret)

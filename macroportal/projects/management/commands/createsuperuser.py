from django.core.management.base import BaseCommand


class Command(BaseCommand):
    """Django's command would pass by the check of the name, and by the change log."""

    help = "Use `adduser NAME --admin`."

    def run_from_argv(self, argv: list[str]) -> None:
        raise SystemExit(self.help)

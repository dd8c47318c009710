import secrets
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand

from macroportal.launcher.children import exit_on_stop_signals
from macroportal.launcher.database import migrate, running_database, setup_turn
from macroportal.launcher.web_server import address, listen
from macroportal.projects.services.migrating import migrate_projects
from macroportal.projects.services.users import add_by_command
from runs.demo import create_group_demo, create_sales_demo
from runs.management.supervision import add_workers_argument, check_secret_key, supervise


class Command(BaseCommand):
    help = "Start the database, the web server and the workers."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        add_workers_argument(parser, least=0)
        parser.add_argument("--demo", action="store_true", help="add two sample projects")

    def handle(
        self, *args: Any, host: str, port: int, workers: int, demo: bool, **options: Any
    ) -> None:
        exit_on_stop_signals()
        with listen(host, port) as listener, running_database() as postgres:
            check_secret_key()
            migrate()
            migrate_projects()
            with setup_turn():
                owner = first_administrator()
                if demo:
                    create_sales_demo(owner)
                    create_group_demo(owner)
            public = f" ({settings.PUBLIC_URL})" if settings.PUBLIC_URL else ""
            greeting = f"macroportal is ready at {address(listener)}{public}"
            supervise(postgres, workers, listener, greeting)


def first_administrator() -> User:
    """Create `admin`, unless it has given way to another administrator who has signed in."""
    successors = User.objects.filter(is_superuser=True, last_login__isnull=False)
    if user := User.objects.filter(username__iexact="admin").first() or successors.first():
        return user
    password = secrets.token_hex(10)
    user = User(username="admin", is_superuser=True)
    user.set_password(password)
    add_by_command(user)
    print(f"Created the user admin with password: {password}", flush=True)
    print("It is shown only once. To replace it: macroportal changepassword admin", flush=True)
    return user

import getpass
import os
import sys
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from macroportal.messages import Problem
from macroportal.projects.services import users


class Command(BaseCommand):
    help = "Create a user. The password comes from MACROPORTAL_PASSWORD or a prompt."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", action="store_true", help="also give access to the admin")
        parser.add_argument("--email", default="", help="for a forgotten password, and schedules")

    def handle(self, *args: Any, name: str, admin: bool, email: str, **options: Any) -> None:
        user = User(username=name, email=email, is_superuser=admin)
        try:
            user.full_clean(exclude=["password"])
        except ValidationError as error:
            raise CommandError(f"Cannot add “{name}”. {' '.join(error.messages)}") from None
        password = os.environ.get("MACROPORTAL_PASSWORD") or _ask_password()
        try:
            validate_password(password, user)
        except ValidationError as error:
            self.stderr.write(f"Warning: {' '.join(error.messages)}")
        user.set_password(password)
        try:
            users.add_by_command(user)
        except Problem as problem:
            raise CommandError(f"Cannot add “{name}”. {problem.message}") from None
        self.stdout.write(f"Added the user {user.username}.")


def _ask_password() -> str:
    if not sys.stdin.isatty():
        raise CommandError("There is no terminal to ask for a password. Set MACROPORTAL_PASSWORD.")
    password = getpass.getpass()
    if not password or password != getpass.getpass("Password (again): "):
        raise CommandError("The passwords are empty or differ. No user was added.")
    return password

import getpass
from typing import Any

from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from macroportal.messages import Message
from macroportal.projects import audit, services


class Command(BaseCommand):
    help = "Set a user's password, revoke their API tokens and lift their sign-in lockout."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        person = User.objects.filter(username=name).first()
        if person is None:
            raise CommandError(f"There is no user “{name}”.")
        typed = {"new_password1": getpass.getpass("Password: ")}
        typed["new_password2"] = getpass.getpass("Password (again): ")
        form = SetPasswordForm(person, typed)
        if not form.is_valid():
            reasons = " ".join(str(error) for errors in form.errors.values() for error in errors)
            raise CommandError(f"The password was not changed. {reasons}")
        with transaction.atomic():
            # The rest of the account may have changed while the prompt waited.
            form.save(commit=False).save(update_fields=["password"])
            said = Message("Set a new password.")
            services.after_new_password(audit.by_command(person), person, said)
        self.stdout.write(f"Changed the password of {name}.")

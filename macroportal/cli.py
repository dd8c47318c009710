"""The command line: Django's commands, with a running database for those that need one."""

import os
import sys

import django
from django.core.management import execute_from_command_line, get_commands

from macroportal.launcher.database import migrate, refuse_newer_database, running_database
from macroportal.launcher.errors import LaunchError

OUR_APPS = {"macroportal.projects", "workflows", "runs"}
# These reach the database themselves, or are started by a command that has done so.
LAUNCHERS = {"serve", "worker", "cluster", "housekeep"}
DJANGO_DATABASE_COMMANDS = {
    "axes_reset",
    "clearsessions",
    "dbshell",
    "makemigrations",
    "migrate",
    "shell",
    "showmigrations",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "macroportal.settings")
    try:
        execute(sys.argv[1:])
    except LaunchError as error:
        sys.exit(f"macroportal: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def execute(arguments: list[str]) -> None:
    django.setup()
    name = arguments[0] if arguments else "help"
    ours = get_commands().get(name) in OUR_APPS and name not in LAUNCHERS
    if {"-h", "--help"} & set(arguments) or not (ours or name in DJANGO_DATABASE_COMMANDS):
        execute_from_command_line(["macroportal", *arguments])
        return
    with running_database():
        if ours:
            migrate()
        elif name not in {"dbshell", "showmigrations"}:
            refuse_newer_database()
        execute_from_command_line(["macroportal", *arguments])

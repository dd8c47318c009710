"""Tasks for real workers. They report through files."""

import os
import time
from pathlib import Path

from django.db import connection


def note(path, word=""):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        (backend,) = cursor.fetchone()
    with open(path, "a") as file:
        file.write(f"{os.getpid()} {backend} {word}\n")


def hold(path):
    """Keep the worker busy until the file is removed."""
    note(path)
    while Path(path).exists():
        time.sleep(0.02)


def fail(path):
    note(path)
    raise RuntimeError("this task fails")


def notes(path):
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

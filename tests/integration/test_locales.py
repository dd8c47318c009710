"""The text tests, on a server of each locale that an installation may have."""

import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from macroportal.launcher import postgres
from macroportal.launcher.binaries import WHEEL_FOLDER, server_binaries
from tests.programs import missing

pytestmark = pytest.mark.slow

TEXT_TESTS = [
    "tests/warehouse/sql/test_text.py::test_text_is_found_compared_and_sorted_as_in_a_dictionary[default]",
    "tests/warehouse/sql/test_text.py::test_contains_agrees_with_python",
    "tests/steps/test_column_types.py::test_steps_treat_text_alike_under_any_locale[default]",
    "tests/projects/test_tables.py::test_filters_select_what_they_say",
    "tests/projects/test_tables.py::test_the_grid_the_api_and_downloads_give_the_same_rows",
]


@pytest.mark.parametrize(
    ("programs", "options", "own_rules"),
    [
        pytest.param("", postgres.LOCALES[:1], ("É", True), id="ICU"),
        pytest.param("wheel", [[]], ("é", False), id="C"),
        pytest.param("wheel", postgres.LOCALES, ("É", False), id="wheel"),
    ],
)
def test_steps_and_the_grid_give_the_same_rows(programs, options, own_rules, tmp_path, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_POSTGRES", programs)
    monkeypatch.setattr(postgres, "LOCALES", options)
    if not programs and server_binaries().folder == WHEEL_FOLDER:
        missing("ICU needs a system's PostgreSQL.")
    server = postgres.EmbeddedPostgres(tmp_path, durable=False)
    with server.running():
        with psycopg.connect(server.url) as connection:
            assert connection.execute("select upper('é'), 'é' < 'z'").fetchone() == own_rules
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-n0", *TEXT_TESTS],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"MACROPORTAL_DATABASE_URL": server.url},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f" {len(TEXT_TESTS)} passed in " in done.stdout

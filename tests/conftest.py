import os
import shutil
import threading
from pathlib import Path

import hypothesis
import psycopg
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.utils import translation
from playwright.sync_api import expect, sync_playwright

from macroportal.launcher.environment import django_database
from macroportal.launcher.postgres import EmbeddedPostgres
from tests.databases import drop_schemas, end_sessions, scratch_database, session_role
from tests.programs import missing
from tests.server import new_server

pytest_plugins = ["tests.fixtures", "tests.outside.fixtures"]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[
        hypothesis.HealthCheck.too_slow,
        hypothesis.HealthCheck.function_scoped_fixture,
    ],
)
hypothesis.settings.load_profile("seeded")
# The usual five seconds can pass on a busy machine.
expect.set_options(timeout=30_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


# Playwright leaves an event loop running in this thread. Django would take tests for asynchronous
# code, refuse their queries and swap their connection for another.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
connections._connections = threading.local()


def pytest_xdist_auto_num_workers(config):
    """Each process starts its own PostgreSQL, which a few named files do not repay."""
    if all(Path(argument.partition("::")[0]).is_file() for argument in config.args):
        return 0
    return min(len(os.sched_getaffinity(0)), 8)


@pytest.fixture(autouse=True)
def _default_language():
    """A request in French leaves its language active in the thread."""
    translation.deactivate()


@pytest.fixture(scope="session", autouse=True)
def _no_hurry():
    """A busy machine could reach these short limits. A test of one sets it for itself."""
    limits = [
        "macroportal.warehouse.connection.sessions.CANCEL_GRACE_SECONDS",
        "runs.engine.testing.runner.SECONDS_EACH",
        "runs.services.coming_columns.SECONDS",
        "runs.services.coming_columns.SECONDS_A_STEP",
        "runs.services.previews.SECONDS",
        "runs.services.previews.SECONDS_CHANGING",
        "runs.services.previews.SECONDS_WHOLE",
        "runs.services.retrying.PLANNING_SECONDS",
        "runs.services.tests_from_runs.SECONDS_EACH",
        "runs.views.upload.PREVIEW_SECONDS",
    ]
    with pytest.MonkeyPatch.context() as patch:
        for limit in limits:
            patch.setattr(limit, 90)
        yield


@pytest.fixture(scope="session")
def postgres_url():
    """A server, as a role with CREATEDB and CREATEROLE that is not a superuser."""
    if settings.EMBEDDED_DATABASE:
        postgres = EmbeddedPostgres(settings.MACROPORTAL_HOME, durable=False)
        with postgres.running():
            yield postgres.url
    else:
        with session_role(os.environ["MACROPORTAL_DATABASE_URL"]) as url:
            yield url


@pytest.fixture(scope="session")
def django_db_setup(postgres_url, django_test_environment, django_db_blocker):
    with scratch_database(postgres_url) as url:
        settings.MACROPORTAL_DATABASE_URL = url
        settings.DATABASES["default"].update(django_database(url))
        with django_db_blocker.unblock():
            connections.close_all()
            call_command("migrate", run_syncdb=True, verbosity=0)
            with connections["default"].cursor() as cursor:
                name = connections["default"].settings_dict["NAME"]
                cursor.execute(f"REVOKE CONNECT ON DATABASE {name} FROM PUBLIC")
        yield
        with django_db_blocker.unblock():
            connections.close_all()


@pytest.fixture(scope="session")
def plain_database_url(postgres_url):
    with scratch_database(postgres_url) as url:
        yield url


@pytest.fixture
def connection(plain_database_url):
    """An autocommit connection to an empty database."""
    with psycopg.connect(plain_database_url, autocommit=True) as opened:
        end_sessions(opened, opened.info.dbname)
        drop_schemas(opened)
        yield opened


@pytest.fixture(scope="session")
def server(postgres_url, tmp_path_factory):
    with new_server(postgres_url, tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        missing("Browser tests need Chromium, and there is none on the PATH.")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program,
            args=["--disable-background-networking", "--disable-component-update"],
        )
        yield launched
        launched.close()


@pytest.fixture
def console_errors():
    """What the page has reported so far. A test that expects an error checks and clears it."""
    return []


@pytest.fixture
def browser_options():
    return {"viewport": {"width": 1440, "height": 900}, "locale": "en-GB"}


@pytest.fixture
def page(browser, browser_options, console_errors):
    def record(message):
        if message.type == "error":
            console_errors.append(f"{message.text} ({message.location['url']})")

    context = browser.new_context(**browser_options)
    context.on("console", record)
    context.on("weberror", lambda event: console_errors.append(str(event.error)))
    yield context.new_page()
    context.close()
    assert console_errors == []

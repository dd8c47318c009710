import json
from dataclasses import replace
from uuid import uuid4

import psycopg
import pytest
from django.db import connection as application
from django.db.migrations.recorder import MigrationRecorder

from macroportal.launcher.database import migrate
from macroportal.launcher.errors import LaunchError
from macroportal.messages import Conflict
from macroportal.projects.models import Project, Server
from macroportal.projects.services.migrating import migrate_projects, recheck_projects
from macroportal.warehouse import migrations
from macroportal.warehouse.connection import pool, sessions
from macroportal.warehouse.database import ProjectDatabase, new_key
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.ledger.origins import Origin

NOTES = """create table macroportal.notes as select '{}'::jsonb as note, '100%' as share;
    grant select on macroportal.notes to {flow}"""


@pytest.fixture
def release(monkeypatch, tmp_path):
    """Adds a migration, as a later release would."""

    def add(script):
        file = tmp_path / f"{migrations.latest() + 1:04}_later.sql"
        file.write_text(script)
        monkeypatch.setattr(migrations, "FILES", [*migrations.FILES, file])
        forget_connections()

    return add


def forget_connections():
    while pool._idle:
        pool._idle.pop()[1].close()


def version_of(database):
    with database.connect() as connection:
        return migrations.version(connection)


def test_the_files_are_numbered_without_a_gap():
    numbers = [int(file.name[:4]) for file in migrations.FILES]
    assert numbers == list(range(1, migrations.latest() + 1))


def test_a_project_is_refused_until_it_is_migrated_and_then_left_alone(shop, release, monkeypatch):
    release(NOTES)
    with pytest.raises(Conflict, match="not been upgraded yet"):
        shop.rows("sales")
    migrate_projects()
    assert shop.select("table macroportal.notes") == [({}, "100%")]
    monkeypatch.delattr(ProjectDatabase, "connect")
    migrate_projects()


def test_a_new_database_gets_every_migration(empty_shop, release):
    release(NOTES)
    database = replace(empty_shop.project.database, key=new_key())
    database.create()
    try:
        assert version_of(database) == migrations.latest()
    finally:
        database.drop()


def test_a_failed_migration_leaves_nothing_and_keeps_the_earlier_ones(shop, release, caplog):
    release(NOTES)
    release("drop table macroportal.notes; select 1 / 0")
    migrate_projects()
    assert "division by zero" in caplog.text
    with shop.project.database.connect() as connection:
        assert migrations.version(connection) == migrations.latest() - 1
        assert connection.execute("table macroportal.notes").rowcount == 1


def test_a_server_that_is_down_stops_no_other_and_is_migrated_later(
    shop, release, settings, tmp_path
):
    down = Server.objects.create(name="down", url=f"postgresql:///none?host={tmp_path}")
    missed = Project.objects.create(name="A missed one", slug="missed", server=down)
    database = replace(missed.database, server_url=settings.MACROPORTAL_DATABASE_URL)
    database.create()
    try:
        release(NOTES)
        migrate_projects()
        assert version_of(shop.project.database) == version_of(database) + 1
        Server.objects.update(url=database.server_url)
        migrate_projects()
        assert version_of(database) == migrations.latest()
    finally:
        database.drop()


def test_a_database_that_is_older_than_its_record_is_found(shop, release):
    release(NOTES)
    Project.objects.update(database_version=migrations.latest())
    recheck_projects()
    assert version_of(shop.project.database) == migrations.latest()


def test_a_newer_project_database_is_refused_and_untouched(shop, release):
    release(NOTES)
    migrate_projects()
    migrations.FILES.pop()
    forget_connections()
    recheck_projects()
    with pytest.raises(Conflict, match="a newer macroportal"):
        shop.rows("sales")
    assert version_of(shop.project.database) == migrations.latest() + 1


@pytest.mark.parametrize("role", ["flow", "macro"])
def test_users_sql_cannot_change_the_version(shop, release, role):
    release(NOTES)
    migrate_projects()
    with shop.project.database.connect() as connection:
        for statement in (
            "delete from macroportal.migrations",
            "drop table macroportal.migrations",
            "create table if not exists macroportal.migrations ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(f"select macroportal.run_as_{role}('public', %s)", [statement])


def test_a_newer_application_database_is_refused(db):
    MigrationRecorder(application).record_applied("runs", "9999_later")
    with pytest.raises(LaunchError, match=r"newer macroportal \(migration runs.9999_later"):
        migrate()


def test_origins_keep_all_that_they_said_when_their_records_move(empty_shop, monkeypatch):
    database, run = replace(empty_shop.project.database, key=new_key()), uuid4()
    with monkeypatch.context() as earlier:
        earlier.setattr(migrations, "FILES", migrations.FILES[:4])
        database.create()
    made = ["make", ["table:s"], {"table:s": 5}, "abc", None, []]
    changed = ["change", [], {}, "def", 7, [[7, 1, run.hex, made]]]
    try:
        with database.connect() as connection:
            for item, record in {"table:a": made, "table:b": changed}.items():
                connection.execute(
                    """with one as (insert into macroportal.versions (item, content) values (%s, 9))
                    insert into macroportal.origins values (%s, 9, 1, %s, %s)""",
                    [item, item, run, json.dumps(record)],
                )
            database.migrate(connection)
        with sessions.reading(database) as session:
            found = origins.of_workflows(session, [1])
    finally:
        forget_connections()
        database.drop()
    first = Origin(9, 1, run, *made[:5])
    assert found == {
        "table:a": first,
        "table:b": Origin(9, 1, run, *changed[:5], (replace(first, content=7),)),
    }

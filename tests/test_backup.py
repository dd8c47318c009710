import json
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import psycopg
import pytest
from django.contrib.auth.models import User

from macroportal.launcher.errors import LaunchError
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.projects.models import Server as DatabaseServer
from macroportal.warehouse.database import new_key
from runs.models import Run, Schedule
from runs.services import firing, schedules, starting
from runs.services.backup import dumps, rights
from runs.services.backup.restoring import restore
from runs.services.backup.saving import back_up
from tests.databases import scratch_database
from tests.fixtures import SALES, Remote, Shop, fan_out, query, script, text_of, total_macro
from tests.server import Server, wait_until
from workflows.services import ports, saving

pytestmark = pytest.mark.slow

OWN_OBJECTS = """
    create type mood as enum ('low', 'high');
    create function positive(n numeric) returns boolean immutable return n > 0;
    create table "odd ""name"" 100%" (id serial primary key, m mood, n numeric check (positive(n)));
    insert into "odd ""name"" 100%" (m, n) values ('low', 0.1000000000000000000001);
    create view north as select * from sales where region = 'N';
    revoke all on function positive from public;
    grant select (region) on regions to public
"""
DIMENSION = """
    insert into macroportal.dimensions values ('Geography');
    insert into macroportal.members values ('Geography', 'World', null, 0, true, '{World}')
"""


def database_of(server):
    with psycopg.connect(server.database_url) as application:
        [(key, password)] = application.execute("select key, password from projects_project")
    return replace(Project(key=key, password=password).database, server_url=server.database_url)


def rights_in(database):
    with database.connect() as connection:
        found = [rights.read(connection, database, q) for q in (rights.OWNERS, rights.GRANTS)]
    # PostgreSQL 17 added this privilege.
    return {repr(r) for part in found for r in part if "MAINTAIN" not in r.statement}


def seen_by(remote):
    names = [table["name"] for table in remote.results(f"{remote.base}tables/")]
    return {
        "workflows": remote.api.get(f"{remote.base}export-workflows/").text,
        "tables": {name: remote.rows(name) for name in names},
        "totals": remote.ok(remote.api.get(f"{remote.base}tables/report/totals/")),
        "ended": [r for r in remote.results(f"{remote.base}runs/") if r["state"] == "succeeded"],
        **{
            path: remote.results(remote.base + path)
            for path in ("dimensions/", "members/", "snapshots/", "workflows/main/revisions/")
        },
    }


@pytest.fixture(scope="module")
def original(postgres_url, tmp_path_factory):
    """An installation that was backed up while it served, with one run under way."""
    folder = tmp_path_factory.mktemp("original")
    with (
        scratch_database(postgres_url) as url,
        Server(folder / "home", workers=1, env={"MACROPORTAL_DATABASE_URL": url}) as server,
    ):
        token = server.token("admin")
        remote = Remote(server.api(token))
        remote.sql(f"{SALES}; {OWN_OBJECTS}")
        database = database_of(server)
        with database.connect() as connection:
            connection.execute(DIMENSION)
        document = server.home / "documents" / database.key / "documents" / "in" / "été.csv"
        document.parent.mkdir(parents=True)
        document.write_bytes(b"a\n1\n")
        report = {"group_by": ["amount"], "names_from": "region", "function": "count"}
        report |= {"source": "sales", "total_row": "Everything", "target": "report"}
        remote.run({"name": "report", "type": "pivot", **report}, name="report")
        remote.put(total_macro())
        remote.run(fan_out(mode="append"))
        remote.ok(remote.api.post(f"{remote.base}tables/results/snapshots/", json={"name": "Jan"}))
        remote.put({"name": "slow", "steps": [script("wait", "select pg_sleep(600)")]})
        active = remote.start("slow")["id"]
        wait_until(lambda: remote.api.get(f"runs/{active}/").json()["state"] == "running")
        file = folder / "backup.zip"
        assert "Runs were active in shop" in server.command("backup", file, check=True).stdout
        remote.api.post(f"runs/{active}/stop/")
        yield SimpleNamespace(**locals(), seen=seen_by(remote))


def test_a_restored_installation_is_the_same_and_works(original, installation, tmp_path):
    assert original.file.stat().st_mode & 0o777 == 0o600
    # The wheel has the newest PostgreSQL, whichever the original ran on.
    with Server(tmp_path / "home", workers=1, env={"MACROPORTAL_POSTGRES": "wheel"}) as server:
        server.command("restore", original.file, check=True)
        remote = Remote(server.api(original.token), slug=original.remote.slug)
        assert seen_by(remote) == original.seen
        database = database_of(server)
        assert rights_in(database) == rights_in(original.database)
        document = server.home / "documents" / database.key / "documents" / "in" / "été.csv"
        assert document.read_bytes() == b"a\n1\n"

        interrupted = remote.api.get(f"runs/{original.active}/").json()
        assert interrupted["state"] == "failed"
        assert "when the backup was made" in interrupted["error"]
        assert remote.api.post(f"runs/{original.active}/retry/").status_code == 409
        assert remote.wait(remote.start("main"))["state"] == "succeeded"
        assert sorted(row["total"] for row in remote.rows("results")) == [5, 5, 7, 7, 30, 30]
        assert sorted(row["total"] for row in remote.select('table "results@Jan"')) == [5, 7, 30]
        remote.put({"name": "spoil", "steps": [script("drop", 'drop table "results@Jan"')]})
        assert "is a snapshot" in remote.wait(remote.start("spoil"))["error"]
        remote.ok(remote.api.post(f"{remote.base}tables/results/snapshots/Jan/restore/"))
        assert sorted(row["total"] for row in remote.rows("results")) == [5, 7, 30]
        remote.sql('insert into "odd ""name"" 100%" (n) values (2)')
        remote.put(total_macro(query("peek", "result", "select * from public.sales")))
        assert remote.wait(remote.start("main"))["state"] == "failed"
        with database.connect() as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("select macroportal.run_as_macro('public', 'table public.sales')")
        again = server.command("restore", original.file)
        assert (again.returncode, "already has projects" in again.stderr) == (1, True)


@pytest.fixture
def installation(transactional_db):
    yield
    for project in Project.objects.all():
        project.database.drop()
        Documents(project).delete_all()


def test_a_copy_on_the_same_server_leaves_the_original_alone(original, installation):
    restore(original.file)
    copy = Shop(User.objects.get(), Project.objects.get())
    assert copy.start("main").state == "succeeded"
    assert len(copy.rows("results")) == 6
    copy.project.database.drop()
    assert seen_by(original.remote) == original.seen


def edited(change):
    def damage(source, target):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
            members = {name: old.read(name) for name in old.namelist()}
            manifest = json.loads(members["manifest.json"])
            change(manifest, members)
            for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
                new.writestr(name, content)

    return damage


def flipped(source, target):
    content = bytearray(source.read_bytes())
    content[content.index(b"database.dump") + 200] ^= 1
    target.write_bytes(content)


DUMP = "projects/1/database.dump"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda source, target: target.write_bytes(source.read_bytes()[:-100]), "is damaged"),
        (flipped, "is damaged"),
        (lambda source, target: zipfile.ZipFile(target, "w").close(), "not a backup"),
        (edited(lambda manifest, _: manifest.update(version=2)), "a newer macroportal"),
        (edited(lambda manifest, _: manifest["layout"]["migrations"].append("a")), "a newer"),
        (edited(lambda manifest, _: manifest.update(workflow_format=999)), "a newer"),
        (edited(lambda manifest, _: manifest["layout"].update(migrations=[])), "do not match"),
        (edited(lambda m, _: m["projects"][0]["documents"].append("../a")), "not a path inside"),
        (edited(lambda _, members: members.pop(DUMP)), "is missing"),
        (edited(lambda _, members: members.update({DUMP: b"?"})), "Nothing was restored"),
    ],
)
def test_a_bad_file_changes_nothing(original, installation, connection, tmp_path, damage, said):
    roles = "select array_agg(rolname order by rolname) from pg_roles"
    User.objects.create_user("resident")
    before = connection.execute(roles).fetchone()
    damage(original.file, tmp_path / "bad.zip")
    with pytest.raises(LaunchError, match=said):
        restore(tmp_path / "bad.zip")
    assert (User.objects.get().username, Project.objects.count()) == ("resident", 0)
    assert connection.execute(roles).fetchone() == before


def test_other_servers_and_storages_are_restored_and_no_old_work_starts_again(
    installation, shop, settings, tmp_path
):
    memory = {"BACKEND": "django.core.files.storage.InMemoryStorage"}
    settings.STORAGES = settings.STORAGES | {"default": memory}
    second = DatabaseServer.objects.create(name="second", url=settings.MACROPORTAL_DATABASE_URL)
    Project.objects.update(server=second)
    shop.documents = Documents(shop.project)
    shop.save_document("a/b.csv", b"1")
    shop.documents.make_folder("empty")
    failed = shop.attempt(query("q", "t", "select 1 / 0"))
    queued = starting.start(shop.user, failed.workflow)
    schedules.create(
        shop.user,
        failed.workflow,
        schedules.Settings("0 0 1 1 *", "UTC", {"day": {"relative": "due_date"}}),
    )
    Schedule.objects.update(next_at=queued.created_at)
    back_up(tmp_path / "backup.zip")
    Project.objects.all().delete()
    restore(tmp_path / "backup.zip")
    firing.fire_due()
    assert "got no run" in text_of(Schedule.objects.get().firings.get().error)
    copy = Shop(shop.user, Project.objects.get(server=second))
    assert copy.rows("sales") == shop.rows("sales")
    assert (copy.documents.open("a/b.csv").read(), copy.documents.is_folder("empty")) == (
        b"1",
        True,
    )
    assert [(run.state, run.can_retry) for run in Run.objects.all()] == [("failed", False)] * 2
    assert "when the backup was made" in text_of(Run.objects.get(id=queued.id).error)


def test_a_users_function_runs_as_no_more_than_the_login_role_and_may_be_left_out(
    installation, shop, tmp_path
):
    shop.sql(
        """create function who() returns name language plpgsql as
            'begin if current_user not like ''%flow'' then raise ''I am %.'', current_user; end if;
            return current_user; end';
        create materialized view seen as select who()"""
    )
    back_up(tmp_path / "backup.zip")
    Project.objects.all().delete()
    with pytest.raises(LaunchError, match="add --keep-going"):
        restore(tmp_path / "backup.zip")
    [failure] = restore(tmp_path / "backup.zip", keep_going=True).failures
    copy = Shop(shop.user, Project.objects.get())
    assert f"I am {copy.project.database.name}." in failure
    assert copy.rows("sales") == shop.rows("sales")


def test_a_failed_backup_keeps_the_previous_file(installation, shop, tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "TRIES", 1)
    (tmp_path / "backup.zip").write_text("previous")
    shop.project.database.drop()
    with pytest.raises(LaunchError, match="The project shop could not be saved"):
        back_up(tmp_path / "backup.zip")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]


def test_a_table_that_is_replaced_during_the_dump_keeps_its_rows(shop):
    database = shop.project.database
    copy = replace(database, key=new_key())
    waiting = "select count(*) from pg_locks where not granted and relation = %s"
    with (
        ThreadPoolExecutor(1) as pool,
        database.connect() as writer,
        tempfile.TemporaryFile(buffering=0) as file,
    ):
        [(table,)] = writer.execute("select 'public.sales'::regclass::oid")
        writer.execute("begin; drop table public.sales; create table public.sales as select 1")
        dump = pool.submit(dumps.save, database, file)
        wait_until(lambda: writer.execute(waiting, [table]).fetchone()[0])
        writer.execute("commit")
        dump.result()
        file.seek(0)
        copy.create_empty()
        try:
            assert dumps.load(copy, dump.result(), file) == []
            with copy.connect() as connection:
                assert connection.execute("table public.sales").fetchall() == [(1,)]
        finally:
            copy.drop()


def test_old_revisions_keep_their_renamed_and_deleted_callees(installation, shop, tmp_path):
    shop.put({"name": "main", "steps": [fan_out()]})
    shop.put({"name": "main"})
    ports.rename(shop.user, shop.project.workflows.get(name="total"), "region", "area", None)
    saving.delete(shop.user, shop.project.workflows.get(name="total"))
    shop.put(total_macro(query("other", "result", "select 1")))
    back_up(tmp_path / "backup.zip")
    Project.objects.all().delete()
    restore(tmp_path / "backup.zip")
    copy = Shop(shop.user, Project.objects.get())
    saving.restore(copy.user, copy.project.workflows.get(name="main").revisions.get(number=1))
    assert copy.start("main").state == "succeeded"
    assert copy.rows("results") == [("E", 7), ("N", 30), ("S", 5)]


def test_the_wheels_programs_serve_an_older_server(installation, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_POSTGRES", "wheel")
    back_up(tmp_path / "backup.zip")
    Project.objects.all().delete()
    restore(tmp_path / "backup.zip")
    assert Shop(shop.user, Project.objects.get()).rows("sales") == shop.rows("sales")


def test_what_is_dropped_after_the_snapshot_never_gets_a_wrong_owner(shop):
    database = shop.project.database
    shop.sql("create table gone (); create function gone() returns int return 1")
    with database.connect() as reader:
        reader.execute("begin isolation level repeatable read; select 1")
        shop.sql("drop table gone")
        assert not any(
            "relation" in r.statement for r in rights.read(reader, database, rights.OWNERS)
        )
        shop.sql("drop function gone")
        reader.execute("lock table public.sales in access share mode")
        with pytest.raises(LaunchError, match="dropped a function"):
            rights.read(reader, database, rights.OWNERS)

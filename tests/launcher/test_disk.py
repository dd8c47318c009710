"""Work stops before the embedded database's disk is full. No test fills a real one."""

from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from macroportal.launcher import disk
from macroportal.launcher.errors import LaunchError
from macroportal.launcher.postgres import EmbeddedPostgres
from macroportal.messages import Conflict
from macroportal.warehouse.connection import clients, sessions
from macroportal.web.request_stop import RequestStop
from tests.clients import api_client, signed_in
from tests.fixtures import Remote, script
from tests.server import Server, wait_until

RUNAWAY = "create table runaway as select 1; select pg_sleep(600)"
STOPPED = "the database’s disk has less than 500 MB free"


@pytest.fixture
def filling(shop, settings, monkeypatch):
    """The disk has room until some SQL sleeps."""
    settings.EMBEDDED_DATABASE, settings.MIN_FREE_MB = True, 500
    with shop.project.database.connect() as connection:

        def free_megabytes(folder):
            sleeping = connection.execute(
                "select from pg_stat_activity "
                "where datname = current_database() and wait_event = 'PgSleep'"
            )
            return 100 if sleeping.rowcount else 600

        monkeypatch.setattr(disk, "free_megabytes", free_megabytes)
        yield


def test_a_run_that_fills_the_disk_is_stopped_whatever_its_options(shop, filling):
    assert STOPPED in shop.fail(script("runaway", RUNAWAY, retries=3, continue_on_error=True))
    assert "runaway" not in shop.tables()


def test_a_request_that_fills_the_disk_is_stopped(shop, filling):
    with (
        clients.serving(clients.Client(600, 600, RequestStop())),
        pytest.raises(Conflict, match=STOPPED),
        sessions.reading(shop.project.database) as session,
    ):
        session.execute("select pg_sleep(600)")


def test_a_file_is_refused_before_it_takes_the_room_that_is_kept_free(shop, settings, monkeypatch):
    settings.EMBEDDED_DATABASE, settings.MIN_FREE_MB = True, 500
    settings.MACROPORTAL_HOME = Path(settings.MEDIA_ROOT).parent
    monkeypatch.setattr(disk, "free_megabytes", lambda folder: 502)
    shop.save_document("kept.csv", bytes(2 * 2**20))
    monkeypatch.setattr(disk, "free_megabytes", lambda folder: 501)
    api, pages = api_client(shop.user), signed_in(shop.user)
    base = f"/projects/{shop.project.slug}/documents/"

    def put(size):
        return api.put(f"/api/v1{base}kept.csv", bytes(size), content_type="text/csv")

    small, large = (SimpleUploadedFile(f"{size}.csv", bytes(size)) for size in (1, 2 * 2**20))
    for refusal in (
        put(3 * 2**20),
        pages.post(f"{base}upload/", {"uploads": [small, large]}),
        pages.post(f"{base}copy/?path=kept.csv", {"path": "copy.csv"}),
    ):
        assert "must keep 500 MB free" in refusal.text
    assert [entry.name for entry in shop.documents.listing("")] == ["kept.csv"]
    assert shop.documents.entry("kept.csv").size == 2 * 2**20
    assert put(1).status_code == 200


def test_a_server_that_cannot_start_on_a_full_disk_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("macroportal.launcher.postgres.free_megabytes", lambda folder: 0)
    monkeypatch.setattr(EmbeddedPostgres, "_spawn", lambda self: None)
    (tmp_path / "postgres").mkdir()
    with pytest.raises(LaunchError, match=r"did not start .* its disk is full"):
        EmbeddedPostgres(tmp_path).start()


@pytest.mark.slow
def test_short_of_room_the_log_says_so_and_tables_can_still_be_deleted(tmp_path):
    with Server(tmp_path, workers=1) as server:
        token = server.token("admin")
        remote = Remote(server.api(token))
        remote.sql("create table big as select 1")
    with Server(tmp_path, workers=1, env={"MACROPORTAL_MIN_FREE_MB": str(10**9)}) as server:
        wait_until(lambda: "MB free. Runs are stopped until it has more" in server.log)
        remote.api = server.api(token)
        assert "disk has less than" in remote.wait(remote.start("setup"))["error"]
        file = {"file": ("more.csv", b"a\n1\n")}
        refused = remote.api.post(f"{remote.base}tables/", data={"name": "more"}, files=file)
        assert (refused.status_code, "no room" in refused.text) == (400, True)
        assert remote.api.delete(f"{remote.base}tables/big/").status_code == 204
        assert remote.results(f"{remote.base}tables/") == []
